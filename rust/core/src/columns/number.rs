//! Converting each numeric type in vectors, and checking it in its own width.

use std::ops::AddAssign;

use crate::simd::vectorized;

/// Without AVX-512 no instruction converts a vector of 64-bit integers. Up to this magnitude they
/// are instead added into the mantissa of [`CARRIER`].
pub(super) const SMALL_INTEGERS: f64 = (1u64 << 50) as f64;
const CARRIER: f64 = (3u64 << 51) as f64;

pub(super) trait Number: Copy + PartialOrd {
    /// An integer as wide as the number, so that counting fills the same lanes.
    type Count: Copy + Default + PartialEq + From<bool> + AddAssign;

    /// The nearest finite value.
    fn nearest(bound: f64) -> Self;

    /// The value; for a 64-bit integer, only up to [`SMALL_INTEGERS`].
    fn double(self) -> f64;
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
    f32, u32, f64::from;
    f64, u64, f64::from;
    u64, u64, carried;
    i64, u64, |value: i64| carried(value as u64);
}

#[inline(always)]
fn carried(word: u64) -> f64 {
    f64::from_bits(CARRIER.to_bits().wrapping_add(word)) - CARRIER
}

/// Converts `values` to doubles, and tells whether all lie within the bounds (NaN does not).
pub(super) fn widen<T: Number>(values: &[T], output: &mut [f64], bounds: (f64, f64)) -> bool {
    let bounds = (T::nearest(bounds.0), T::nearest(bounds.1));
    vectorized!({
        let ((low, high), mut outside) = (bounds, T::Count::default());
        for (output, &value) in output.iter_mut().zip(values) {
            *output = value.double();
            outside += (!((value >= low) & (value <= high))).into();
        }
        outside == T::Count::default()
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
