//! Saving and loading.

use std::sync::Arc;

use proptest::prelude::*;

use super::key_columns::{KeyColumn, fields, named, select_all};
use super::logs::{Log, MAX_ROWS, click_logs, regression_logs};
use super::{config, predict};
use crate::calibrators::{Crosses, Isotonic, Learner, Method, Saved};
use crate::{Column, Error, Keys, Model, Rows};

fn save(learner: &Learner) -> Vec<u8> {
    let (model, learner) = (learner.solve().ok().map(Arc::new), Some(Arc::new(learner.clone())));
    Saved { settings: Some("{}".into()), learner, model }.to_bytes()
}

/// Saves after the first of two batches, and carries on both with and without loading.
fn assert_resumes(method: Method, log: &Log, cut: f64, fields: &[KeyColumn]) {
    let mut kept = Learner::new(method);
    for batch in log.batches(&[cut]) {
        let bytes = save(&kept);
        let saved = Saved::from_bytes(&bytes).unwrap();
        assert_eq!(saved.to_bytes(), bytes);
        let mut loaded = Learner::clone(&saved.learner.unwrap());
        let fields = select_all(fields, batch.clone());
        for learner in [&mut kept, &mut loaded] {
            let log = log.select(batch.clone());
            log.with_rows(|rows| learner.update(rows, &named(&fields), Some("v1"))).unwrap();
        }
        assert_eq!(save(&loaded), save(&kept));
    }
    let (model, loaded) = (kept.solve().unwrap(), Model::from_bytes(&save(&kept)).unwrap());
    let scores: Vec<_> = log.rows.iter().map(|row| row.score).cycle().take(MAX_ROWS).collect();
    assert_eq!(predict(&loaded, &scores, &named(fields)), predict(&model, &scores, &named(fields)));
    assert_eq!(loaded.source(), Some("v1"));
    assert!(loaded.schema().eq(model.schema()));
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn an_isotonic_model_loads_as_saved(log in regression_logs(), increasing: bool) {
        let settings = Isotonic { increasing, ..Isotonic::default() };
        let model = log.with_rows(|rows| settings.fit(rows)).unwrap();
        let (loaded, scores) =
            (Model::from_bytes(&model.to_bytes()).unwrap(), log.column(|row| row.score));
        assert_eq!(predict(&loaded, &scores, &[]), predict(&model, &scores, &[]));
    }

    #[test]
    fn isotonic_learners_resume(log in regression_logs(), cut in 0.0..1.0) {
        assert_resumes(Method::Streaming, &log, cut, &[]);
        assert_resumes(Method::Presorted, &log.sorted(), cut, &[]);
    }

    #[test]
    fn the_pooled_learner_resumes(log in click_logs(), cut in 0.0..1.0, fields in fields()) {
        assert_resumes(Method::Pooled(Crosses::Auto), &log, cut, &fields);
    }
}

fn small_file() -> Vec<u8> {
    let (score, label) = (Column::new("score", &[0.1, 0.4][..]), Column::new("label", &[0, 1][..]));
    let segments = [Keys::integers("a", &[7, -9][..]), Keys::constant("b", "news")];
    let (method, rows) = (Method::Pooled(Crosses::Auto), Rows::new(&label, &score));
    save(&Learner::of_rows(method, &rows, &segments, None).unwrap())
}

#[test]
fn damage_is_refused_or_changes_nothing() {
    let bytes = small_file();
    for i in 0..bytes.len() {
        assert!(matches!(Saved::from_bytes(&bytes[..i]), Err(Error::File(_))), "cut at {i}");
        let mut damaged = bytes.clone();
        damaged[i] ^= 1 << (i % 8);
        match Saved::from_bytes(&damaged) {
            Ok(saved) => assert_eq!(saved.to_bytes(), bytes, "byte {i}"),
            Err(error) => assert!(matches!(error, Error::File(_)), "byte {i}: {error}"),
        }
    }
}

#[test]
fn a_newer_file_asks_for_an_upgrade() {
    const STAMP: &[u8] = br#"version\":"#;
    let mut bytes = small_file();
    let version = bytes.windows(STAMP.len()).position(|text| text == STAMP).unwrap() + STAMP.len();
    bytes[version] += 1;
    assert!(Model::from_bytes(&bytes).unwrap_err().to_string().contains("upgrade truerate"));
}
