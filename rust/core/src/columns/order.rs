//! Ordinals: unsigned integers that sort as the scores they stand for.

use bytemuck::Pod;
use fearless_simd::{prelude::*, u32x8, u32x16, u64x4, u64x8};

use super::{BLOCK, Column, Domain, Values, with_slice};
use crate::Result;
use crate::simd::{self, vectorized};

/// `u32` for float32 scores and `u64` for all others.
pub(crate) trait Ordinal:
    Pod + Ord + Send + Sync + std::fmt::Debug + Into<u64> + From<bool> + std::ops::AddAssign
{
    const MAX: Self;
    /// How many fill a cache line.
    const WINDOW: usize = 64 / size_of::<Self>();
    type Float;

    /// The ordinal of a float; the two zeros share one.
    fn of(score: Self::Float) -> Self;

    /// Reads up to a block of scores from `start` on, refusing the first that is not finite.
    fn read(column: &Column, start: usize, output: &mut [Self]) -> Result<()>;

    /// The top 32 bits of `(self - low) << shift`.
    fn position(self, low: Self, shift: u32) -> u32;

    /// The low bits of `wide`.
    fn narrow(wide: u64) -> Self;

    /// A bit for each of `window`, a cache line of ordinals, that is below `self`; and one for each
    /// that is not above it.
    fn compare<S: Simd>(self, simd: S, window: &[Self]) -> (u64, u64);

    /// How many of half a cache line of ordinals are below `self`.
    fn count_below<S: Simd>(self, simd: S, half_window: &[Self]) -> usize;
}

macro_rules! shared_by_both_widths {
    ($unsigned:ty, $signed:ty, $float:ty, $vector:ident, $half_vector:ident) => {
        const MAX: Self = <$unsigned>::MAX;
        type Float = $float;

        #[inline(always)]
        fn of(score: $float) -> Self {
            // Adding zero turns -0.0 into 0.0. Negative floats sort backwards, so all their bits
            // flip.
            let bits = (score + 0.0).to_bits();
            let flip = ((bits as $signed) >> (Self::BITS - 1)) as Self;
            bits ^ (flip | 1 << (Self::BITS - 1))
        }

        #[inline(always)]
        fn position(self, low: Self, shift: u32) -> u32 {
            (self.wrapping_sub(low).wrapping_shl(shift) >> (Self::BITS - 32)) as u32
        }

        #[inline(always)]
        fn narrow(wide: u64) -> Self {
            wide as Self
        }

        #[inline(always)]
        fn compare<S: Simd>(self, simd: S, window: &[Self]) -> (u64, u64) {
            let window = $vector::from_slice(simd, window);
            (window.simd_lt(self).to_bitmask(), window.simd_le(self).to_bitmask())
        }

        #[inline(always)]
        fn count_below<S: Simd>(self, simd: S, half_window: &[Self]) -> usize {
            $half_vector::from_slice(simd, half_window).simd_lt(self).to_bitmask().count_ones()
                as usize
        }
    };
}

impl Ordinal for u32 {
    shared_by_both_widths!(u32, i32, f32, u32x16, u32x8);

    fn read(column: &Column, start: usize, output: &mut [Self]) -> Result<()> {
        let mut finite = true;
        column.fill(start, output, |chunk, rows, output| {
            let Values::F32(scores) = chunk else { unreachable!("32-bit ordinals are of float32") };
            finite &= convert(&scores[rows], output, Self::of, |score| score.abs() <= f32::MAX);
        });
        if finite { Ok(()) } else { find_fault(column, start, output.len()) }
    }
}

impl Ordinal for u64 {
    shared_by_both_widths!(u64, i64, f64, u64x8, u64x4);

    fn read(column: &Column, start: usize, output: &mut [Self]) -> Result<()> {
        let mut finite = true;
        column.fill(start, output, |chunk, rows, output| match chunk {
            Values::U64(scores) => output.copy_from_slice(&scores[rows]),
            Values::I64(scores) => simd::map(&scores[rows], output, |score| score as u64 ^ 1 << 63),
            Values::F64(scores) => {
                finite &= convert(&scores[rows], output, Self::of, |score| score.abs() <= f64::MAX)
            }
            Values::F32(scores) => {
                finite &=
                    convert(&scores[rows], output, |score| Self::of(score.into()), f32::is_finite)
            }
            _ => with_slice!(chunk, rows, scores => {
                simd::map(scores, output, |score| Self::of(score as f64))
            }),
        });
        if finite { Ok(()) } else { find_fault(column, start, output.len()) }
    }
}

/// The double that `ordinal` stands for.
#[inline(always)]
pub(crate) fn score_of(ordinal: u64) -> f64 {
    f64::from_bits(if ordinal >> 63 == 1 { ordinal ^ 1 << 63 } else { !ordinal })
}

/// The ordinals of doubles.
pub(crate) fn ordinals_of(scores: &[f64], output: &mut [u64]) {
    simd::map(scores, output, u64::of);
}

/// Converts `scores`, and tells whether all are finite.
fn convert<T: Copy, O: Ordinal>(
    scores: &[T],
    output: &mut [O],
    ordinal: impl Fn(T) -> O,
    is_finite: impl Fn(T) -> bool,
) -> bool {
    vectorized!({
        let mut faults = O::zeroed();
        for (output, &score) in output.iter_mut().zip(scores) {
            *output = ordinal(score);
            faults += (!is_finite(score)).into();
        }
        faults == O::zeroed()
    })
}

#[cold]
fn find_fault(column: &Column, start: usize, len: usize) -> Result<()> {
    column.read(start, &mut [0.0; BLOCK][..len], Domain::Rank)
}
