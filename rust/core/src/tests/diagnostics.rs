//! Cal-N, GC-N, the field errors, ECCE and ECE's noise floor.

use proptest::collection::vec;
use proptest::prelude::*;

use super::key_columns::{key_columns, rows_by_key};
use super::logs::{Row, click_logs};
use super::oracle::{self, total};
use super::{assert_within, config};
use crate::bins::Binning;
use crate::keys::Key;
use crate::{Keys, metrics};

fn cal_n(rows: &[Row], bins: usize) -> f64 {
    let edges = oracle::quantile_edges(rows, bins);
    let square = |(edges_of_bin, rows): &((f64, f64), Vec<Row>)| {
        let (positives, predicted) = (total(rows, |row| row.label), total(rows, |row| row.score));
        let filled = edges[1..].iter().filter(|&&edge| edge == edges_of_bin.1).count();
        let ratio = positives.max(predicted) / positives.min(predicted);
        if positives > 0.0 { filled as f64 * (ratio - 1.0).powi(2) } else { f64::NAN }
    };
    (oracle::bins(rows, &edges).iter().map(square).sum::<f64>() / bins as f64).sqrt()
}

fn assert_near(found: f64, expected: f64) {
    assert_within(found, expected, 1e-9 * expected + 1e-12);
}

/// `groups` has the rows of each key, after whether it is the missing one. Negatives as light as
/// rounding do not make a second class.
fn assert_grouped(rows: &crate::Rows, keys: Keys, groups: Vec<(bool, Vec<Row>)>, bins: usize) {
    let (mut errors, mut covered, mut gaps, mut weight, mut ungrouped) = (0.0, 0.0, 0.0, 0.0, 0);
    for (is_missing, rows) in &groups {
        let size = total(rows, |_| 1.0);
        weight += size;
        gaps += total(rows, |row| row.label - row.score).abs();
        if *is_missing {
            ungrouped = rows.iter().filter(|row| row.weight > 0.0).count();
        } else if total(rows, |row| 1.0 - row.label) > 1e-12 * size && !cal_n(rows, bins).is_nan() {
            errors += size * cal_n(rows, bins);
            covered += size;
        }
    }
    let (found, found_ungrouped) = metrics::gc_n(rows, &keys, bins).unwrap();
    assert_near(found.value, errors / covered);
    assert_near(found.coverage, covered / weight);
    assert_eq!(found_ungrouped, ungrouped);
    let keys = [keys];
    assert_near(metrics::field_ece(rows, &keys).unwrap(), gaps / weight);
    assert_near(metrics::field_errors(rows, &keys, 0.0).unwrap().ece, gaps / weight);
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn cal_n_is_that_of_the_quantile_bins(log in click_logs(), bins in 1..8usize) {
        let found = log.with_rows(|rows| metrics::cal_n(rows, bins)).unwrap();
        assert_near(found, cal_n(&log.rows, bins));
    }

    #[test]
    fn any_keys(log in click_logs(), keys in key_columns(), bins in 1..4usize) {
        let keys = [keys.select(0..log.rows.len())];
        let groups = rows_by_key(&keys, log.rows.len()).into_iter();
        let groups = groups.map(|(key, rows)| (key == [Key::Missing], log.select(rows).rows));
        log.with_rows(|rows| assert_grouped(rows, keys[0].keys("user"), groups.collect(), bins));
    }

    #[test]
    fn small_keys_of_which_a_few_are_larger(
        log in click_logs(),
        keys in vec(prop_oneof![40 => 0..3i64, 1 => -1..9i64], 64),
        bins in 1..4usize,
    ) {
        let keys: Vec<i64> = keys.into_iter().cycle().take(log.rows.len()).collect();
        let rows_of = |key| log.select((0..keys.len()).filter(|&row| keys[row] == key)).rows;
        let groups = (-1..9).map(|key| (false, rows_of(key))).collect();
        log.with_rows(|rows| assert_grouped(rows, Keys::integers("user", &keys[..]), groups, bins));
    }

    #[test]
    fn ecce_is_the_range_of_the_running_gap(log in click_logs()) {
        let up_to =
            |score| total(&log.rows, |row| f64::from(row.score <= score) * (row.label - row.score));
        let gaps = oracle::distinct_scores(&log.rows).into_iter().map(up_to);
        let range = gaps.clone().fold(0.0, f64::max) - gaps.fold(0.0, f64::min);
        let test = log.with_rows(metrics::ecce).unwrap();
        assert_near(test.statistic, range / total(&log.rows, |_| 1.0));
        assert!((0.0..=1.0).contains(&test.p_value), "{test:?}");
    }

    #[test]
    fn the_floor_has_the_bins_of_ece(log in click_logs(), bins in 1..20usize) {
        let mut edges = oracle::quantile_edges(&log.rows, bins);
        edges[0] = -1.0;
        edges.dedup();
        let floor =
            |binning| log.with_rows(|rows| metrics::ece_noise_floor(rows, &binning)).unwrap();
        let found = floor(Binning::Quantile(bins));
        assert_within(found, floor(Binning::Edges(edges)), 1e-6 * found + 1e-12);
        assert!((0.0..=1.0).contains(&found), "{found}");
    }
}
