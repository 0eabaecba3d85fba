//! Sums for each segment and score cell, in memory proportional to the cells that hold rows.
//!
//! A tally merges by addition, so streaming and distributed fits are all this one structure. Fits
//! of overlapping score ranges do not merge: merge the tallies, then fit.

mod cells;
mod crowded;
mod decay;
mod packed;
mod places;
mod settled;
mod sheet;
mod sums;

pub(crate) use cells::Cells;
pub(crate) use crowded::Crowd;
pub(crate) use decay::Ages;
pub(crate) use packed::{PackedRange, pack};
pub(crate) use places::{SumsByPlace, WholeCounts};
pub(crate) use sheet::Sheet;
pub(crate) use sums::{SampleSums, Sampling, Summary, Sums, Z, poisson_interval};

use crate::Result;
use crate::columns::{BLOCK, Block, Factors, Rows};
use crate::keys::IdTable;
use crate::model::file::{Reader, Writer};
use crate::simd::math::{at_least, at_most};
use crate::simd::{self, vectorized};
use crate::time::Alignment;

#[derive(Clone, Debug)]
pub(crate) struct Tally<S: Summary> {
    pub cells: Cells,
    /// The sums by segment, in the high half of the id, and cell.
    table: IdTable<S>,
    /// Earlier sums, in order. A cell may be both here and in the table.
    settled: Vec<Tallied<S>>,
    factors: Factors,
}

/// One cell of one segment.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(crate) struct Tallied<S> {
    pub segment: u32,
    pub cell: u32,
    pub summary: S,
}

impl<S> Tallied<S> {
    fn of(id: u64, summary: S) -> Self {
        Self { segment: (id >> 32) as u32, cell: id as u32, summary }
    }

    #[inline(always)]
    fn id(&self) -> u64 {
        u64::from(self.segment) << 32 | u64::from(self.cell)
    }
}

/// The sum of some cells.
pub(crate) fn total<S: Summary>(cells: &[Tallied<S>]) -> S {
    let mut total = S::zeroed();
    cells.iter().for_each(|cell| total += cell.summary);
    total
}

/// Sorted cells, a segment at a time.
pub(crate) fn by_segment<S>(cells: &[Tallied<S>]) -> impl Iterator<Item = &[Tallied<S>]> + Clone {
    cells.chunk_by(|a, b| a.segment == b.segment)
}

