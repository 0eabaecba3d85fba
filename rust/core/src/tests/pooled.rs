//! The pooled calibrator has no closed form, so it is held to laws, and to a known truth.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::key_columns::{KeyColumn, fields, named, select_all};
use super::logs::{Log, MAX_ROWS, Row, Type, click_logs, cuts, evenly_weighted_logs};
use super::{assert_close, assert_within, config, predict};
use crate::calibrators::{Crosses, Learner, Method};
use crate::keys::TypedKey;
use crate::{Column, Keys, Model, Rows};

const METHOD: Method = Method::Pooled(Crosses::Auto);

fn logit(p: f64) -> f64 {
    (p / (1.0 - p)).ln()
}

fn sigmoid(z: f64) -> f64 {
    1.0 / (1.0 + (-z).exp())
}

fn fit(log: &Log, fields: &[KeyColumn]) -> Model {
    let fields = select_all(fields, 0..log.rows.len());
    log.with_rows(|rows| Learner::fit(METHOD, rows, &named(&fields), None)).unwrap().1
}

/// Compares two fits at the log's scores, in seen and unseen segments.
#[track_caller]
fn assert_same_fit(a: &Model, b: &Model, log: &Log, fields: &[KeyColumn]) {
    let scores: Vec<_> = log.rows.iter().map(|row| row.score).cycle().take(MAX_ROWS).collect();
    let [a, b] = [a, b].map(|model| predict(model, &scores, &named(fields)));
    a.iter().zip(b).for_each(|(&a, b)| assert_within(a, b, 1e-6 * b));
}

proptest! {
    #![proptest_config(config(120))]

    #[test]
    fn rates_rise_strictly_and_avoid_0_and_1(log in click_logs(), fields in fields()) {
        let model = fit(&log, &fields);
        let inner = (-60..=60).map(|step| sigmoid(f64::from(step) / 4.0));
        let scores: Vec<_> = [0.0].into_iter().chain(inner).chain([1.0]).collect();
        for row in (0..MAX_ROWS).step_by(23) {
            let names = fields.iter().zip(model.field_names());
            let key: Vec<_> =
                names.map(|(field, name)| Keys::constant(name, field.key(row))).collect();
            let rates = predict(&model, &scores, &key);
            assert!(
                rates.iter().all(|&rate| 0.0 < rate as f32 && (rate as f32) < 1.0),
                "{rates:?}"
            );
            // Only where a rate has run into an end of its range can rounding tie it.
            let at_an_end = |rate: f64| !(1e-37..1.0 - 1e-7).contains(&rate);
            assert!(rates.is_sorted_by(|&a, &b| a < b || (a == b && at_an_end(a))), "{rates:?}");
        }
    }

    #[test]
    fn scaling_the_weights_changes_nothing(
        log in evenly_weighted_logs(),
        fields in fields(),
        weight_scale in select(&[1e-300, 1e-40, 0.1, 20.0, 1e40, 1e300]),
    ) {
        let scaled = Log { weight_type: Some(Type::F64), weight_scale, ..log.clone() };
        assert_same_fit(&fit(&scaled, &fields), &fit(&log, &fields), &log, &fields);
    }

    #[test]
    fn zero_weight_equals_absence(log in evenly_weighted_logs(), fields in fields()) {
        let kept = || (0..log.rows.len()).filter(|&row| log.rows[row].weight > 0.0);
        let kept_fields: Vec<_> = fields.iter().map(|field| field.select(kept())).collect();
        assert_same_fit(
            &fit(&log.select(kept()), &kept_fields),
            &fit(&log, &fields),
            &log,
            &fields,
        );
    }

    #[test]
    fn merge_equals_concatenation(
        log in evenly_weighted_logs(),
        fields in fields(),
        cuts in cuts(),
    ) {
        let mut merged = Learner::new(METHOD);
        for (i, batch) in log.batches(&cuts).into_iter().enumerate() {
            let fields = select_all(&fields, batch.clone());
            let mut segments = named(&fields);
            segments.rotate_left(i % fields.len().max(1));
            let part =
                log.select(batch).with_rows(|rows| Learner::of_rows(METHOD, rows, &segments, None));
            merged.merge(&part.unwrap()).unwrap();
        }
        assert_eq!(merged.rows_seen(), log.rows.len() as u64);
        assert_same_fit(&merged.solve().unwrap(), &fit(&log, &fields), &log, &fields);
    }

    #[test]
    fn impressions_equal_the_expanded_rows(
        log in evenly_weighted_logs(),
        fields in fields(),
        counts in vec((0..3u8, 0..4u8), MAX_ROWS),
        negative_rate in select(&[1.0, 0.05]),
    ) {
        let mut log = Log { label_type: Type::I8, ..log };
        let (mut impressions, mut origins, mut expanded) = (Vec::new(), Vec::new(), Vec::new());
        for (i, (row, &(clicks, others))) in log.rows.iter_mut().zip(&counts).enumerate() {
            row.label = clicks.into();
            impressions.push(clicks + others);
            origins.extend((0..clicks + others).map(|_| i));
            expanded
                .extend((0..clicks + others).map(|k| Row { label: (k < clicks).into(), ..*row }));
        }
        prop_assume!(expanded.iter().any(|row| row.weight > 0.0));
        let run = |rows: Rows, fields: &[KeyColumn]| {
            let rows = rows.with_negative_rate(negative_rate).unwrap();
            let report = super::evaluate(&rows, None, &named(fields)).unwrap();
            (Learner::fit(METHOD, &rows, &named(fields), None).unwrap().1, report.overall)
        };
        let impressions = Column::new("impressions", &impressions[..]);
        let own = select_all(&fields, 0..log.rows.len());
        let (model, found) =
            log.with_rows(|rows| run(rows.with_impressions(Some(&impressions)), &own));
        let repeated: Vec<_> = fields.iter().map(|field| field.select(origins.clone())).collect();
        let (reference, expected) =
            Log { rows: expanded, ..log }.with_rows(|rows| run(*rows, &repeated));
        assert_same_fit(&model, &reference, &log, &fields);
        assert_close(found.auc, expected.auc);
        assert_close(found.brier, expected.brier);
        assert_close(found.normalized_entropy, expected.normalized_entropy);
        assert_close(found.estimate.interval.0, expected.estimate.interval.0);
        assert_close(found.estimate.interval.1, expected.estimate.interval.1);
    }
}

