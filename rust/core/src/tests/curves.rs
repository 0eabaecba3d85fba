//! The curves, the sigmoid fit and scikit-learn's conventions, against their definitions.

use proptest::prelude::*;

use super::{assert_close, assert_within, config};
use crate::calibrators::Sigmoid;
use crate::compat::{percentiles, split_by_label, two_classes};
use crate::metrics::{auc, average_precision, partial_auc, precision_recall_curve, roc_curve};
use crate::{Column, Rows};

#[derive(Debug)]
struct Clicks {
    label: Vec<f64>,
    score: Vec<f64>,
    /// Whole numbers, so that every sum is exact.
    weight: Option<Vec<f64>>,
}

impl Clicks {
    fn with_rows<T>(&self, job: impl FnOnce(&Rows) -> T) -> T {
        let label = Column::new("label", &self.label[..]);
        let score = Column::new("score", &self.score[..]);
        let weight = self.weight.as_deref().map(|weight| Column::new("weight", weight));
        job(&Rows::new(&label, &score).with_weights(weight.as_ref()))
    }

    fn weight(&self, row: usize) -> f64 {
        self.weight.as_ref().map_or(1.0, |weight| weight[row])
    }

    /// The weight of the rows with `label` that score at least `threshold`.
    fn reached(&self, label: f64, threshold: f64) -> f64 {
        let rows = (0..self.score.len()).filter(|&row| self.score[row] >= threshold);
        rows.filter(|&row| self.label[row] == label).map(|row| self.weight(row)).sum()
    }

    fn rate(&self, label: f64, threshold: f64) -> f64 {
        self.reached(label, threshold) / self.reached(label, 0.0)
    }

    fn precision(&self, threshold: f64) -> f64 {
        1.0 / (1.0 + self.reached(0.0, threshold) / self.reached(1.0, threshold))
    }

    fn rising_thresholds(&self) -> Vec<f64> {
        let rows = (0..self.score.len()).filter(|&row| self.weight(row) > 0.0);
        let mut scores: Vec<_> = rows.map(|row| self.score[row]).collect();
        scores.sort_by(f64::total_cmp);
        scores.dedup();
        scores
    }
}

/// Logs with ties, in which both classes have weight.
fn clicks() -> impl Strategy<Value = Clicks> {
    let score = prop_oneof![0.0..1.0, (0..=8u8).prop_map(|k| f64::from(k) / 8.0)];
    let rows = prop::collection::vec((any::<bool>(), score, 0..4u8), 2..300);
    (rows, any::<bool>()).prop_map(|(mut rows, weighted)| {
        (rows[0].0, rows[0].2, rows[1].0, rows[1].2) = (true, 1, false, 1);
        Clicks {
            label: rows.iter().map(|row| row.0.into()).collect(),
            score: rows.iter().map(|row| row.1).collect(),
            weight: weighted.then(|| rows.iter().map(|row| row.2.into()).collect()),
        }
    })
}

