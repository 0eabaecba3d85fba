//! Tallies by segment, however they were built, against sums in a map.

use std::collections::BTreeMap;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;

use super::logs::{Log, MAX_ROWS, Row, Type, cuts};
use super::{assert_close, config};
use crate::Column;
use crate::columns::{Domain, Factors};
use crate::keys::{Key, Keys, Segments};
use crate::tally::{Ages, Cells, Crowd, SampleSums, Sheet, Tally};
use crate::time::{Clock, HalfLives, Ticks, Times};

const CELLS: Cells = Cells { bits: 3 };
const START: f64 = 1.7e9;
const SEGMENTS: u32 = 40;

type Expected = BTreeMap<(u32, u32), [f64; 5]>;

/// Rows with their segments and their ages in half-lives. The first is the newest.
fn rows() -> impl Strategy<Value = (Log, Vec<u32>, Vec<f64>)> {
    let row = (0.0..1.0, any::<bool>(), 0..4u8, 1..=SEGMENTS, 0..20u8);
    (vec(row, 1..MAX_ROWS), prop_oneof![Just(1), Just(400)]).prop_map(|(mut rows, power)| {
        (rows[0].2, rows[0].4) = (1, 0);
        let row = |&(score, label, weight, ..): &(f64, bool, u8, u32, u8)| Row {
            score: (score * 1.1 - 0.05).clamp(0.0, 1.0).powi(power),
            label: label.into(),
            weight: weight.into(),
        };
        let log = Log {
            rows: rows.iter().map(row).collect(),
            score_type: Type::F64,
            label_type: Type::I8,
            weight_type: Some(Type::F64),
            weight_scale: 1.0,
            chunk: 50,
        };
        (log, rows.iter().map(|row| row.3).collect(), rows.iter().map(|row| row.4.into()).collect())
    })
}

fn expected(log: &Log, numbers: &[u32], ages: &[f64]) -> Expected {
    let mut cells = Expected::new();
    for ((row, &number), age) in log.rows.iter().zip(numbers).zip(ages) {
        let Row { score, label, weight } = *row;
        if weight > 0.0 {
            let sums = cells.entry((number, CELLS.of(score) as u32)).or_default();
            let terms = [1.0, label, score, weight * label, weight * (1.0 - label)];
            sums.iter_mut().zip(terms).for_each(|(sum, x)| *sum += x * weight * (-age).exp2());
        }
    }
    cells
}

