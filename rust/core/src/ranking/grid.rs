//! A map from ordinals to cells that keeps their order and gives each cell about as many rows.
//!
//! The range of a sample is cut into equal bands, and each band into a number of equal cells that
//! follows its share of the sample. That is one table read for each row, whatever the distribution.

use std::convert::identity;

use crate::columns::{BLOCK, Ordinal, sample_rows, score_of};
use crate::simd::math::{at_least, at_most};
use crate::simd::{self, memory, vectorized};

/// A range that crosses zero spans a thousand powers of two on each side, however few the rows.
const MIN_BANDS: usize = 256;
const MAX_BANDS: usize = 1024;
/// A position has its band in the high bits, and its place within the band in this many low ones.
const PLACE_BITS: u32 = 32 - MAX_BANDS.ilog2();

/// Each band's cells, as the line `(base + position × cells) >> PLACE_BITS`.
#[derive(Clone, Debug, bytemuck::Zeroable)]
struct Bands {
    bases: [u64; MAX_BANDS],
    cells: [u32; MAX_BANDS],
}

impl Bands {
    #[inline(always)]
    fn cell(&self, position: u32) -> u32 {
        let band = (position >> PLACE_BITS) as usize;
        let place = u64::from(position) * u64::from(self.cells[band]);
        (self.bases[band].wrapping_add(place) >> PLACE_BITS) as u32
    }

    /// Turns positions into what `then` makes of their cells. Not inlined, so that the compiler
    /// sees that the two do not overlap.
    #[inline(never)]
    fn locate(&self, positions: &mut [u32], then: impl Fn(u32) -> u32) {
        let (steps, rest) = positions.as_chunks_mut::<4>();
        for step in steps {
            step.iter_mut().for_each(|position| *position = then(self.cell(*position)));
        }
        rest.iter_mut().for_each(|position| *position = then(self.cell(*position)));
    }
}

#[derive(Clone, Copy, Debug)]
struct Ruler<O> {
    low: O,
    high: O,
    /// Stretches `high - low` to the full width of an ordinal.
    stretch: u32,
    /// Narrows that to the bands in use.
    shrink: u32,
}

impl<O: Ordinal> Ruler<O> {
    #[inline(always)]
    fn position(self, ordinal: O) -> u32 {
        self.position_within(ordinal.max(self.low).min(self.high))
    }

