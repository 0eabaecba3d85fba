//! Converting each numeric type in vectors, and checking it in its own width.

use std::ops::AddAssign;

use fearless_simd::{f32x16, mask32x16, prelude::*};

use super::BLOCK;
use crate::simd::{memory, vectorized};

/// Without AVX-512 no instruction converts a vector of 64-bit integers. Up to this magnitude they
/// are instead added into the mantissa of [`CARRIER`].
pub(super) const SMALL_INTEGERS: f64 = (1u64 << 50) as f64;
const CARRIER: f64 = (3u64 << 51) as f64;

pub(super) trait Number: Copy + PartialOrd {
    /// An integer as wide as the number, so that counting fills the same lanes.
    type Count: Copy + Default + PartialEq + From<bool> + AddAssign;

    const IS_NARROW: bool = size_of::<Self>() < size_of::<u32>();

    /// The nearest finite value.
    fn nearest(bound: f64) -> Self;

    /// The value; for a 64-bit integer, only up to [`SMALL_INTEGERS`].
    fn double(self) -> f64;

    /// Does the first rows of [`widen`], where the compiler's own loop would waste half of each
    /// vector. Returns how many, and whether all were within the bounds.
    #[inline(always)]
    fn widen_vectors<S: Simd>(_: S, _: &[Self], _: &mut [f64], _: (Self, Self)) -> (usize, bool) {
        (0, true)
    }
}

impl Number for f32 {
    type Count = u32;

    fn nearest(bound: f64) -> Self {
        (bound as Self).clamp(Self::MIN, Self::MAX)
    }

    #[inline(always)]
    fn double(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn widen_vectors<S: Simd>(
        simd: S,
        values: &[f32],
        output: &mut [f64],
        (low, high): (f32, f32),
    ) -> (usize, bool) {
        let (vectors, mut inside) = (values.as_chunks::<16>().0, mask32x16::splat(simd, true));
        for (vector, output) in vectors.iter().zip(output.as_chunks_mut::<16>().0) {
            memory::prefetch(vector, 2 * BLOCK);
            let vector = f32x16::load_array_ref(simd, vector);
            inside &= vector.simd_ge(low) & vector.simd_le(high);
            let (first, second) = vector.widen();
            first.store_slice(&mut output[..8]);
            second.store_slice(&mut output[8..]);
        }
        (vectors.len() * 16, inside.all_true())
    }
}

macro_rules! numbers {
    ($($type:ty, $count:ty, $double:expr;)*) => {$(
        #[allow(clippy::unnecessary_cast)]
        impl Number for $type {
            type Count = $count;

            fn nearest(bound: f64) -> Self {
                (bound as Self).clamp(Self::MIN, Self::MAX)
            }

            #[inline(always)]
            fn double(self) -> f64 {
                $double(self)
            }
        }
    )*};
}
numbers! {
    u8, u32, f64::from;
    i8, u32, f64::from;
    u16, u32, f64::from;
    i16, u32, f64::from;
    u32, u32, f64::from;
    i32, u32, f64::from;

    f64, u64, f64::from;
    u64, u64, carried;
    i64, u64, |value: i64| carried(value as u64);
}

#[inline(always)]
fn carried(word: u64) -> f64 {
    f64::from_bits(CARRIER.to_bits().wrapping_add(word)) - CARRIER
}

/// Converts up to a block of `values` to doubles, and tells whether all lie within the bounds (NaN
/// does not).
pub(super) fn widen<T: Number>(values: &[T], output: &mut [f64], bounds: (f64, f64)) -> bool {
    let bounds = (T::nearest(bounds.0), T::nearest(bounds.1));
    let mut copy;
    let values = if T::IS_NARROW {
        (0..BLOCK)
            .step_by(64 / size_of::<T>())
            .for_each(|i| memory::prefetch(values, 2 * BLOCK + i));
        copy = [bounds.0; BLOCK];
        copy[..values.len()].copy_from_slice(values);
        &copy[..values.len()]
    } else {
        values
    };
    vectorized!(simd => {
        let ((low, high), mut outside) = (bounds, T::Count::default());
        if T::IS_NARROW {
            // In a loop of its own, the check takes many more values at a time.
            output.iter_mut().zip(values).for_each(|(output, value)| *output = value.double());
            let (mut least, mut greatest) = (low, high);
            for &value in values {
                least = if value < least { value } else { least };
                greatest = if value > greatest { value } else { greatest };
            }
            return least == low && greatest == high;
        }
        let (done, inside) = T::widen_vectors(simd, values, output, bounds);
        for (output, &value) in output[done..].iter_mut().zip(&values[done..]) {
            *output = value.double();
            outside += (!((value >= low) & (value <= high))).into();
        }
        inside && outside == T::Count::default()
    })
}

/// Converts `values` to bytes of 0 and 1, and tells whether all were one of the two.
pub(super) fn narrow<T: Number>(values: &[T], flags: &mut [u8]) -> bool {
    vectorized!({
        let (zero, one, mut others) = (T::nearest(0.0), T::nearest(1.0), T::Count::default());
        for (flag, &value) in flags.iter_mut().zip(values) {
            *flag = u8::from(value == one);
            others += ((value != zero) & (value != one)).into();
        }
        others == T::Count::default()
    })
}
