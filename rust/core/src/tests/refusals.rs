//! Bad input names its first bad row, and leaves a learner as it was.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::key_columns::{KeyColumn, Layout, key_columns};
use super::logs::{Log, Type, click_logs};
use super::{config, predict};
use crate::bins::Binning;
use crate::calibrators::{Crosses, Isotonic, Learner, Method, Saved};
use crate::limits::MAX_GROUPS;
use crate::metrics::{self, Weighting};
use crate::{Column, Error, Keys, Rows};

const POOLED: Method = Method::Pooled(Crosses::Auto);

/// The error of everything that takes rows.
fn errors(rows: &Rows, keys: Keys) -> Vec<Error> {
    let segments = std::slice::from_ref(&keys);
    let binnings = [Binning::Quantile(9), Binning::Uniform(9), Binning::Logit(9)];
    let methods = [Method::Streaming, Method::Presorted, POOLED];
    let mut errors = vec![
        metrics::auc(rows).err(),
        metrics::gauc(rows, &keys, Weighting::Rows).err(),
        metrics::auc_by_group(rows, &keys).err(),
        metrics::pcoc(rows).err(),
        metrics::brier(rows).err(),
        metrics::log_loss(rows, 0.0).err(),
        super::evaluate(rows, Some(&keys), segments).err(),
        Isotonic::default().fit(rows).err(),
    ];
    errors.extend(binnings.map(|binning| metrics::ece(rows, &binning).err()));
    errors.extend(methods.map(|method| Learner::fit(method, rows, segments, None).err()));
    errors.into_iter().map(|error| error.expect("the rows are refused")).collect()
}

#[track_caller]
fn assert_blames(error: &Error, column: &str, first: usize) {
    let Error::BadValue { argument, row, .. } = error else { panic!("{error}") };
    assert_eq!((argument.as_str(), *row), (column, first), "{error}");
}

/// Sorts `log`, and puts `value` in the given rows of one column.
fn spoil(log: Log, column: &str, rows: [usize; 2], value: f64) -> Log {
    let (label_type, weight_type) = (Type::F64, Some(Type::F64));
    let score_type = if log.score_type == Type::F32 { Type::F32 } else { Type::F64 };
    let mut log = Log { score_type, label_type, weight_type, ..log.sorted() };
    for row in rows {
        match column {
            "score" => log.rows[row].score = value,
            "label" => log.rows[row].label = value,
            _ => log.rows[row].weight = value,
        }
    }
    log
}

fn state(learner: &Learner) -> Vec<u8> {
    Saved { learner: Some(learner.clone().into()), ..Saved::default() }.to_bytes()
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn the_first_bad_row_is_named(
        log in click_logs(),
        keys in key_columns(),
        column in select(&["score", "label", "weight"]),
        value in select(&[f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY]),
        places: [Index; 2],
    ) {
        let (keys, bad) =
            (keys.select(0..log.rows.len()), places.map(|at| at.index(log.rows.len())));
        for error in spoil(log, column, bad, value).with_rows(|rows| errors(rows, keys.keys("a"))) {
            assert_blames(&error, column, bad[0].min(bad[1]));
        }
    }

    #[test]
    fn rows_without_weight_are_empty(mut log in click_logs(), keys in key_columns(), none: bool) {
        log.rows.truncate(if none { 0 } else { usize::MAX });
        log.rows.iter_mut().for_each(|row| row.weight = 0.0);
        log.weight_type = Some(Type::F64);
        let keys = keys.select(0..log.rows.len());
        for error in log.with_rows(|rows| errors(rows, keys.keys("a"))) {
            assert!(matches!(error, Error::Empty(_)), "{error}");
        }
    }

    #[test]
    fn a_failed_update_changes_nothing(log in click_logs(), keys in key_columns(), place: Index) {
        let (keys, log) = (keys.select(0..log.rows.len()), log.sorted());
        let spoiled = spoil(log.clone(), "weight", [place.index(log.rows.len()); 2], -1.0);
        for method in [Method::Streaming, Method::Presorted, POOLED] {
            let mut learner = Learner::new(method);
            log.with_rows(|rows| learner.update(rows, &[keys.keys("a")], Some("v1"))).unwrap();
            let before = state(&learner);
            for (log, source) in [(&spoiled, "v1"), (&log, "v2")] {
                assert!(
                    log.with_rows(|rows| learner.update(rows, &[keys.keys("a")], Some(source)))
                        .is_err()
                );
                assert_eq!(state(&learner), before);
            }
        }
    }
}

#[test]
fn presorted_names_the_first_fall_wherever_tasks_meet() {
    let label = Column::new("label", &[0; 100][..]);
    for first in 1..98 {
        let mut scores: Vec<i32> = (0..100).collect();
        (scores[first], scores[99]) = (-1, -1);
        let score = Column::new("score", &scores[..]);
        let refused = Learner::of_rows(Method::Presorted, &Rows::new(&label, &score), &[], None);
        assert_blames(&refused.unwrap_err(), "score", first);
    }
}

