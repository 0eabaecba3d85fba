//! PCOC, the losses, the binned metrics, and the report that gathers them.

use proptest::prelude::*;
use proptest::sample::select;

use super::key_columns::{KeyColumn, fields, key_columns, named, rows_by_key, select_all};
use super::logs::{Log, Row, Type, click_logs, evenly_weighted_logs};
use super::oracle::{self, mean, total};
use super::{assert_close, assert_within, config, evaluate};
use crate::bins::Binning;
use crate::metrics::{self, DEFAULT_EPS, Weighting, ece, reliability};
use crate::report::Figures;

fn bin_counts() -> impl Strategy<Value = usize> {
    prop_oneof![1..8usize, 8..60usize, Just(500)]
}

fn assert_bins(log: &Log, binning: &Binning, edges: &[f64]) {
    let (expected, found) =
        (oracle::bins(&log.rows, edges), log.with_rows(|rows| reliability(rows, binning)).unwrap());
    assert_eq!(
        Vec::from_iter(found.iter().map(|bin| bin.edges)),
        Vec::from_iter(expected.iter().map(|bin| bin.0))
    );
    for (bin, (_, rows)) in found.iter().zip(&expected) {
        assert_close(bin.estimate.weight, total(rows, |_| 1.0) * log.weight_scale);
        assert_close(bin.estimate.observed, mean(rows, |row| row.label));
        let predicted = mean(rows, |row| row.score);
        assert_within(bin.estimate.predicted, predicted, 1e-12 * predicted + 1e-250);
        let (low, high) = bin.estimate.interval;
        let observed = bin.estimate.observed;
        assert!(0.0 <= low && low <= observed && observed <= high && high <= 1.0, "{bin:?}");
    }
    let gaps = expected.iter().map(|(_, rows)| total(rows, |row| row.score - row.label).abs());
    let error = gaps.sum::<f64>() / total(&log.rows, |_| 1.0);
    assert_within(log.with_rows(|rows| ece(rows, binning)).unwrap(), error, 1e-13);
}

fn assert_figures(found: &Figures, log: &Log, groups: Option<&KeyColumn>) {
    log.with_rows(|rows| {
        assert_close(found.estimate.weight, total(&log.rows, |_| 1.0) * log.weight_scale);
        let pcoc = metrics::pcoc(rows).unwrap();
        assert_within(found.estimate.pcoc, pcoc, 1e-12 * pcoc + 1e-250);
        assert_close(found.auc, metrics::auc(rows).unwrap());
        assert_within(found.ece, ece(rows, &Binning::Quantile(15)).unwrap(), 1e-13);
        assert_close(found.log_loss, metrics::log_loss(rows, DEFAULT_EPS).unwrap());
        let entropy = metrics::normalized_entropy(rows, DEFAULT_EPS).unwrap();
        assert_close(found.normalized_entropy, entropy);
        assert_close(found.brier, metrics::brier(rows).unwrap());
        assert_eq!(found.gauc.is_some(), groups.is_some());
        if let (Some(found), Some(groups)) = (found.gauc, groups) {
            let expected = metrics::gauc(rows, &groups.keys("user"), Weighting::Rows).unwrap();
            assert_close(found.value, expected.value);
            assert_close(found.coverage, expected.coverage);
            assert_eq!(found.ungrouped_rows, expected.ungrouped_rows);
        }
    });
}

