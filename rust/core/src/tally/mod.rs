//! Sums for each segment and score cell, in memory proportional to the cells that hold rows.
//!
//! A tally merges by addition, so streaming and distributed fits are all this one structure. Fits
//! of overlapping score ranges do not merge: merge the tallies, then fit.

mod cells;
mod decay;
mod sums;

pub(crate) use cells::Cells;
pub(crate) use decay::Ages;
pub(crate) use sums::{SampleSums, Sampling, Summary, Sums};

use crate::Result;
use crate::columns::{BLOCK, Block, Factors, Rows};
use crate::keys::IdTable;
use crate::model::file::{Reader, Writer};
use crate::simd::math::{at_least, at_most};
use crate::simd::{self, memory, vectorized};
use crate::time::Step;

#[derive(Clone, Debug)]
pub(crate) struct Tally<S: Summary> {
    pub cells: Cells,
    /// The sums by segment, in the high half of the id, and cell.
    table: IdTable<S>,
    factors: Factors,
}

/// One cell of one segment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tallied<S> {
    pub segment: u32,
    pub cell: u32,
    pub summary: S,
}

impl<S: Summary> Tally<S> {
    pub fn new(cells: Cells, factors: Factors) -> Self {
        Self { cells, table: IdTable::default(), factors }
    }

    pub fn is_empty(&self) -> bool {
        self.table.len() == 0
    }

    /// The number of cells that hold rows.
    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn factors(&self) -> Factors {
        self.factors
    }

    /// Adds a range of rows that have this tally's factors, all to segment 0.
    pub fn add_rows(&mut self, rows: &Rows, range: std::ops::Range<usize>) -> Result<()> {
        rows.for_each_block(range, |block| {
            self.add(block, None);
            Ok(())
        })
    }

    /// Adds rows that have this tally's factors. Without `segments` all are in segment 0.
    pub fn add(&mut self, block: &Block, segments: Option<&[u32]>) {
        self.add_summaries(block, segments, S::of_row(block));
    }

    #[inline(always)]
    fn add_summaries(
        &mut self,
        block: &Block,
        segments: Option<&[u32]>,
        summary: impl Fn(usize) -> S,
    ) {
        let (cells, ids) = (self.cells, &mut [0; BLOCK][..block.len]);
        simd::map(block.scores(), ids, move |score| cells.of(score));
        vectorized!({
            for (id, &segment) in ids.iter_mut().zip(segments.unwrap_or_default()) {
                *id |= u64::from(segment) << 32;
            }
        });
        self.table.add_all(ids, summary);
    }

    #[inline(always)]
    fn add_to(&mut self, id: u64, summary: S) {
        if !summary.is_vacant() {
            *self.table.entry(id) += summary;
        }
    }

    /// Adds `other`, whose segments have the numbers here that `renumber` gives.
    pub fn merge(&mut self, other: &Self, renumber: impl Fn(u32) -> u32) {
        self.merge_aged(other, Step::default(), renumber);
    }

    /// [`Self::merge`] of a tally whose sums are as of another time.
    pub fn merge_aged(&mut self, other: &Self, step: Step, renumber: impl Fn(u32) -> u32) {
        if let Some(fade) = step.own {
            *self = self.faded(fade);
        }
        if other.is_empty() {
            return;
        }
        self.rescale(if self.is_empty() {
            other.factors
        } else {
            self.factors.common(other.factors)
        });
        let change = self.factors.over(other.factors);
        let cells = other.iter().map(|cell| Tallied {
            segment: renumber(cell.segment),
            summary: cell.summary.rescaled(change).decayed(step.other),
            ..cell
        });
        self.add_cells(other.len(), cells);
    }

    /// Brings the sums under other factors.
    pub fn rescale(&mut self, factors: Factors) {
        if factors != self.factors {
            let change = factors.over(self.factors);
            *self = self.mapped(|cell| Tallied { summary: cell.summary.rescaled(change), ..cell });
            self.factors = factors;
        }
    }

    /// The tally of what `change` makes of each cell. Those that it empties are dropped.
    fn mapped(&self, change: impl Fn(Tallied<S>) -> Tallied<S>) -> Self {
        let mut mapped = Self::new(self.cells, self.factors);
        mapped.add_cells(self.len(), self.iter().map(change));
        mapped
    }

    fn add_cells(&mut self, count: usize, cells: impl Iterator<Item = Tallied<S>>) {
        self.table.reserve(count);
        for cell in cells {
            self.add_to(u64::from(cell.segment) << 32 | u64::from(cell.cell), cell.summary);
        }
    }

    /// The cells that hold rows, in no useful order.
    pub fn iter(&self) -> impl Iterator<Item = Tallied<S>> {
        let tallied = |(id, summary): (u64, S)| Tallied {
            segment: (id >> 32) as u32,
            cell: id as u32,
            summary,
        };
        self.table.iter().map(tallied)
    }

    /// The cells that hold rows, by segment and then by score.
    pub fn sorted(&self) -> Vec<Tallied<S>> {
        let mut ids = memory::with_capacity(self.table.len());
        ids.extend(self.table.iter().map(|(id, _)| id));
        ids.sort_unstable();
        let mut sorted = memory::with_capacity(ids.len());
        sorted.extend(ids.iter().map(|&id| Tallied {
            segment: (id >> 32) as u32,
            cell: id as u32,
            summary: self.table.get(id),
        }));
        sorted
    }

    /// The weighted mean score of a cell, held inside it against rounding and overflow.
    pub fn mean_score(&self, tallied: &Tallied<S>) -> f64 {
        let (low, high) = self.cells.bounds(tallied.cell);
        at_most(at_least(tallied.summary.sums().mean_score(), low), high)
    }

    pub fn write(&self, name: &str, file: &mut Writer) {
        let sorted = self.sorted();
        let places: Vec<[u32; 2]> =
            sorted.iter().map(|tallied| [tallied.segment, tallied.cell]).collect();
        let summaries: Vec<S> = sorted.iter().map(|tallied| tallied.summary).collect();
        file.put::<u32, _>(&format!("{name}.cells"), &places);
        file.put::<f64, _>(&format!("{name}.sums"), &summaries);
        file.put::<f64, _>(&format!("{name}.factors"), &[self.factors]);
    }

    /// Reads a tally whose every cell and its sums must pass `is_valid`.
    pub fn read(
        name: &str,
        file: &Reader,
        cells: Cells,
        is_valid: impl Fn(&Tallied<S>) -> bool,
    ) -> Result<Self> {
        let places = file.get::<u32, [u32; 2]>(&format!("{name}.cells"))?;
        let summaries = file.get::<f64, S>(&format!("{name}.sums"))?;
        file.require(name, places.len() == summaries.len())?;
        let mut tally = Self::new(cells, file.get_factors(&format!("{name}.factors"))?);
        for ([segment, cell], summary) in places.into_iter().zip(summaries) {
            let Sums { weight, positives, .. } = *summary.sums();
            let is_finite = weight > 0.0 && weight.is_finite() && positives.is_finite();
            file.require(name, is_finite && is_valid(&Tallied { segment, cell, summary }))?;
            tally.add_to(u64::from(segment) << 32 | u64::from(cell), summary);
        }
        Ok(tally)
    }
}
