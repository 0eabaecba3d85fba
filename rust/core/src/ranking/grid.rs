//! A map from ordinals to cells that keeps their order and gives each cell about as many rows.
//!
//! The range of a sample is cut into equal bands, and each band into a number of equal cells that
//! follows its share of the sample. That is one table read for each row, whatever the distribution.

use crate::columns::{BLOCK, Ordinal, sample_rows};
use crate::simd::vectorized;

const MAX_BANDS: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) struct Grid<O> {
    low: O,
    high: O,
    /// Stretches `high - low` to the full width of an ordinal.
    stretch: u32,
    band_bits: u32,
    /// For each band, its first cell in the high half and its number of cells in the low half.
    bands: Box<[u64; MAX_BANDS]>,
}

/// The range of `sample`, less any far outliers, which would squeeze the rest into one band.
fn main_range<O: Ordinal>(sample: &[O]) -> (O, O) {
    const PROBES: usize = 64;
    const TRIMMED: usize = 2;
    const FENCE_WIDTHS: u64 = 4;
    let widen = |(low, high): (O, O), &x: &O| (low.min(x), high.max(x));
    let (least, greatest) = vectorized!(sample.iter().fold((O::MAX, O::zeroed()), widen));
    if sample.len() < PROBES {
        return (least.min(greatest), greatest);
    }
    let mut probes = [0u64; PROBES];
    probes
        .iter_mut()
        .zip(sample_rows(sample.len(), PROBES))
        .for_each(|(probe, i)| *probe = sample[i].into());
    probes.sort_unstable();
    let (low, high) = (probes[TRIMMED], probes[PROBES - 1 - TRIMMED]);
    let reach = if low == high { u64::MAX } else { (high - low).saturating_mul(FENCE_WIDTHS) };
    let low = low.saturating_sub(reach).max(least.into());
    (O::narrow(low), O::narrow(high.saturating_add(reach).min(greatest.into())))
}

impl<O: Ordinal> Grid<O> {
    /// A grid of `cells` cells for ordinals distributed like `sample`.
    pub fn fit(sample: &[O], cells: usize) -> Self {
        let (low, high) = main_range(sample);
        let unused_bits = 64 - 8 * size_of::<O>() as u32;
        let stretch = (high.into() - low.into()).leading_zeros() - unused_bits;
        let band_count = (sample.len() / 2).clamp(2, MAX_BANDS).next_power_of_two();
        let bands = bytemuck::zeroed_box();
        let mut grid = Self { low, high, stretch, band_bits: band_count.ilog2(), bands };
        for &ordinal in sample {
            grid.bands[grid.band(grid.position(ordinal))] += 1;
        }
        let cells_per_row = cells.saturating_sub(1) as f64 / sample.len().max(1) as f64;
        let (mut rows, mut first) = (0, 0);
        for band in &mut grid.bands[..band_count] {
            rows += *band;
            let next = (rows as f64 * cells_per_row) as u64;
            *band = first << 32 | (next - first);
            first = next;
        }
        grid
    }

    /// Where `ordinal` lies in the range, as a fraction of 2³².
    #[inline(always)]
    fn position(&self, ordinal: O) -> u32 {
        ordinal.max(self.low).min(self.high).position(self.low, self.stretch)
    }

    #[inline(always)]
    fn band(&self, position: u32) -> usize {
        (position >> (32 - self.band_bits)) as usize % MAX_BANDS
    }

    #[inline(always)]
    fn cell_at(&self, position: u32) -> u32 {
        let band = self.bands[self.band(position)];
        let within = u64::from(position << self.band_bits) * (band & 0xFFFF_FFFF);
        ((band >> 32) + (within >> 32)) as u32
    }

    #[inline(always)]
    pub fn cell(&self, ordinal: O) -> u32 {
        self.cell_at(self.position(ordinal))
    }

    /// The cells of up to a block of ordinals.
    pub fn cells<'c>(&self, ordinals: &[O], cells: &'c mut [u32; BLOCK]) -> &'c [u32] {
        vectorized!(
            cells.iter_mut().zip(ordinals).for_each(|(cell, &ordinal)| *cell = self.cell(ordinal))
        );
        &cells[..ordinals.len()]
    }
}
