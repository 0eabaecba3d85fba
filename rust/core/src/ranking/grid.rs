//! A map from ordinals to cells that keeps their order and gives each cell about as many rows.
//!
//! The range of a sample is cut into equal bands, and each band into a number of equal cells that
//! follows its share of the sample. That is one table read for each row, whatever the distribution.

use crate::columns::{BLOCK, Ordinal, sample_rows};
use crate::simd::{self, vectorized};

const MAX_BANDS: usize = 1024;
/// A position has its band in the high bits, and its place within the band in this many low ones.
const PLACE_BITS: u32 = 32 - MAX_BANDS.ilog2();

/// A band's cells, as the line `(base + position × cells) >> PLACE_BITS`.
#[derive(Clone, Copy, Debug, Default)]
struct Band {
    base: u64,
    cells: u64,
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
        ordinal.max(self.low).min(self.high).position(self.low, self.stretch) >> self.shrink
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Grid<O> {
    ruler: Ruler<O>,
    bands: Vec<Band>,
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
        let ruler = Ruler { low, high, stretch, shrink: (MAX_BANDS / band_count).ilog2() };
        let mut bands = vec![Band::default(); band_count];
        for &ordinal in sample {
            bands[(ruler.position(ordinal) >> PLACE_BITS) as usize].cells += 1;
        }
        let cells_per_row = cells.saturating_sub(1) as f64 / sample.len().max(1) as f64;
        let (mut rows, mut first) = (0, 0);
        for (number, band) in (0u64..).zip(&mut bands) {
            rows += band.cells as u32;
            let cells = u64::from((f64::from(rows) * cells_per_row) as u32) - first;
            *band = Band { base: first.wrapping_sub(number * cells) << PLACE_BITS, cells };
            first += cells;
        }
        Self { ruler, bands }
    }

    #[inline(always)]
    fn cell_at(bands: &[Band], position: u32) -> usize {
        let Band { base, cells } = bands[(position >> PLACE_BITS) as usize];
        (base.wrapping_add(u64::from(position) * cells) >> PLACE_BITS) as usize
    }

    #[inline(always)]
    pub fn cell(&self, ordinal: O) -> usize {
        Self::cell_at(&self.bands, self.ruler.position(ordinal))
    }

    /// The cells of up to a block of values, each of which has the ordinal that `ordinal` gives.
    #[inline(always)]
    pub fn cells_of<'a, T: Copy, F: Fn(T) -> O + Copy>(
        &'a self,
        values: &[T],
        ordinal: F,
        positions: &'a mut [u32; BLOCK],
    ) -> impl ExactSizeIterator<Item = usize> + use<'a, O, T, F> {
        let (ruler, bands, positions) =
            (self.ruler, &self.bands[..], &mut positions[..values.len()]);
        simd::map(values, positions, move |value| ruler.position(ordinal(value)));
        positions.iter().map(move |&position| Self::cell_at(bands, position))
    }

    /// The cells of up to a block of ordinals.
    pub fn cells<'c>(&self, ordinals: &[O], cells: &'c mut [u32; BLOCK]) -> &'c [u32] {
        let mut positions = [0; BLOCK];
        let found = self.cells_of(ordinals, |ordinal| ordinal, &mut positions);
        cells.iter_mut().zip(found).for_each(|(slot, cell)| *slot = cell as u32);
        &cells[..ordinals.len()]
    }
}