/// Fits three media by three formats, each with `impressions` at each of 40 scores and exactly the
/// clicks that `truth`, a logit, expects.
fn fit_truth(impressions: f64, crosses: Crosses, truth: fn(f64, i64, i64) -> f64) -> Model {
    let [media, format] = [3, 1].map(|step| Vec::from_iter((0..360i64).map(|i| i / step % 3)));
    let scores: Vec<_> = (0..360).map(|i| sigmoid(f64::from(i / 9) / 10.0 - 6.0)).collect();
    let rate = |i: usize| sigmoid(truth(logit(scores[i]), media[i], format[i]));
    let (clicks, counts) =
        (Vec::from_iter((0..360).map(|i| impressions * rate(i))), [impressions; 360]);
    let (label, score) = (Column::new("label", &clicks[..]), Column::new("score", &scores[..]));
    let counts = Column::new("impressions", &counts[..]);
    let segments = [Keys::integers("media", &media[..]), Keys::integers("format", &format[..])];
    let rows = Rows::new(&label, &score).with_impressions(Some(&counts));
    Learner::fit(Method::Pooled(crosses), &rows, &segments, None).unwrap().1
}

fn logit_at(model: &Model, z: f64, key: [i64; 2]) -> f64 {
    logit(model.predict_one(sigmoid(z), &key.map(TypedKey::from)).unwrap())
}

fn with_a_cross(z: f64, media: i64, format: i64) -> f64 {
    let (slope, cross) = (0.8 + 0.1 * media as f64, f64::from((media, format) == (2, 2)));
    slope * z + 0.5 * format as f64 - cross
}

#[test]
fn ample_data_recover_offsets_slopes_and_crosses() {
    let listed = Crosses::Listed(vec![vec!["format".into(), "media".into()]]);
    for crosses in [Crosses::Auto, listed] {
        let model = fit_truth(1e6, crosses, with_a_cross);
        for (i, z) in (0..9).flat_map(|i| [(i, -5.5), (i, -4.0), (i, -2.5)]) {
            assert_within(logit_at(&model, z, [i / 3, i % 3]), with_a_cross(z, i / 3, i % 3), 0.03);
        }
    }
}

#[test]
fn ample_data_recover_a_bend() {
    let bent = |z: f64, _, _| z + 0.15 * (z + 4.0).powi(2);
    let model = fit_truth(1e6, Crosses::Auto, bent);
    for z in [-5.5, -4.0, -2.5] {
        assert_within(logit_at(&model, z, [0, 0]), bent(z, 0, 0), 0.03);
    }
}

#[test]
fn an_unseen_key_keeps_the_other_fields_effect_and_scarce_data_shrink_it() {
    let gap = |impressions| {
        let model = fit_truth(impressions, Crosses::Auto, |z, _, format| z + 0.5 * format as f64);
        logit_at(&model, -4.0, [99, 2]) - logit_at(&model, -4.0, [99, 0])
    };
    assert_within(gap(1e6), 1.0, 0.03);
    assert!((0.0..0.2).contains(&gap(1.0)), "{}", gap(1.0));
}

#[test]
fn a_light_segment_is_fitted_like_a_heavy_one() {
    let (score, media) =
        (Column::new("score", &[0.001; 2][..]), [Keys::integers("media", &[0, 1][..])]);
    let (clicks, counts) = (Column::new("label", &[100, 500][..]), [100_000, 1000]);
    let counts = Column::new("impressions", &counts[..]);
    for weights in [[1.0, 1.0], [1.0, 1e-4], [1.0, 1e-12]] {
        let weight = Column::new("weight", &weights[..]);
        let rows =
            Rows::new(&clicks, &score).with_impressions(Some(&counts)).with_weights(Some(&weight));
        let (_, model) = Learner::fit(METHOD, &rows, &media, None).unwrap();
        let rates = predict(&model, &[0.001; 2], &media);
        assert_within(logit(rates[0]), logit(0.001), 0.03);
        assert_within(logit(rates[1]), logit(0.5), 0.03);
    }
}