impl<S: Summary> Tally<S> {
    pub fn new(cells: Cells, factors: Factors) -> Self {
        Self { cells, table: IdTable::default(), settled: Vec::new(), factors }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of cells that hold rows, of which some may be counted twice.
    pub fn len(&self) -> usize {
        self.table.len() + self.settled.len()
    }

    /// Makes room for `cells` to be added.
    pub fn reserve(&mut self, cells: usize) {
        self.table.reserve(cells.min(self.table_limit()));
    }

    pub fn total(&self) -> S {
        total(&self.in_order())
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

    /// [`Self::add`], with each row in the given cell, above 0, in place of that of its score.
    pub fn add_to_cells(&mut self, block: &Block, segments: &[u32], cells: &[u32]) {
        let ids = &mut [0; BLOCK][..block.len];
        vectorized!({
            for ((id, &segment), &cell) in ids.iter_mut().zip(segments).zip(cells) {
                *id = u64::from(segment) << 32 | u64::from(cell);
            }
        });
        self.table.add_all(ids, S::of_row(block));
    }

    /// Adds the sums of each segment, from 0 on, to one cell.
    pub fn add_to_cell(&mut self, cell: u32, segments: Vec<S>) {
        self.reserve(segments.len());
        (0..)
            .zip(segments)
            .for_each(|(segment, summary)| self.add_cell(Tallied { segment, cell, summary }));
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
    fn add_cell(&mut self, cell: Tallied<S>) {
        if !cell.summary.is_vacant() {
            *self.table.entry(cell.id()) += cell.summary;
            self.settle_if_large();
        }
    }

    /// Adds `other`, whose segments have the distinct numbers here that `renumber` gives.
    pub fn merge(&mut self, other: &Self, renumber: impl Fn(u32) -> u32) {
        self.merge_aged(other, Alignment::default(), renumber);
    }

    /// [`Self::merge`] of a tally whose sums are as of another time.
    pub fn merge_aged(
        &mut self,
        other: &Self,
        alignment: Alignment,
        renumber: impl Fn(u32) -> u32,
    ) {
        if let Some(fade) = alignment.own {
            self.fade(fade);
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
        let moved = |cell: Tallied<S>| {
            let summary = cell.summary.rescaled(change);
            let summary =
                if alignment.other == 1.0 { summary } else { summary.decayed(alignment.other) };
            Tallied { segment: renumber(cell.segment), summary, ..cell }
        };
        // Sorted cells that are not few beside these are best kept sorted.
        let in_order =
            if other.settled.len() >= self.settled.len() / 4 { other.settled.len() } else { 0 };
        let (in_order, others) = other.settled.split_at(in_order);
        self.insert_moved(in_order, moved);
        self.reserve(others.len() + other.table.len());
        let unsettled = other.table.iter().map(|(id, summary)| Tallied::of(id, summary));
        others.iter().copied().chain(unsettled).for_each(|cell| self.add_cell(moved(cell)));
    }

    /// Brings the sums under other factors.
    pub fn rescale(&mut self, factors: Factors) {
        if factors != self.factors {
            let change = factors.over(std::mem::replace(&mut self.factors, factors));
            self.change_cells(|cell| cell.summary = cell.summary.rescaled(change));
        }
    }

    /// Applies a `change` that keeps the cells in order, and drops those that it empties.
    fn change_cells(&mut self, change: impl Fn(&mut Tallied<S>)) {
        self.settle();
        self.settled.retain_mut(|cell| {
            change(cell);
            !cell.summary.is_vacant()
        });
        self.settled.shrink_to_fit();
    }

    /// A copy of [`Self::in_order`].
    pub fn sorted(&self) -> Vec<Tallied<S>> {
        self.in_order().into_owned()
    }

    /// The weighted mean score of a cell, held inside it against rounding and overflow.
    pub fn mean_score(&self, tallied: &Tallied<S>) -> f64 {
        let (low, high) = self.cells.bounds(tallied.cell);
        at_most(at_least(tallied.summary.sums().mean_score(), low), high)
    }

    /// The two parts are kept apart, so that a tally carries on from a file with the same bits.
    pub fn write(&self, name: &str, file: &mut Writer) {
        let unsettled = settled::sorted(&self.table);
        let cells = || self.settled.iter().chain(&unsettled);
        let places: Vec<[u32; 2]> =
            cells().map(|tallied| [tallied.segment, tallied.cell]).collect();
        let summaries: Vec<S> = cells().map(|tallied| tallied.summary).collect();
        file.put::<u32, _>(&format!("{name}.cells"), &places);
        file.put::<f64, _>(&format!("{name}.sums"), &summaries);
        file.put::<f64, _>(&format!("{name}.factors"), &[self.factors]);
        file.put::<u64, u64>(&format!("{name}.settled"), &[self.settled.len() as u64]);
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
        let settled = file.get::<u64, u64>(&format!("{name}.settled"))?;
        let [settled] = settled[..] else { return Err(file.invalid(name)) };
        file.require(name, places.len() == summaries.len())?;
        let mut tally = Self::new(cells, file.get_factors(&format!("{name}.factors"))?);
        for ([segment, cell], summary) in places.into_iter().zip(summaries) {
            let Sums { weight, positives, .. } = *summary.sums();
            let is_finite = weight > 0.0 && weight.is_finite() && positives.is_finite();
            let cell = Tallied { segment, cell, summary };
            file.require(name, is_finite && is_valid(&cell))?;
            if (tally.settled.len() as u64) < settled {
                tally.settled.push(cell);
            } else {
                file.require(name, tally.table.get(cell.id()).is_vacant())?;
                *tally.table.entry(cell.id()) += summary;
            }
        }
        file.require(name, tally.settled.is_sorted_by(|a, b| a.id() < b.id()))?;
        Ok(tally)
    }
}
