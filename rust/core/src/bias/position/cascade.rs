//! The cascade model: a user reads down the list, and stops at the first click.

use super::counts::{Survey, WIDEST, for_each_placed_block};
use super::{Estimates, GRAIN};
use crate::bins::KeyNumbers;
use crate::columns::{BLOCK, Block, Domain, Rows, blocks};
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
            let clicked = threads::map(threads::spans(rows.len(), GRAIN), |range| {
                // Only clicked rows are read here. The second pass checks every position and key.
                let (mut clicked, mut block, mut places) =
                    (Vec::new(), Block::new(rows), [0; BLOCK]);
                let (mut own, mut positions) = ([0.0; BLOCK], [0.0; BLOCK]);
                for range in blocks(range) {
                    rows.read_outcomes(range.clone(), &mut block)?;
                    let places = simd::positive_positions(block.labels(), &mut places);
                    numbers.gather(range.clone(), places, &mut own);
                    rows.score.gather(range, places, &mut positions);
                    for ((&i, &session), &position) in places.iter().zip(&own).zip(&positions) {
                        let (_, label, weight) = block.row(i.into());
                        if label < 1.0 {
                            let rule = "the cascade model needs clicks of 0 or 1";
                            return Err(rows.label.refuse(block.start + usize::from(i), rule));
                        }
                        clicked.extend((weight > 0.0).then_some((session as u32, position as u16)));
                    }
                }
                Ok(clicked)
            })?;
            let mut stops = memory::with_capacity(numbers.count);
            stops.resize(numbers.count, u16::MAX);
            for (session, position) in clicked.into_iter().flatten() {
                if let Some(stop) = stops.get_mut(session as usize) {
                    *stop = position.min(*stop);
                }
            }
            let outcome =
                threads::map(threads::spans_of(&mut *output, GRAIN), |(range, output)| {
                    let (first, mut own, stops) = (range.start, [0; BLOCK], &stops[..]);
                    for_each_placed_block(
                        &rows.without_labels(),
                        range,
                        WIDEST,
                        |block, positions| {
                            numbers.read(block.start, &mut own[..block.len])?;
                            for ((flag, &position), &session) in
                                output[block.start - first..].iter_mut().zip(&*positions).zip(&own)
                            {
                                *flag = u8::from(position <= u32::from(stops[session as usize]));
                            }
                            Ok(())
                        },
                    )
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