    #[inline(always)]
    fn position_within(self, ordinal: O) -> u32 {
        ordinal.position(self.low, self.stretch) >> self.shrink
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Grid<O> {
    ruler: Ruler<O>,
    bands: Box<Bands>,
}

/// The range of `sample`, less any far outliers, which would squeeze the rest into one band.
fn main_range<O: Ordinal>(sample: &[O]) -> (O, O) {
    const PROBES: usize = 64;
    const TRIMMED: usize = 2;
    const FENCE_WIDTHS: u64 = 4;
    let widen = |(low, high): (O, O), &x: &O| (low.min(x), high.max(x));
    let (least, greatest) = vectorized!(sample.iter().fold((O::MAX, O::zeroed()), widen));
    if sample.len() < 4 * TRIMMED {
        return (least.min(greatest), greatest);
    }
    let probes = &mut [0u64; PROBES][..PROBES.min(sample.len())];
    probes
        .iter_mut()
        .zip(sample_rows(sample.len(), PROBES))
        .for_each(|(probe, i)| *probe = sample[i].into());
    probes.sort_unstable();
    let (low, high) = (probes[TRIMMED], probes[probes.len() - 1 - TRIMMED]);
    let reach = if low == high { u64::MAX } else { (high - low).saturating_mul(FENCE_WIDTHS) };
    let low = low.saturating_sub(reach).max(least.into());
    (O::narrow(low), O::narrow(high.saturating_add(reach).min(greatest.into())))
}

impl<O: Ordinal> Grid<O> {
    /// A grid of `cells` cells that share out `sorted` evenly.
    pub fn fit_sorted(sorted: &[O], cells: usize) -> Self {
        let len = sorted.len();
        let mut sample: Vec<O> =
            sample_rows(len, (len / 16).max(1024)).map(|row| sorted[row]).collect();
        // Listed twice, an outlier at an end would not be known for one.
        if sample.len() < len {
            sample.extend([sorted[0], sorted[len - 1]]);
        }
        Self::fit(&sample, cells)
    }

    /// A grid of `cells` cells for ordinals distributed like `sample`.
    pub fn fit(sample: &[O], cells: usize) -> Self {
        let (low, high) = main_range(sample);
        let unused_bits = 64 - 8 * size_of::<O>() as u32;
        let stretch = (high.into() - low.into()).leading_zeros() - unused_bits;
        let band_count = (sample.len() / 2).clamp(MIN_BANDS, MAX_BANDS).next_power_of_two();
        let ruler = Ruler { low, high, stretch, shrink: (MAX_BANDS / band_count).ilog2() };
        let mut bands: Box<Bands> = bytemuck::zeroed_box();
        for &ordinal in sample {
            bands.cells[(ruler.position(ordinal) >> PLACE_BITS) as usize] += 1;
        }
        let cells_per_row = cells.saturating_sub(1) as f64 / sample.len().max(1) as f64;
        let (mut rows, mut first) = (0, 0);
        for band in 0..band_count {
            rows += bands.cells[band];
            let cells = (f64::from(rows) * cells_per_row) as u32 - first;
            bands.bases[band] =
                u64::from(first).wrapping_sub(band as u64 * u64::from(cells)) << PLACE_BITS;
            bands.cells[band] = cells;
            first += cells;
        }
        Self { ruler, bands }
    }

    #[inline(always)]
    pub fn cell(&self, ordinal: O) -> usize {
        self.bands.cell(self.ruler.position(ordinal)) as usize
    }

    /// For each of `cell_count` cells, how many of `sorted` lie in the cells before it; then how
    /// many there are.
    pub fn starts(&self, sorted: &[O], cell_count: usize) -> Vec<u32> {
        let mut starts = memory::zeroed::<u32>(cell_count + 1);
        let (ends, mut cells) = (&mut starts[1..], [0; BLOCK]);
        for (block, first) in sorted.chunks(BLOCK).zip((1..).step_by(BLOCK)) {
            for (&cell, end) in self.cells(block, &mut cells).iter().zip(first..) {
                ends[cell as usize] = end;
            }
        }
        let mut start = 0;
        for slot in &mut starts {
            start = start.max(*slot);
            *slot = start;
        }
        starts
    }

    /// The cells of up to a block of ordinals.
    pub fn cells<'c>(&self, ordinals: &[O], cells: &'c mut [u32; BLOCK]) -> &'c [u32] {
        self.map_cells(ordinals, cells, identity)
    }

    /// What `f` makes of each of [`Self::cells`].
    pub fn map_cells<'c>(
        &self,
        ordinals: &[O],
        cells: &'c mut [u32; BLOCK],
        f: impl Fn(u32) -> u32,
    ) -> &'c [u32] {
        let (ruler, cells) = (self.ruler, &mut cells[..ordinals.len()]);
        simd::map(ordinals, cells, move |ordinal| ruler.position(ordinal));
        self.bands.locate(cells, f);
        cells
    }
}

impl Grid<u64> {
    /// The cells of up to a block of doubles.
    pub fn cells_of_scores<'c>(&self, scores: &[f64], cells: &'c mut [u32; BLOCK]) -> &'c [u32] {
        self.map_cells_of_scores(scores, cells, identity)
    }

    /// What `f` makes of each of [`Self::cells_of_scores`].
    pub fn map_cells_of_scores<'c>(
        &self,
        scores: &[f64],
        cells: &'c mut [u32; BLOCK],
        f: impl Fn(u32) -> u32,
    ) -> &'c [u32] {
        let (ruler, cells) = (self.ruler, &mut cells[..scores.len()]);
        let (low, high) = (score_of(ruler.low), score_of(ruler.high));
        // Doubles are cheaper to clamp than ordinals, and those above zero differ as their bits do.
        let clamp = move |score| at_most(at_least(score, low), high);
        if low >= 0.0 {
            let ruler = Ruler { low: low.to_bits(), ..ruler };
            simd::map(scores, cells, move |score| ruler.position_within(clamp(score).to_bits()));
        } else {
            simd::map(scores, cells, move |score| ruler.position_within(u64::of(clamp(score))));
        }
        self.bands.locate(cells, f);
        cells
    }
}
