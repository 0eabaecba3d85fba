//! The stretch of time that some rows cover, and the silences in it.

use std::ops::{AddAssign, Range};

use bytemuck::Zeroable;

use crate::columns::{BLOCK, Domain, Rows, Times, blocks};
use crate::keys::{IdTable, Occupant};
use crate::simd::{self, NO_RANGE};
use crate::{Result, threads, tuned};

/// Rows that are worth a thread.
const GRAIN: usize = tuned(1 << 16, 24);

/// Rows with weight, among which there is no long silence.
#[derive(Clone, Copy, Debug, Zeroable)]
pub(super) struct Period {
    pub earliest: f64,
    pub newest: f64,
    pub rows: u64,
    /// The first of the rows and its time, for errors.
    pub first: (usize, f64),
}

impl Occupant for Period {
    type Alignment = u128;

    #[inline(always)]
    fn is_vacant(&self) -> bool {
        self.rows == 0
    }
}

impl AddAssign for Period {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        if self.is_vacant() {
            *self = other;
        } else if !other.is_vacant() {
            *self = Self {
                earliest: self.earliest.min(other.earliest),
                newest: self.newest.max(other.newest),
                rows: self.rows + other.rows,
                first: if other.first.0 < self.first.0 { other.first } else { self.first },
            };
        }
    }
}

/// Checks `times`, and cuts the rows with weight wherever none comes for longer than `silence`
/// seconds. The periods are in order of time.
///
/// Nothing is sorted but buckets: times that share one of width `silence` share a period.
pub(super) fn periods(rows: &Rows, times: &Times, silence: f64) -> Result<Vec<Period>> {
    let tasks = threads::spans(rows.len(), GRAIN.max(rows.len() / 64));
    let parts = threads::map(tasks, |range| bucket(rows, times, range, silence))?;
    let periods = parts.iter().flat_map(|part| part.iter().map(|(_, period)| period));
    Ok(joined(periods.collect(), silence))
}

/// `periods` in order of time, with those that lie within `silence` of each other joined.
pub(super) fn joined(mut periods: Vec<Period>, silence: f64) -> Vec<Period> {
    periods.sort_unstable_by(|a, b| a.earliest.total_cmp(&b.earliest));
    periods.dedup_by(|later, earlier| {
        let follows = later.earliest - earlier.newest <= silence;
        if follows {
            *earlier += *later;
        }
        follows
    });
    periods
}

fn bucket(
    rows: &Rows,
    times: &Times,
    range: Range<usize>,
    silence: f64,
) -> Result<IdTable<Period>> {
    let id = move |time: f64| (time / silence) as u64 + 1;
    let mut buckets = IdTable::<Period>::default();
    let (mut seconds, mut present, mut ids) = ([0.0; BLOCK], [1.0; BLOCK], [0; BLOCK]);
    for block in blocks(range) {
        let (start, len) = (block.start, block.len());
        let (seconds, present) = (&mut seconds[..len], &mut present[..len]);
        times.read(start, seconds)?;
        let count = read_presence(rows, start, present)?;
        let Some(first) = present.iter().position(|&flag| flag > 0.0) else { continue };
        let time = seconds[first];
        if count < len {
            simd::update(seconds, present, move |own, flag| if flag > 0.0 { own } else { time });
        }
        let (earliest, newest) = simd::cover(NO_RANGE, seconds);
        if newest - earliest <= silence {
            *buckets.entry(id(earliest)) +=
                Period { earliest, newest, rows: count as u64, first: (start + first, time) };
        } else {
            simd::map(seconds, &mut ids, id);
            buckets.add_all(&ids[..len], |i| Period {
                earliest: seconds[i],
                newest: seconds[i],
                rows: u64::from(present[i] > 0.0),
                first: (start + i, seconds[i]),
            });
        }
    }
    Ok(buckets)
}

/// Turns `present`, which starts as ones, into 1 for each row with weight and 0 for the others.
/// Returns how many have weight.
fn read_presence(rows: &Rows, start: usize, present: &mut [f64]) -> Result<usize> {
    if rows.weight.or(rows.impressions).or(rows.exposure).is_none() {
        return Ok(present.len());
    }
    present.fill(1.0);
    let values = &mut [0.0; BLOCK][..present.len()];
    let factors = [
        (rows.weight, Domain::Weight),
        (rows.impressions, Domain::Count),
        (rows.exposure, Domain::Exposure),
    ];
    for (column, domain) in factors {
        if let Some(column) = column {
            column.read(start, values, domain)?;
            simd::update(present, values, |flag, value| if value > 0.0 { flag } else { 0.0 });
        }
    }
    Ok(simd::sum(present) as usize)
}
