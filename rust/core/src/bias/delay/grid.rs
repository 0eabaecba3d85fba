//! The points at which a delay curve is kept: sixteen to each doubling, read off a double's bits.
//!
//! Delays and ages are shares of the window. The first point is 2⁻²⁴ of it, and the last is its
//! end.

use crate::simd::math::{at_least, at_most, power_of_two};

const OCTAVES: i32 = 24;
const STEP_BITS: u32 = 48;
const STEP_MASK: u64 = (1 << STEP_BITS) - 1;
const FIRST: f64 = power_of_two(-OCTAVES);
/// The number of the last point.
pub(super) const LAST: usize = 16 * OCTAVES as usize;
pub(super) const POINTS: usize = LAST + 1;

#[inline(always)]
fn offset(share: f64) -> u64 {
    at_most(at_least(share, FIRST), 1.0).to_bits() - FIRST.to_bits()
}

/// The last point that `share` has reached, or the first.
#[inline(always)]
pub(super) fn reached(share: f64) -> usize {
    (offset(share) >> STEP_BITS) as usize
}

/// The first point that `share` has not passed.
#[inline(always)]
pub(super) fn covering(share: f64) -> usize {
    ((offset(share) + STEP_MASK) >> STEP_BITS) as usize
}

/// How far `share` is on its way from the point that it has reached to the next.
#[inline(always)]
pub(super) fn progress(share: f64) -> f64 {
    f64::from_bits(1f64.to_bits() | (offset(share) & STEP_MASK) << (52 - STEP_BITS)) - 1.0
}