proptest! {
    #![proptest_config(config(64))]

    #[test]
    fn the_roc_curve_has_the_rates_at_every_score(log in clicks()) {
        let curve = log.with_rows(|rows| roc_curve(rows, false)).unwrap().unwrap();
        let falling = log.rising_thresholds().into_iter().chain([f64::INFINITY]).rev();
        assert_eq!(curve.thresholds, falling.collect::<Vec<_>>());
        for (point, &threshold) in curve.thresholds.iter().enumerate() {
            assert_eq!(curve.x[point], log.rate(0.0, threshold));
            assert_eq!(curve.y[point], log.rate(1.0, threshold));
        }
    }

    #[test]
    fn corners_and_the_whole_partial_area_give_the_auc(log in clicks()) {
        let expected = log.with_rows(auc).unwrap();
        let curve = log.with_rows(|rows| roc_curve(rows, true)).unwrap().unwrap();
        let strips = curve.x.windows(2).zip(curve.y.windows(2));
        let area = strips.map(|(x, y)| (x[1] - x[0]) * (y[0] + y[1]) / 2.0).sum();
        assert_within(area, expected, 1e-13);
        assert_within(log.with_rows(|rows| partial_auc(rows, 1.0)).unwrap(), expected, 1e-13);
    }

    #[test]
    fn precision_is_that_of_the_rows_above_each_score(log in clicks()) {
        let curve =
            log.with_rows(|rows| precision_recall_curve::<f64>(rows, false)).unwrap().unwrap();
        assert_eq!(curve.thresholds, log.rising_thresholds());
        for (point, &threshold) in curve.thresholds.iter().enumerate() {
            assert_eq!(curve.x[point], log.rate(1.0, threshold));
            assert_close(curve.y[point], log.precision(threshold));
        }
        let clicked = (0..log.score.len()).filter(|&row| log.label[row] * log.weight(row) > 0.0);
        let sum: f64 = clicked.map(|row| log.weight(row) * log.precision(log.score[row])).sum();
        assert_close(log.with_rows(average_precision).unwrap(), sum / log.reached(1.0, 0.0));
    }

    #[test]
    fn a_sigmoid_fit_leaves_no_gradient(log in clicks()) {
        let fit = log.with_rows(Sigmoid::fit).unwrap();
        assert!(fit.converged);
        let (positives, negatives) = (log.reached(1.0, 0.0), log.reached(0.0, 0.0));
        let targets = [1.0 / (negatives + 2.0), (positives + 1.0) / (positives + 2.0)];
        for power in [0, 1] {
            let terms = log.score.iter().enumerate().map(|(row, score)| {
                let rate = 1.0 / (1.0 + (-fit.slope * score - fit.intercept).exp());
                log.weight(row) * (rate - targets[log.label[row] as usize]) * score.powi(power)
            });
            assert_within(terms.sum(), 0.0, 1e-8);
        }
    }

    #[test]
    fn percentiles_lie_between_sorted_scores(log in clicks(), count in 1..40u8) {
        let shares: Vec<_> = (0..=count).map(|k| f64::from(k) / f64::from(count)).collect();
        let found = percentiles(&Column::new("score", &log.score[..]), &shares).unwrap();
        let mut sorted = log.score;
        sorted.sort_by(f64::total_cmp);
        for (share, found) in shares.iter().zip(found) {
            let place = share * (sorted.len() - 1) as f64;
            let (low, high) = (sorted[place as usize], sorted[place.ceil() as usize]);
            assert_within(found, low + (high - low) * place.fract(), 1e-15);
        }
    }

    #[test]
    fn a_third_or_fractional_label_is_found_anywhere(log in clicks(), place: prop::sample::Index) {
        let classes = |labels: &[f64]| two_classes(&Column::new("label", labels)).unwrap();
        let mut labels: Vec<_> = log.label.iter().map(|label| 3.0 - 7.0 * label).collect();
        assert_eq!(classes(&labels), Some((-4, 3)));
        labels.insert(place.index(labels.len() + 1), 1.0);
        assert_eq!(classes(&labels), None);
        assert_eq!(classes(&[1.0, 0.5]), None);
    }

    #[test]
    fn pairs_of_probabilities_are_split_by_label(log in clicks()) {
        let mut pairs: Vec<_> = log.score.iter().flat_map(|&score| [1.0 - score, score]).collect();
        let (mut own, mut other) = (log.score.clone(), log.score.clone());
        let label = Column::new("label", &log.label[..]);
        split_by_label(&label, &Column::new("pairs", &pairs[..]), 1e-9, [&mut own, &mut other])
            .unwrap();
        for (row, pair) in pairs.chunks(2).enumerate() {
            let class = log.label[row] as usize;
            assert_eq!([own[row], other[row]], [pair[class], pair[1 - class]]);
        }
        pairs.rchunks_mut(2).next().unwrap().fill(0.4);
        let pairs = Column::new("pairs", &pairs[..]);
        assert!(split_by_label(&label, &pairs, 1e-9, [&mut own, &mut other]).is_err());
    }
}

#[test]
fn one_class_has_no_curve_and_soft_labels_are_refused() {
    let log = |label: [f64; 2]| Clicks { label: label.into(), score: vec![0.2, 0.4], weight: None };
    assert_eq!(log([1.0, 1.0]).with_rows(|rows| roc_curve(rows, true)), Ok(None));
    assert!(log([0.0, 0.0]).with_rows(average_precision).unwrap().is_nan());
    assert!(log([0.0, 0.5]).with_rows(average_precision).is_err());
}