#[track_caller]
fn assert_holds(tally: &Tally<SampleSums>, expected: &Expected) {
    let cells = tally.in_order();
    assert!(cells.iter().map(|cell| (cell.segment, cell.cell)).eq(expected.keys().copied()));
    for (cell, expected) in cells.iter().zip(expected.values()) {
        let sums: [f64; 5] = bytemuck::cast(cell.summary);
        // Products of subnormal scores have few digits.
        sums.into_iter().zip(expected).for_each(|(a, b)| assert_close(a + 1e-300, b + 1e-300));
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn a_crowd_is_tallied_with_its_ages((log, numbers, ages) in rows()) {
        let seconds: Vec<f64> = ages.iter().map(|age| START - age).collect();
        let times = Times::new(Column::new("time", &seconds[..]), Ticks::EpochSeconds);
        let half_lives = HalfLives::new(Some(Duration::from_secs(1)), None).unwrap();
        let tally = log.with_rows(|rows| {
            rows.with_times(Some(&times)).run(Domain::Label, Domain::Probability, |rows| {
                let mut by_score = Tally::<SampleSums>::new(Cells { bits: 7 }, Factors::ONE);
                by_score.add_rows(rows, 0..rows.len())?;
                let ageing = Clock::of_rows(rows, half_lives)?.unwrap().ageing().slow;
                Crowd::new(rows, &numbers, SEGMENTS as usize, CELLS, &by_score).tally(ageing)
            })
        });
        assert_holds(&tally.unwrap(), &expected(&log, &numbers, &ages));
    }

        #[test]
    fn sheets_merge_into_the_tally_of_their_rows(
        (mut log, numbers, mut ages) in rows(),
        cuts in cuts(),
        (is_weighted, is_aged, is_partly_soft) in any::<(bool, bool, bool)>(),
    ) {
        if !is_weighted {
            log.weight_type = None;
            log.rows.iter_mut().for_each(|row| row.weight = 1.0);
        }
        if is_partly_soft {
            log.label_type = Type::F64;
            log.rows.iter_mut().step_by(40).for_each(|row| row.label = 0.25);
        }
        ages.iter_mut().for_each(|age| *age *= f64::from(is_aged));
        let seconds: Vec<f64> = ages.iter().map(|age| START - age).collect();
        let times = Times::new(Column::new("time", &seconds[..]), Ticks::EpochSeconds);
        let half_lives = HalfLives::new(Some(Duration::from_secs(1)), None).unwrap();
        let reversed: Vec<u32> = numbers.iter().map(|number| SEGMENTS + 1 - number).collect();
        let merged = log.with_rows(|rows| {
            rows.with_times(Some(&times)).run(Domain::Label, Domain::Probability, |rows| {
                let ageing = Clock::of_rows(rows, half_lives)?.unwrap().ageing().slow;
                let mut ages = ageing.filter(|_| is_aged).map(Ages::new);
                let mut merged = Tally::<SampleSums>::new(CELLS, Factors::ONE);
                for batch in log.batches(&cuts) {
                    let empty = Tally::new(CELLS, Factors::ONE);
                    let mut sheet = Sheet::new(empty, rows, batch.clone());
                    rows.for_each_block(batch, |block| {
                        ages.iter_mut().try_for_each(|ages| ages.read(rows, block))?;
                        sheet.add(block, Some(&reversed[block.start..]), ages.as_ref());
                        Ok(())
                    })?;
                    merged.merge(&sheet.finish(), |segment| SEGMENTS + 1 - segment);
                }
                Ok(merged)
            })
        });
        assert_holds(&merged.unwrap(), &expected(&log, &numbers, &ages));
    }

    #[test]
    fn segments_are_numbered_by_first_appearance(
        keys in vec((0..3i64, 0..3u8), 1..MAX_ROWS),
        // A later key that needs more bits, or that no table has room for.
        (odd_row, odd_key) in (0..MAX_ROWS, prop_oneof![3..40i64, Just(-1), Just(1 << 40)]),
    ) {
        let (mut media, formats): (Vec<i64>, Vec<u8>) = keys.into_iter().unzip();
        media.iter_mut().skip(odd_row).step_by(7).for_each(|key| *key = odd_key);
        let columns = [Keys::integers("media", &media[..]), Keys::integers("format", &formats[..])];
        let empty = Segments::for_columns(&columns, &Column::new("rows", &media[..])).unwrap();
        let (segments, numbers) = empty.number_rows(crate::keys::Role::Segments, &columns, media.len()).unwrap();
        let mut expected = BTreeMap::new();
        for ((&medium, &format), &number) in media.iter().zip(&formats).zip(&numbers) {
            let next = expected.len() as u32 + 1;
            prop_assert_eq!(number, *expected.entry((medium, format)).or_insert(next));
            prop_assert_eq!(segments.key(number, 0), Key::Integer(medium.into()));
            prop_assert_eq!(segments.key(number, 1), Key::Integer(format.into()));
        }
    }

    #[test]
    fn merges_settle_without_losing_a_cell((log, numbers, _) in rows(), cuts in cuts()) {
        let mut merged = Tally::<SampleSums>::new(CELLS, Factors::ONE);
        for batch in log.batches(&cuts) {
            let mut part = Tally::new(CELLS, Factors::ONE);
            let added = log.with_rows(|rows| rows.for_each_block(batch, |block| {
                part.add(block, Some(&numbers[block.start..]));
                Ok(())
            }));
            added.unwrap();
            merged.merge(&part, |segment| segment);
        }
        let mut twice_reversed = merged;
        for _ in 0..2 {
            let other = std::mem::replace(&mut twice_reversed, Tally::new(CELLS, Factors::ONE));
            twice_reversed.merge(&other, |segment| SEGMENTS + 1 - segment);
        }
        assert_holds(&twice_reversed, &expected(&log, &numbers, &[0.0; MAX_ROWS]));
    }
}
