//! Every isotonic fit against the min-max formula.

use proptest::prelude::*;

use super::logs::{Log, Row, Type, cuts, regression_logs};
use super::oracle::{self, distinct_scores, label_size};
use super::{assert_within, config, predict};
use crate::calibrators::{Isotonic, Learner, Method};
use crate::model::OutOfBounds;
use crate::pava::pava;
use crate::tally::Cells;
use crate::{Column, Error, Model, Rows};

#[track_caller]
fn assert_fit(found: &[f64], expected: &[f64], log: &Log) {
    assert_eq!(found.len(), expected.len());
    for (&found, &expected) in found.iter().zip(expected) {
        assert_within(found, expected, 1e-11 * label_size(&log.rows));
    }
}

#[track_caller]
fn assert_exact(model: &Model, log: &Log) {
    let found = predict(model, &distinct_scores(&log.rows), &[]);
    assert_fit(&found, &oracle::isotonic(&log.rows, true), log);
}

fn learn(method: Method, log: &Log) -> Learner {
    log.with_rows(|rows| Learner::of_rows(method, rows, &[], None)).unwrap()
}

/// Learners of the whole log: at once, batch by batch, and merged from the last batch to the first.
fn learners(method: Method, log: &Log, cuts: &[f64]) -> [Learner; 3] {
    let batches: Vec<_> = log.batches(cuts).into_iter().map(|rows| log.select(rows)).collect();
    let (mut updated, mut merged) = (Learner::new(method.clone()), Learner::new(method.clone()));
    for (batch, mirrored) in batches.iter().zip(batches.iter().rev()) {
        batch.with_rows(|rows| updated.update(rows, &[], None)).unwrap();
        merged.merge(&learn(method.clone(), mirrored)).unwrap();
    }
    let learners = [learn(method, log), updated, merged];
    assert!(learners.iter().all(|learner| learner.rows_seen() == log.rows.len() as u64));
    learners
}

