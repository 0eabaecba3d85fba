//! Bins of equal width.

use fearless_simd::{f64x8, prelude::*, u32x16, u64x8};

use super::{require_bins, sum_by_bin};
use crate::columns::{Rows, Term, Vectors};
use crate::simd::LANES;
use crate::{Result, tuned};

/// For each score, a word whose high half ends in its bin, of `count`. See [`BIN_MASK`].
#[inline(always)]
pub(super) fn locate<S: Simd>(scores: f64x8<S>, count: f64) -> u64x8<S> {
    /// Added to this, a number has its whole part in the high half of the bits, and its fraction in
    /// the low half.
    const FIXED_POINT: f64 = (BIN_MASK + 1) as f64;
    /// Adding this rounds a small number to an integer, which then sits in the low bits.
    const INTEGERS: f64 = (1u64 << 52) as f64;

    let places = scores.mul_add(count, FIXED_POINT).to_bits();
    if !places.bitcast::<u32x16<S>>().simd_eq(0).any_true() {
        return places;
    }
    // This near an edge the product may have rounded either way, so the edge itself decides. The
    // first bin holds its left edge, so zero counts as a little above it.
    let scores = scores.max(1e-9);
    let nearest = scores * count + INTEGERS;
    let is_below = scores.simd_le((nearest - INTEGERS) / count);
    (nearest.to_bits() + is_below.to_vector().cast_unsigned()) << 32
}

pub(super) const BIN_MASK: u32 = (1 << 20) - 1;
const VECTORS: usize = tuned(128, 2);

/// Adding into a bin waits until the bin is known, so a stretch is located first and added
/// afterwards.
struct Gaps<'t> {
    count: f64,
    places: [[u64; LANES]; VECTORS],
    gaps: [[f64; LANES]; VECTORS],
    /// A power of two in length, so that masking keeps an unchecked score inside it.
    table: &'t mut [[f64; LANES]],
}

impl Term for Gaps<'_> {
    const STRETCH: usize = VECTORS * LANES;

    #[inline(always)]
    fn add<S: Simd>(&mut self, sum: f64x8<S>, rows: Vectors<S>) -> f64x8<S> {
        let Vectors { position, score, label, weight, .. } = rows;
        locate(score, self.count).store_array(&mut self.places[position % VECTORS]);
        (weight * (label - score)).store_array(&mut self.gaps[position % VECTORS]);
        sum
    }

    #[inline(never)]
    fn flush(&mut self, vectors: usize) {
        let (mask, table) = (self.table.len() - 1, &mut *self.table);
        let table = &mut table[..=mask];
        for (places, gaps) in self.places[..vectors].iter().zip(&self.gaps) {
            for lane in 0..LANES {
                table[(places[lane] >> 32) as usize & mask][lane] += gaps[lane];
            }
        }
    }
}

/// Σ weight × (label − score) in each of `count` bins, and the total weight.
pub(crate) fn uniform_gaps(rows: &Rows, count: usize) -> Result<(Vec<f64>, f64)> {
    require_bins(count)?;
    sum_by_bin(rows, count, |range, table| {
        let (places, gaps) = ([[0; LANES]; VECTORS], [[0.0; LANES]; VECTORS]);
        Ok(rows.sweep(range, &mut Gaps { count: count as f64, places, gaps, table })?[0])
    })
}
