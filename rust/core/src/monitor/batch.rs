//! Rows summed by segment and period, ready for a monitor.

use std::time::Duration;

use crate::columns::{BLOCK, Block, Domain, Exposed, Factors, Rows};
use crate::keys::{Keys, SegmentReader, Segments};
use crate::simd::math::round_small;
use crate::simd::{self, NO_RANGE};
use crate::tally::{Cells, SampleSums, SumsByPlace, Tally};
use crate::{Error, Result, threads, tuned};

/// Rows that are worth a thread, with a catalogue and a tally of its own.
const GRAIN: usize = tuned(1 << 15, 24);

/// Some rows, in any order of time. Every change is all or nothing.
#[derive(Clone, Debug)]
pub struct Batch {
    pub(super) period: Duration,
    /// `None` before any rows.
    pub(super) catalogue: Option<Segments>,
    /// A cell is the number of a period, from 1970.
    pub(super) tally: Tally<SampleSums>,
    pub(super) zoned: Option<bool>,
    pub(super) newest: f64,
    pub(super) rows: u64,
}

impl Batch {
    /// A batch without rows, for a monitor with these `settings`.
    pub fn new(settings: super::Settings) -> Result<Self> {
        settings.check()?;
        let tally = Tally::new(Cells { bits: 0 }, Factors::ONE);
        Ok(Self {
            period: settings.period,
            catalogue: None,
            tally,
            zoned: None,
            newest: 0.0,
            rows: 0,
        })
    }

    /// The batch of `rows`, which must have times.
    pub fn of_rows(settings: super::Settings, rows: &Rows, segments: &[Keys]) -> Result<Self> {
        let times = rows.times.ok_or_else(|| {
            Error::Invalid("a monitor needs time=, which says when each row happened".into())
        })?;
        let (blank, no_segments) =
            (Self::new(settings)?, Segments::for_columns(segments, rows.score)?);
        let length = settings.period.as_secs_f64();
        let period_of = move |time: f64| {
            let (nearest, number) = round_small(time / length);
            (number - u64::from(nearest > time / length)) as u32
        };
        rows.exposed(Exposed::InInstalments).run(Domain::Label, Domain::Probability, |rows| {
            let tally_range = |range: std::ops::Range<usize>| {
                let (mut catalogue, mut tally) =
                    (no_segments.clone(), Tally::new(blank.tally.cells, rows.factors()));
                let (mut reader, mut newest) = (SegmentReader::new(segments.iter()), NO_RANGE.1);
                let (mut numbers, mut seconds, mut periods) =
                    ([1; BLOCK], [0.0; BLOCK], [0; BLOCK]);
                let mut usual = UsualPeriod::new();
                let mut only_period = None;
                rows.for_each_block(range.clone(), |block| {
                    let seconds = &mut seconds[..block.len];
                    if times.column().is_some() || block.start == range.start {
                        times.read(block.start, seconds)?;
                        let (first, last) = simd::cover(NO_RANGE, seconds);
                        newest = last.max(newest);
                        only_period = Some(period_of(first)).filter(|&own| own == period_of(last));
                        simd::map(seconds, &mut periods, period_of);
                    }
                    if !segments.is_empty() {
                        reader.number(&mut catalogue, block.start, &mut numbers[..block.len])?;
                    }
                    if only_period.is_some_and(|period| usual.admits(period, &mut tally)) {
                        usual.add(block, &numbers, catalogue.tuples.len() + 1);
                    } else {
                        tally.add_to_cells(block, &numbers, &periods);
                    }
                    Ok(())
                })?;
                usual.flush(&mut tally);
                let (catalogue, zoned) = (Some(catalogue), Some(times.is_zoned()));
                Ok(Self { catalogue, tally, zoned, newest, rows: range.len() as u64, ..blank })
            };
            let mut all = blank.clone();
            let grain = GRAIN.max(rows.len() / 2).min(64 * GRAIN);
            threads::for_each_ordered(threads::spans(rows.len(), grain), tally_range, |part| {
                all.append(part)
            })?;
            Ok(all)
        })
    }

    /// How many rows it has been given.
    pub fn rows(&self) -> usize {
        self.rows as usize
    }

    /// Adds the rows of `other`.
    pub fn append(&mut self, other: Self) -> Result<()> {
        if self.period != other.period {
            return Err(Error::Invalid("only batches with the same period can be joined".into()));
        }
        let zoned = common_zone(self.zoned, other.zoned)?;
        match (&mut self.catalogue, other.catalogue) {
            (Some(own), Some(theirs)) => {
                let numbers = own.absorb(&theirs)?;
                self.tally.merge(&other.tally, |segment| numbers[segment as usize]);
            }
            (None, theirs) => (self.catalogue, self.tally) = (theirs, other.tally),
            (Some(_), None) => {}
        }
        (self.zoned, self.newest) = (zoned, self.newest.max(other.newest));
        self.rows = self.rows.saturating_add(other.rows);
        Ok(())
    }
}

/// The sums by segment of the period that most rows lie in, which need no hashing.
struct UsualPeriod {
    period: u32,
    sums: SumsByPlace<SampleSums>,
    /// Its rows, and the places that a flush goes through.
    rows: usize,
    places: usize,
}

impl UsualPeriod {
    fn new() -> Self {
        Self { period: 0, sums: SumsByPlace::new(usize::MAX), rows: 0, places: 0 }
    }

    /// Whether it takes rows of `period`. It moves on to that one if its rows repay the flush.
    fn admits(&mut self, period: u32, tally: &mut Tally<SampleSums>) -> bool {
        if period != self.period && self.rows >= self.places {
            self.flush(tally);
            (self.period, self.rows) = (period, 0);
        }
        period == self.period
    }

    /// Adds a block whose segments have `numbers` below `places`.
    fn add(&mut self, block: &Block, numbers: &[u32], places: usize) {
        self.sums.add(block, &numbers[..block.len], places, None);
        (self.rows, self.places) = (self.rows + block.len, places);
    }

    fn flush(&mut self, tally: &mut Tally<SampleSums>) {
        tally.add_to_cell(self.period, self.sums.take());
    }
}

pub(super) fn common_zone(own: Option<bool>, other: Option<bool>) -> Result<Option<bool>> {
    own.zip(other).map_or(Ok(()), |(own, other)| crate::time::require_same_zone(own, other))?;
    Ok(own.or(other))
}