#[test]
fn presorted_refuses_overlapping_batches() {
    let learn = |scores: [f64; 2]| {
        let (label, score) = (Column::new("label", &[0, 1][..]), Column::new("score", &scores[..]));
        Learner::of_rows(Method::Presorted, &Rows::new(&label, &score), &[], None).unwrap()
    };
    let (mut learner, overlapping) = (learn([2.0, 4.0]), learn([3.0, 5.0]));
    assert_blames(&learner.append(overlapping.clone(), "score").unwrap_err(), "score", 0);
    assert!(matches!(learner.merge(&overlapping), Err(Error::Invalid(_))));
    assert_eq!(state(&learner), state(&learn([2.0, 4.0])));
}

#[test]
fn swapped_and_unequal_columns_are_refused() {
    let scores: Vec<f64> = (0..40).map(|i| f64::from(i) / 40.0).collect();
    let labels: Vec<u8> = (0..40).map(|i| i % 2).collect();
    let (score, label) = (Column::new("score", &scores[..]), Column::new("label", &labels[..]));
    for error in errors(&Rows::new(&score, &label), Keys::constant("a", 1)) {
        assert!(matches!(error, Error::Swapped { .. }), "{error}");
    }
    let short = Column::new("label", &labels[1..]);
    for error in errors(&Rows::new(&short, &score), Keys::constant("a", 1)) {
        assert!(matches!(error, Error::UnequalLengths { len: 39, .. }), "{error}");
    }
}

#[test]
fn more_positives_than_impressions_are_refused_at_any_size() {
    let (score, counts) = (Column::new("score", &[0.2; 2][..]), Column::new("n", &[4, 4][..]));
    for clicks in [[1.0, 5.0], [1.0, 1e200]] {
        let label = Column::new("label", &clicks[..]);
        let rows = Rows::new(&label, &score).with_impressions(Some(&counts));
        errors(&rows, Keys::constant("a", 1)).iter().for_each(|e| assert_blames(e, "label", 1));
    }
}

#[test]
fn keys_of_another_type_are_refused_unless_all_are_missing() {
    let scores = [0.1, 0.4];
    let (score, label) = (Column::new("score", &scores[..]), Column::new("label", &[0, 1][..]));
    let integers = KeyColumn::new(Layout::Signed, vec![None, Some(1)]);
    let rows = Rows::new(&label, &score);
    let (_, model) = Learner::fit(POOLED, &rows, &[integers.keys("a")], None).unwrap();
    let expected = predict(&model, &scores, &[integers.select([0, 0]).keys("a")]);
    for layout in [Layout::Texts, Layout::Coded] {
        let texts = KeyColumn::new(layout, vec![None, Some(1)]);
        let refused = model.predict(&score, &[texts.keys("a")], &mut [0.0; 2]);
        assert!(matches!(refused, Err(Error::KeyType { .. })), "{refused:?}");
        assert_eq!(predict(&model, &scores, &[texts.select([0, 0]).keys("a")]), expected);
    }
}

#[test]
fn too_many_groups_are_refused() {
    for (count, is_allowed) in [(MAX_GROUPS, true), (MAX_GROUPS + 1, false)] {
        let (scores, ids) = (vec![0.5; count], Vec::from_iter((0..count as i64).map(|id| -id)));
        let score = Column::new("score", &scores[..]);
        match metrics::field_ece(&Rows::new(&score, &score), &[Keys::integers("a", &ids[..])]) {
            Ok(error) => assert!(is_allowed && error == 0.0),
            Err(error) => assert!(!is_allowed && error.to_string().contains("groups"), "{error}"),
        }
    }
}

#[test]
fn a_group_past_the_width_of_a_layout_is_refused_unless_it_is_a_giant() {
    let labels: Vec<u8> = (0..60_000).map(|row| (row % 2) as u8).collect();
    let scores: Vec<f64> = labels.iter().map(|&label| 0.2 + 0.5 * f64::from(label)).collect();
    let (score, label) = (Column::new("score", &scores[..]), Column::new("label", &labels[..]));
    let gauc = |group_rows: i64| {
        let ids: Vec<i64> = (0..60_000).map(|row| row / group_rows).collect();
        let groups = Keys::integers("a", &ids[..]);
        metrics::gauc(&Rows::new(&label, &score), &groups, Weighting::Rows).map(|gauc| gauc.value)
    };
    assert!(gauc(6000).is_err_and(|error| error.to_string().contains("2^32 rows")));
    assert_eq!((gauc(1000).unwrap(), gauc(30_000).unwrap()), (1.0, 1.0));
}
