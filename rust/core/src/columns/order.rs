//! Ordinals: unsigned integers that sort as the scores they stand for.

use bytemuck::Pod;
use fearless_simd::{prelude::*, u32x16, u64x8};

use super::{BLOCK, Column, Domain, Values, with_slice};
use crate::Result;
use crate::simd::vectorized;

/// `u32` for float32 scores and `u64` for all others.
pub(crate) trait Ordinal: Pod + Ord + Send + Sync + std::fmt::Debug + Into<u64> {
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
}

macro_rules! shared_by_both_widths {
    ($unsigned:ty, $signed:ty, $float:ty, $vector:ident) => {
        const MAX: Self = <$unsigned>::MAX;
        type Float = $float;

        #[inline(always)]
        fn of(score: $float) -> Self {
            // Adding zero turns -0.0 into 0.0. Negative floats sort backwards, so all their bits flip.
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
    };
}

impl Ordinal for u32 {
    shared_by_both_widths!(u32, i32, f32, u32x16);

    fn read(column: &Column, start: usize, output: &mut [Self]) -> Result<()> {
        let mut finite = true;
        column.fill(start, output, |chunk, rows, output| {
            let Values::F32(scores) = chunk else { unreachable!("32-bit ordinals are of float32") };
            finite &=
                convert(&scores[rows], output, Self::of, (Self::of(f32::MIN), Self::of(f32::MAX)));
        });
        if finite { Ok(()) } else { find_fault(column, start, output.len()) }
    }
}

impl Ordinal for u64 {
    shared_by_both_widths!(u64, i64, f64, u64x8);

    fn read(column: &Column, start: usize, output: &mut [Self]) -> Result<()> {
        let mut finite = true;
        let (any, floats) = ((0, u64::MAX), (Self::of(f64::MIN), Self::of(f64::MAX)));
        column.fill(start, output, |chunk, rows, output| {
            finite &= match chunk {
                Values::U64(scores) => convert(&scores[rows], output, |score| score, any),
                Values::I64(scores) => {
                    convert(&scores[rows], output, |score| score as u64 ^ 1 << 63, any)
                }
                _ => with_slice!(chunk, rows, scores => {
                    convert(scores, output, |score| Self::of(score as f64), floats)
                }),
            };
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
    convert(scores, output, u64::of, (0, u64::MAX));
}

/// Converts `scores`, and tells whether all their ordinals lie within the bounds.
fn convert<T: Copy, O: Ordinal>(
    scores: &[T],
    output: &mut [O],
    ordinal: impl Fn(T) -> O,
    (low, high): (O, O),
) -> bool {
    vectorized!({
        let (mut least, mut greatest) = (low, high);
        for (output, &score) in output.iter_mut().zip(scores) {
            *output = ordinal(score);
            (least, greatest) = (least.min(*output), greatest.max(*output));
        }
        (least, greatest) == (low, high)
    })
}

#[cold]
fn find_fault(column: &Column, start: usize, len: usize) -> Result<()> {
    column.read(start, &mut [0.0; BLOCK][..len], Domain::Rank)
}
