//! The cascade model: a user reads down the list, and stops at the first click.

use super::counts::{Survey, WIDEST, for_each_placed_block};
use super::{Estimates, GRAIN};
use crate::bins::KeyNumbers;
use crate::columns::{BLOCK, Domain, Rows};
use crate::error::same_length;
use crate::keys::Keys;
use crate::simd::{self, memory};
use crate::{Error, Result, threads};

/// Writes 1 for each of `rows`, whose scores are their positions, that has no click above it in its
/// session, and otherwise 0.
pub fn examined(rows: &Rows, sessions: &[Keys], output: &mut [u8]) -> Result<()> {
    same_length(("the output", output.len()), rows.score.extent())?;
    if sessions.is_empty() || rows.impressions.is_some() {
        return Err(Error::Invalid(
            "the cascade model needs sessions, and a row for each impression".into(),
        ));
    }
    rows.run(Domain::Label, Domain::Position, |rows| {
        KeyNumbers::with(sessions, rows.score, |numbers| {
            numbers.require_present(sessions[0].argument)?;
            let ranges = threads::spans(rows.len(), GRAIN);
            let clicked = threads::map(ranges.clone(), |range| {
                let (mut clicked, mut own, mut places) = (Vec::new(), [0; BLOCK], [0; BLOCK]);
                for_each_placed_block(rows, range, WIDEST, |block, positions| {
                    numbers.read(block.start, &mut own[..block.len])?;
                    for i in simd::positive_positions(block.labels(), &mut places)
                        .iter()
                        .map(|&i| usize::from(i))
                    {
                        if block.labels()[i] < 1.0 {
                            return Err(rows.label.refuse(
                                block.start + i,
                                "the cascade model needs clicks of 0 or 1",
                            ));
                        }
                        clicked.extend(
                            (block.weights()[i] > 0.0).then_some((own[i], positions[i] as u16)),
                        );
                    }
                    Ok(())
                })?;
                Ok(clicked)
            })?;
            let mut stops = memory::with_capacity(numbers.count);
            stops.resize(numbers.count, u16::MAX);
            for (session, position) in clicked.into_iter().flatten() {
                stops[session as usize] = position.min(stops[session as usize]);
            }
            let pieces = threads::pieces(&mut *output, ranges.clone().map(|range| range.len()));
            let outcome = threads::map(ranges.zip(pieces), |(range, output)| {
                let (first, mut own) = (range.start, [0; BLOCK]);
                for_each_placed_block(&rows.without_labels(), range, WIDEST, |block, positions| {
                    numbers.read(block.start, &mut own[..block.len])?;
                    for ((flag, &position), &session) in
                        output[block.start - first..].iter_mut().zip(&*positions).zip(&own)
                    {
                        *flag = u8::from(position <= u32::from(stops[session as usize]));
                    }
                    Ok(())
                })
            });
            outcome.map(drop)
        })
    })
}

/// The share of each position's rows that were examined.
pub(super) fn estimates(examined: &Survey, all: &Survey) -> Estimates {
    let positions = examined.positions.iter().zip(&all.positions);
    let estimate = |(seen, rows): (f64, f64)| match seen / rows {
        share if share > 0.0 => (share, ((1.0 - share).max(0.0) * all.row_unit / seen).sqrt()),
        _ => (f64::NAN, f64::NAN),
    };
    positions.map(|(examined, all)| (examined.rows, all.rows)).map(estimate).collect()
}