proptest! {
    #![proptest_config(config(500))]

    #[test]
    fn pava_is_exact(log in regression_logs(), sort: bool, increasing: bool) {
        let log = if sort { log.sorted() } else { log };
        let mut found = vec![0.0; log.rows.len()];
        log.with_rows(|rows| pava(rows.label, rows.weight, increasing, &mut found)).unwrap();
        assert!(found.is_sorted_by(|a, b| if increasing { a <= b } else { a >= b }));

        let by_position = (0..).zip(&log.rows).map(|(i, row)| Row { score: i.into(), ..*row });
        let fit = oracle::isotonic(&by_position.collect::<Vec<_>>(), increasing);
        let expected = log.rows.iter().scan(0usize, |weighted, row| {
            *weighted += usize::from(row.weight > 0.0);
            Some(fit[weighted.saturating_sub(1)])
        });
        assert_fit(&found, &expected.collect::<Vec<_>>(), &log);
    }

    #[test]
    fn isotonic_is_exact(log in regression_logs(), increasing: bool, bounded: bool) {
        let (y_min, y_max) = if bounded { (0.0, 0.5) } else { (f64::NEG_INFINITY, f64::INFINITY) };
        let settings = Isotonic { increasing, y_min, y_max, ..Isotonic::default() };
        let model = log.with_rows(|rows| settings.fit(rows)).unwrap();
        let mut expected = oracle::isotonic(&log.rows, increasing);
        expected.iter_mut().for_each(|value| *value = value.clamp(y_min, y_max));
        assert_fit(&predict(&model, &distinct_scores(&log.rows), &[]), &expected, &log);
    }

    #[test]
    fn isotonic_is_straight_between_scores_and_flat_outside(log in regression_logs()) {
        let model = log.with_rows(|rows| Isotonic::default().fit(rows)).unwrap();
        let scores = distinct_scores(&log.rows);
        let fit = predict(&model, &scores, &[]);
        assert_eq!(predict(&model, &[f64::MIN, f64::MAX], &[]), [fit[0], fit[fit.len() - 1]]);
        for (x, y) in scores.windows(2).zip(fit.windows(2)) {
            let between = (x[0] / 2.0 + x[1] / 2.0).clamp(x[0], x[1]);
            let unit = x[0].abs().max(x[1].abs()).log2().floor().min(1023.0).exp2();
            let share = (between / unit - x[0] / unit) / (x[1] / unit - x[0] / unit);
            let expected = y[0] * (1.0 - share) + y[1] * share;
            assert_fit(&predict(&model, &[between], &[]), &[expected], &log);
        }
    }

    #[test]
    fn presorted_is_exact_in_any_batches(log in regression_logs(), cuts in cuts()) {
        let log = log.sorted();
        for learner in learners(Method::Presorted, &log, &cuts) {
            assert_exact(&learner.solve().unwrap(), &log);
        }
    }

    #[test]
    fn streaming_is_exact_when_cells_hold_one_score(mut log in regression_logs(), cuts in cuts()) {
        // Ten bits of mantissa put distinct scores in distinct cells. None is rounded to 0 or 1.
        let is_small_integer = |score: f64| score == f64::from(score as i8);
        for row in log.rows.iter_mut().filter(|row| !is_small_integer(row.score)) {
            row.score = f64::from_bits((row.score.to_bits() >> 42 | 1) << 42);
        }
        // Where weight × score leaves a double's range, a knot is only somewhere in its cell.
        let is_ordinary = |score: f64| score == 0.0 || (1e-200..1e200).contains(&score.abs());
        log.rows.iter_mut().filter(|row| !is_ordinary(row.score)).for_each(|row| row.score = 0.5);
        for learner in learners(Method::Streaming, &log, &cuts) {
            assert_exact(&learner.solve().unwrap(), &log);
        }
    }

    #[test]
    fn streaming_is_exact_on_its_cells(log in regression_logs(), cuts in cuts()) {
        let cells = Cells { bits: 13 };
        let in_cell = |row: &Row| Row { score: cells.of(row.score) as f64, ..*row };
        let by_cell: Vec<_> = log.rows.iter().map(in_cell).collect();
        let fit = oracle::isotonic(&by_cell, true);
        let bounds = distinct_scores(&by_cell).into_iter().map(|cell| cells.bounds(cell as u32));
        let (lows, highs): (Vec<_>, Vec<_>) = bounds.unzip();
        let allowed = 1e-11 * label_size(&log.rows);
        for learner in learners(Method::Streaming, &log, &cuts) {
            // The curve takes each cell's fit somewhere inside the cell.
            let model = learner.solve().unwrap();
            let ends = predict(&model, &lows, &[]).into_iter().zip(predict(&model, &highs, &[]));
            for (&fit, (low, high)) in fit.iter().zip(ends) {
                assert_within(fit.clamp(low, high), fit, allowed);
            }
        }
    }

    #[test]
    fn batches_of_very_different_sizes_combine(log in regression_logs(), cut in 0.0..1.0) {
        let mut log = Log { weight_scale: 1.0, ..log.sorted() };
        log.weight_type = Some(Type::F64);
        // Large enough that this batch alone is rescaled.
        let heavy = log.batches(&[cut])[1].clone();
        log.rows[heavy].iter_mut().for_each(|row| row.weight *= 1e60);
        for learner in learners(Method::Presorted, &log, &[cut]) {
            assert_exact(&learner.solve().unwrap(), &log);
        }
    }
}

#[test]
fn out_of_bounds_policies() {
    let (score, label) = (Column::new("score", &[2, 4][..]), Column::new("label", &[0, 1][..]));
    let fit = |out_of_bounds| {
        Isotonic { out_of_bounds, ..Isotonic::default() }.fit(&Rows::new(&label, &score)).unwrap()
    };
    let scores = [2.0, 3.0, 4.0, 5.0, 1.0];
    assert_eq!(predict(&fit(OutOfBounds::Clip), &scores, &[]), [0.0, 0.5, 1.0, 1.0, 0.0]);
    let with_nan = predict(&fit(OutOfBounds::Nan), &scores, &[]);
    assert_eq!(format!("{with_nan:?}"), "[0.0, 0.5, 1.0, NaN, NaN]");
    assert!(fit(OutOfBounds::Nan).predict_one(5.0, &[]).unwrap().is_nan());
    let scores = Column::new("score", &scores[..]);
    let refused = fit(OutOfBounds::Raise).predict(&scores, &[], &mut [0.0; 5]);
    assert!(matches!(refused, Err(Error::BadValue { row: 3, .. })), "{refused:?}");
}

#[test]
fn a_falling_fit_takes_impressions() {
    let (score, clicks) = (Column::new("score", &[2, 4][..]), Column::new("label", &[3, 1][..]));
    let impressions = Column::new("impressions", &[4, 4][..]);
    let rows = Rows::new(&clicks, &score).with_impressions(Some(&impressions));
    let falling = Isotonic { increasing: false, ..Isotonic::default() };
    assert_eq!(predict(&falling.fit(&rows).unwrap(), &[2.0, 4.0], &[]), [0.75, 0.25]);
    let refused = falling.fit(&Rows::new(&clicks, &score).with_negative_rate(0.5).unwrap());
    assert!(matches!(refused, Err(Error::BadValue { row: 0, .. })), "{refused:?}");
}
