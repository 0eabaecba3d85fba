//! Vector instructions, chosen at run time.
//!
//! A kernel is written once, inside `vectorized!`, and compiled for every instruction set. Sums
//! have a fixed number of lanes, so the sets differ only where one lacks a fused multiply-add.

pub(crate) mod math;
pub(crate) mod memory;

use std::sync::LazyLock;

use fearless_simd::{Level, f64x8, i64x8, prelude::*};

/// Compiles `body` for each instruction set and runs the widest that the CPU has.
/// What it calls must be `#[inline(always)]` to share that instruction set.
///
/// The body captures by reference, and the compiler must assume that any store may change what was
/// captured, which stops it vectorising. So copy settings into locals first, or use [`map`].
macro_rules! vectorized {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
    ($body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), _simd => $body)
    };
}
pub(crate) use vectorized;

/// The widest instruction set of this CPU, unless `TRUERATE_SIMD` caps it.
#[inline]
pub(crate) fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let widest = Level::new();
        match std::env::var("TRUERATE_SIMD").as_deref() {
            Ok("baseline") => Level::baseline(),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Ok("avx2") => widest.as_avx2().map_or(widest, Level::Avx2),
            _ => widest,
        }
    });
    *LEVEL
}

/// Settles the instruction set now, so that no later `fork` can copy a half-made choice.
pub fn detect() {
    level();
}

/// Sets each of `output` to `f` of its value. `f` should be a `move` closure.
pub(crate) fn map<A: Copy, T>(values: &[A], output: &mut [T], f: impl Fn(A) -> T + Copy) {
    vectorized!({
        let f = f;
        for (output, &value) in output.iter_mut().zip(values) {
            *output = f(value);
        }
    });
}

/// [`map`] in place.
pub(crate) fn apply(values: &mut [f64], f: impl Fn(f64) -> f64 + Copy) {
    vectorized!({
        let f = f;
        for value in values.iter_mut() {
            *value = f(*value);
        }
    });
}

/// [`map`] in place, with a second input.
pub(crate) fn update<A: Copy>(values: &mut [f64], others: &[A], f: impl Fn(f64, A) -> f64 + Copy) {
    vectorized!({
        let f = f;
        for (value, &other) in values.iter_mut().zip(others) {
            *value = f(*value, other);
        }
    });
}

/// Whether `f` holds for any pair of `a` and `b`.
pub(crate) fn any(a: &[f64], b: &[f64], f: impl Fn(f64, f64) -> bool + Copy) -> bool {
    vectorized!({
        let (f, mut count) = (f, 0u64);
        for (&a, &b) in a.iter().zip(b) {
            count += u64::from(f(a, b));
        }
        count > 0
    })
}

pub(crate) const LANES: usize = 8;

/// The sum of `vector(a, b)` over two slices, with `scalar` for the last few rows.
#[inline(always)]
fn reduce<S: Simd>(
    simd: S,
    (a, b): (&[f64], &[f64]),
    vector: impl Fn(f64x8<S>, f64x8<S>) -> f64x8<S>,
    scalar: impl Fn(f64, f64) -> f64,
) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
    // Two running sums, swapped each step, so that an addition does not wait for the one before.
    let (mut even, mut odd) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
    for (a, b) in a.iter().zip(b) {
        let term = vector(f64x8::from_slice(simd, a), f64x8::from_slice(simd, b));
        (even, odd) = (odd, even + term);
    }
    let mut total = add_lanes(even + odd);
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        total += scalar(a, b);
    }
    total
}

#[inline(always)]
pub(crate) fn add_lanes<S: Simd>(lanes: f64x8<S>) -> f64 {
    let (low, high) = lanes.split();
    let (low, high) = (low + high).split();
    let pair = low + high;
    pair[0] + pair[1]
}

#[inline(always)]
pub(crate) fn sum_in<S: Simd>(simd: S, values: &[f64]) -> f64 {
    reduce(
        simd,
        (values, values),
        #[inline(always)]
        |a, _| a,
        |a, _| a,
    )
}

#[inline(always)]
pub(crate) fn dot_in<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    reduce(
        simd,
        (a, b),
        #[inline(always)]
        |a, b| a * b,
        |a, b| a * b,
    )
}

pub(crate) fn sum(values: &[f64]) -> f64 {
    vectorized!(simd => sum_in(simd, values))
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    vectorized!(simd => dot_in(simd, a, b))
}

/// Whether every value is 0 or 1.
pub(crate) fn all_binary(values: &[f64]) -> bool {
    vectorized!(values.iter().fold(0, |other, &x| other | (x * (1.0 - x)).to_bits() << 1) == 0)
}

/// Widens `range`, a least and a greatest value, to cover `values`, which hold no NaN.
pub(crate) fn cover(range: (f64, f64), values: &[f64]) -> (f64, f64) {
    vectorized!(simd => {
        let (vectors, rest) = values.as_chunks::<LANES>();
        let (mut low, mut high) = (f64x8::splat(simd, range.0), f64x8::splat(simd, range.1));
        for vector in vectors {
            let vector = f64x8::from_slice(simd, vector);
            (low, high) = (low.min(vector), high.max(vector));
        }
        let range = (low.reduce_min(), high.reduce_max());
        rest.iter().fold(range, |(low, high), &x| (low.min(x), high.max(x)))
    })
}

/// The range that [`cover`] starts from.
pub(crate) const NO_RANGE: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

/// Writes the positions of the values above zero to the front of `positions`, and returns those.
pub(crate) fn positive_positions<'p>(values: &[f64], positions: &'p mut [u16]) -> &'p [u16] {
    let found = vectorized!(simd => positions_where(
        values,
        positions,
        #[inline(always)] |vector| f64x8::from_slice(simd, vector).simd_gt(0.0).to_bitmask(),
        |value| value > 0.0,
    ));
    &positions[..found]
}

/// [`positive_positions`] for the values that differ from `skipped`.
pub(crate) fn positions_of_others<'p>(
    values: &[i64],
    skipped: i64,
    positions: &'p mut [u16],
) -> &'p [u16] {
    let found = vectorized!(simd => positions_where(
        values,
        positions,
        #[inline(always)] |vector| {
            memory::prefetch(vector, 1024);
            !i64x8::from_slice(simd, vector).simd_eq(skipped).to_bitmask() & 0xFF
        },
        |value| value != skipped,
    ));
    &positions[..found]
}

/// Returns how many it wrote. `vector` gives a bit for each value that is wanted.
#[inline(always)]
fn positions_where<T: Copy>(
    values: &[T],
    positions: &mut [u16],
    vector: impl Fn(&[T; LANES]) -> u64,
    scalar: impl Fn(T) -> bool,
) -> usize {
    let mut found = 0;
    for (word, values) in values.chunks(64).enumerate() {
        let (vectors, rest) = values.as_chunks::<LANES>();
        let mut bits = 0;
        for (i, values) in vectors.iter().enumerate() {
            bits |= vector(values) << (i * LANES);
        }
        for (i, &value) in rest.iter().enumerate() {
            bits |= u64::from(scalar(value)) << (vectors.len() * LANES + i);
        }
        for bit in set_bits(bits) {
            positions[found] = (word * 64) as u16 + bit as u16;
            found += 1;
        }
    }
    found
}

/// The positions of the ones in `word`, from the lowest up.
#[inline(always)]
pub(crate) fn set_bits(mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let lowest = (word != 0).then_some(word.trailing_zeros())?;
            word &= word - 1;
            Some(lowest)
        },
    )
}
