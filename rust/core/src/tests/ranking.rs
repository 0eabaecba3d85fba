//! AUC, alone and within groups.

use proptest::collection::vec;
use proptest::prelude::*;

use super::key_columns::{KeyColumn, key_columns, rows_by_key};
use super::logs::{Log, Row, ranked_logs};
use super::oracle::{self, total};
use super::{assert_close, config};
use crate::keys::Key;
use crate::metrics::{Weighting, auc, auc_by_group, gauc};
use crate::{Column, Rows, Values};

/// The groups that have weight, in order of key, and how many rows have weight but no key.
fn groups_of<'k>(log: &Log, keys: &'k KeyColumn) -> (Vec<(Key<'k>, Vec<Row>)>, usize) {
    let mut groups = rows_by_key(std::slice::from_ref(keys), log.rows.len());
    groups.values_mut().for_each(|rows| rows.retain(|&row| log.rows[row].weight > 0.0));
    let ungrouped = groups.remove(&vec![Key::Missing]).map_or(0, |rows| rows.len());
    let groups = groups.into_iter().filter(|(_, rows)| !rows.is_empty());
    (groups.map(|(key, rows)| (key[0], log.select(rows).rows)).collect(), ungrouped)
}

proptest! {
    #![proptest_config(config(500))]

    #[test]
    fn auc_is_the_share_of_pairs_in_order(log in ranked_logs()) {
        assert_close(log.with_rows(auc).unwrap(), oracle::auc(&log.rows));
    }

    #[test]
    fn auc_ranks_64_bit_integers_exactly(draws in vec((0..60u64, any::<bool>()), 1..200)) {
        let row = |&(rank, label): &(u64, bool)| Row {
            score: rank as f64,
            label: label.into(),
            weight: 1.0,
        };
        let expected = oracle::auc(&draws.iter().map(row).collect::<Vec<_>>());
        // Twenty neighbours at each end of the range, and twenty across its middle.
        let starts = [0, (1 << 63) - 10, u64::MAX - 19];
        let unsigned: Vec<u64> =
            draws.iter().map(|&(rank, _)| starts[rank as usize / 20] + rank % 20).collect();
        let signed: Vec<i64> =
            unsigned.iter().map(|&x| i64::MIN.wrapping_add_unsigned(x)).collect();
        let labels: Vec<u8> = draws.iter().map(|&(_, label)| label.into()).collect();
        for scores in [Values::U64(&unsigned), Values::I64(&signed)] {
            let (label, score) = (Column::new("label", &labels[..]), Column::new("score", scores));
            assert_close(auc(&Rows::new(&label, &score)).unwrap(), expected);
        }
    }

    #[test]
    fn gauc_is_the_weighted_mean_of_groups(log in ranked_logs(), keys in key_columns()) {
        let keys = keys.select(0..log.rows.len());
        let (groups, ungrouped) = groups_of(&log, &keys);
        let usable: Vec<_> = groups
            .iter()
            .map(|(_, rows)| (oracle::auc(rows), rows))
            .filter(|(auc, _)| !auc.is_nan())
            .collect();
        let covered: f64 = usable.iter().map(|(_, rows)| total(rows, |_| 1.0)).sum();
        for weighting in [Weighting::Rows, Weighting::Positives, Weighting::Equal, Weighting::Pairs]
        {
            let weight = |rows: &[Row]| match weighting {
                Weighting::Rows => total(rows, |_| 1.0),
                Weighting::Positives => total(rows, |row| row.label),
                Weighting::Equal => 1.0,
                Weighting::Pairs => {
                    total(rows, |row| row.label) * total(rows, |row| 1.0 - row.label)
                }
            };
            let sum: f64 = usable.iter().map(|(auc, rows)| auc * weight(rows)).sum();
            let found = log.with_rows(|rows| gauc(rows, &keys.keys("user"), weighting)).unwrap();
            assert_close(
                found.value,
                sum / usable.iter().map(|(_, rows)| weight(rows)).sum::<f64>(),
            );
            assert_close(found.coverage, covered / total(&log.rows, |_| 1.0));
            assert_eq!(found.ungrouped_rows, ungrouped);
        }
    }

    #[test]
    fn auc_by_group_lists_each_group_in_order(log in ranked_logs(), keys in key_columns()) {
        let keys = keys.select(0..log.rows.len());
        let (groups, ungrouped) = groups_of(&log, &keys);
        let column = keys.keys("user");
        let table = log.with_rows(|rows| auc_by_group(rows, &column)).unwrap();
        assert_eq!(
            Vec::from_iter(table.keys()),
            Vec::from_iter(groups.iter().map(|group| group.0))
        );
        assert_eq!(table.ungrouped_rows, ungrouped);
        for (found, (_, rows)) in table.groups.iter().zip(&groups) {
            assert_close(found.auc, oracle::auc(rows));
            assert_close(found.rows, total(rows, |_| 1.0) * log.weight_scale);
            assert_close(found.positives, total(rows, |row| row.label) * log.weight_scale);
        }
    }
}