fn log_loss(rows: &[Row], eps: f64) -> f64 {
    let part = |share: f64, loss: f64| {
        if share > 0.0 { share * loss.clamp(-(-eps).ln_1p(), -eps.ln()) } else { 0.0 }
    };
    mean(rows, |row| {
        part(row.label, -row.score.ln()) + part(1.0 - row.label, -(-row.score).ln_1p())
    })
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn pcoc_and_brier_are_their_sums(log in click_logs()) {
        let positives = total(&log.rows, |row| row.label);
        let pcoc =
            if positives > 0.0 { total(&log.rows, |row| row.score) / positives } else { f64::NAN };
        // Products with a subnormal score have few digits.
        assert_within(log.with_rows(metrics::pcoc).unwrap(), pcoc, 1e-12 * pcoc + 1e-250);
        let error = |&Row { score, label, .. }: &Row| {
            label * (1.0 - score).powi(2) + (1.0 - label) * score.powi(2)
        };
        assert_close(log.with_rows(metrics::brier).unwrap(), mean(&log.rows, error));
    }

    #[test]
    fn log_loss_is_the_clipped_mean(log in click_logs(), eps in select(&[0.0, 1e-15, 0.01, 0.5])) {
        let (found, loss) =
            (log.with_rows(|rows| metrics::log_loss(rows, eps)), log_loss(&log.rows, eps));
        assert_within(found.unwrap(), loss, 1e-12 * loss + 1e-250);
    }

    #[test]
    fn normalized_entropy_compares_with_the_base_rate(log in click_logs()) {
        let (rate, rest) =
            (mean(&log.rows, |row| row.label), mean(&log.rows, |row| 1.0 - row.label));
        // The entropy is the same for either class, and the rarer one's share has all its digits.
        let rare = rate.min(rest);
        let base = -rare * rare.ln() - (1.0 - rare) * (-rare).ln_1p();
        let found = log.with_rows(|rows| metrics::normalized_entropy(rows, DEFAULT_EPS)).unwrap();
        assert_close(found, log_loss(&log.rows, DEFAULT_EPS) / base);
    }

    #[test]
    fn quantile_bins(log in click_logs(), count in bin_counts()) {
        assert_bins(&log, &Binning::Quantile(count), &oracle::quantile_edges(&log.rows, count));
    }

    #[test]
    fn weights_that_add_inexactly_reach_the_same_quantiles(
        log in click_logs(),
        count in bin_counts(),
    ) {
        let mut log = Log { weight_type: Some(Type::F64), weight_scale: 0.1, ..log };
        log.rows.iter_mut().for_each(|row| row.weight = 1.0);
        assert_bins(&log, &Binning::Quantile(count), &oracle::quantile_edges(&log.rows, count));
    }

    #[test]
    fn uniform_and_given_bins(log in click_logs(), count in bin_counts()) {
        let edges: Vec<_> = (0..=count).map(|k| k as f64 / count as f64).collect();
        assert_bins(&log, &Binning::Uniform(count), &edges);
        let mut edges: Vec<_> =
            oracle::distinct_scores(&log.rows).into_iter().take(count).collect();
        edges.push(1.5);
        assert_bins(&log, &Binning::Edges(edges.clone()), &edges);
    }

    #[test]
    fn logit_bins_take_equal_steps(log in click_logs(), count in bin_counts()) {
        let binning = Binning::Logit(count);
        let bins = log.with_rows(|rows| reliability(rows, &binning)).unwrap();
        // An inner edge may round either way, so the rows are checked against the reported ones.
        let edges: Vec<_> = bins.iter().flat_map(|bin| [bin.edges.0, bin.edges.1]).collect();
        assert_bins(&log, &binning, &edges);
        let mut scores = oracle::distinct_scores(&log.rows);
        assert_eq!(edges[0].min(scores[0]), scores[0]);
        scores.retain(|&score| 0.0 < score && score < 1.0);
        if let [low, .., high] = scores[..]
            && low.is_normal()
        {
            let logit = |p: f64| p.ln() - (-p).ln_1p();
            let step = (logit(high) - logit(low)) / count as f64;
            for &edge in edges.iter().filter(|&&edge| low < edge && edge < high) {
                let steps = ((logit(edge) - logit(low)) / step).round();
                assert_close(edge, 1.0 / (1.0 + (-logit(low) - steps * step).exp()));
            }
        }
    }

    #[test]
    fn intervals_of_equal_weights_are_wilsons(log in evenly_weighted_logs(), weight in 0.01..50.0) {
        const Z: f64 = 1.959_963_984_540_054;
        let mut log = Log { weight_type: Some(Type::F64), ..log };
        log.rows.iter_mut().for_each(|row| row.weight = weight);
        let (n, rate) = (log.rows.len() as f64, mean(&log.rows, |row| row.label));
        let centre = (n * rate + Z * Z / 2.0) / (n + Z * Z);
        let reach = Z * (n * rate * (1.0 - rate) + Z * Z / 4.0).sqrt() / (n + Z * Z);
        let bins = log.with_rows(|rows| reliability(rows, &Binning::Uniform(1))).unwrap();
        assert_within(bins[0].estimate.interval.0, centre - reach, 1e-12);
        assert_within(bins[0].estimate.interval.1, centre + reach, 1e-12);
    }

    #[test]
    fn evaluate_equals_the_bare_metrics(
        log in click_logs(),
        groups in proptest::option::of(key_columns()),
        fields in fields(),
    ) {
        let len = log.rows.len();
        let (groups, fields) =
            (groups.map(|keys| keys.select(0..len)), select_all(&fields, 0..len));
        let users = groups.as_ref().map(|groups| groups.keys("user"));
        let report = log.with_rows(|rows| evaluate(rows, users.as_ref(), &named(&fields))).unwrap();
        assert_figures(&report.overall, &log, groups.as_ref());

        let mut segments = rows_by_key(&fields, len);
        segments
            .retain(|key, rows| !key.is_empty() && rows.iter().any(|&i| log.rows[i].weight > 0.0));
        assert_eq!(report.segments.len(), segments.len());
        assert!(report.segments.is_sorted_by_key(|segment| segment.p_value >= 0.05));
        for (i, segment) in report.segments.iter().enumerate() {
            let key = (0..fields.len()).map(|field| report.keys(field).1.nth(i).unwrap());
            let rows = segments.remove(&key.collect::<Vec<_>>()).unwrap();
            let groups = groups.as_ref().map(|groups| groups.select(rows.clone()));
            assert_figures(&segment.figures, &log.select(rows), groups.as_ref());
        }
    }
}
