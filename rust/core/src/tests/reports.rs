//! The passes behind a report's errors, and the evaluator, on their paths for many rows.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::key_columns::{fields, key_columns, named, select_all};
use super::logs::click_logs;
use super::{assert_within, config, evaluate};
use crate::bins::group_ids;
use crate::columns::Domain;
use crate::keys::Key;
use crate::report::{Evaluator, Log};
use crate::uncertainty::for_each_group;

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn each_group_is_visited_once_and_whole(log in click_logs(), groups in key_columns()) {
        let groups = groups.select(0..log.rows.len());
        let mut expected = BTreeMap::<Key, Vec<usize>>::new();
        for row in (0..log.rows.len()).filter(|&row| log.rows[row].weight > 0.0) {
            expected.entry(groups.key(row).key).or_default().push(row);
        }
        let (parts, any_ungrouped) = log.with_rows(|rows| {
            let keys = groups.keys("user");
            let ids = group_ids(&keys, rows.score)?;
            rows.run(Domain::Label, Domain::Probability, |rows| {
                for_each_group(
                    rows,
                    &ids,
                    |block, rows: &mut [usize]| {
                        rows.iter_mut().zip(block.start..).for_each(|(slot, row)| *slot = row);
                        Ok(())
                    },
                    (Vec::new, 0),
                    |seen, group| seen.push(group.to_vec()),
                )
            })
        }).unwrap();
        assert_eq!(any_ungrouped, expected.remove(&Key::Missing).is_some());
        let (mut found, mut expected) = (parts.concat(), Vec::from_iter(expected.into_values()));
        found.sort();
        expected.sort();
        assert_eq!(found, expected);
    }

    #[test]
    fn an_evaluator_agrees_with_evaluate(
        log in click_logs(),
        fields in fields(),
        cut in 0.0..1.0,
        keep_rows: bool,
    ) {
        let (len, mut evaluator) = (log.rows.len(), Evaluator::new(keep_rows));
        let cut = (cut * len as f64) as usize;
        for range in [0..cut, cut..len].into_iter().filter(|range| !range.is_empty()) {
            let keys = select_all(&fields, range.clone());
            log.select(range)
                .with_rows(|rows| {
                    evaluator.update(&Log { segments: &named(&keys), ..Log::new(rows) })
                })
                .unwrap();
            evaluator = Evaluator::from_bytes(&evaluator.to_bytes()).unwrap();
        }
        let keys = select_all(&fields, 0..len);
        let exact = log.with_rows(|rows| evaluate(rows, None, &named(&keys))).unwrap();
        let found = evaluator.report().unwrap();
        let bound = found.overall.auc_bound.unwrap_or(0.0);
        assert_within(found.overall.auc, exact.overall.auc, bound + 1e-9);
        assert_within(found.overall.log_loss, exact.overall.log_loss, 1e-9);
        assert_eq!(found.segments.len(), exact.segments.len());
        for (found, exact) in found.fields.iter().zip(&exact.fields) {
            assert_within(found.errors.ece, exact.errors.ece, 1e-12);
        }
    }
}
