//! Logarithm and exponential without branches or tables, so that loops over them vectorise.
//! Both are within a few units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

const MANTISSA_BITS: u32 = 52;
const MANTISSA_MASK: u64 = (1 << MANTISSA_BITS) - 1;
const EXPONENT_BIAS: u64 = 1023;
/// Doubles from here to twice this are the integers, which sit in the low bits of the mantissa.
const INTEGERS: f64 = (1u64 << MANTISSA_BITS) as f64;

/// Two to the power of `exponent`, which lies in `-1022..=1023`.
#[inline(always)]
pub(crate) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + EXPONENT_BIAS as i32) as u64) << MANTISSA_BITS)
}

/// The exponent of a finite `x`; -1023 for zero and subnormals.
pub(crate) fn exponent(x: f64) -> i32 {
    (x.abs().to_bits() >> MANTISSA_BITS) as i32 - EXPONENT_BIAS as i32
}

/// The greater of two numbers, and `floor` if `x` is NaN. One instruction, unlike `f64::max`.
#[inline(always)]
pub(crate) fn at_least(x: f64, floor: f64) -> f64 {
    if x > floor { x } else { floor }
}

/// The lesser of two numbers, and `ceiling` if `x` is NaN.
#[inline(always)]
pub(crate) fn at_most(x: f64, ceiling: f64) -> f64 {
    if x < ceiling { x } else { ceiling }
}

/// Adds 2⁵², which rounds a small `x ≥ 0` to an integer; returns it as a double and as an integer.
#[inline(always)]
pub(crate) fn round_small(x: f64) -> (f64, u64) {
    let shifted = x + INTEGERS;
    (shifted - INTEGERS, shifted.to_bits() & MANTISSA_MASK)
}

/// `x as f64`, by halves, since before AVX-512 no instruction converts a vector of 64-bit integers.
#[inline(always)]
pub(crate) fn to_double(x: i64) -> f64 {
    const HALF: f64 = (1u64 << 32) as f64;
    let exact = |bits: u64| f64::from_bits(INTEGERS.to_bits() | bits) - INTEGERS;
    let high = exact((x as u64 >> 32) ^ 1 << 31) - HALF / 2.0;
    high * HALF + exact(x as u64 & 0xFFFF_FFFF)
}

/// The integer nearest an `x` of magnitude under 2⁶², likewise.
#[inline(always)]
pub(crate) fn to_integer(x: f64) -> i64 {
    const HALF: f64 = (1u64 << 32) as f64;
    const CARRIER: f64 = 1.5 * INTEGERS;
    let integer = |carried: f64| carried.to_bits().wrapping_sub(CARRIER.to_bits()) as i64;
    let high = x * (1.0 / HALF) + CARRIER;
    (integer(high) << 32).wrapping_add(integer(x - (high - CARRIER) * HALF + CARRIER))
}

/// The polynomial with these pairs of coefficients, constant term first. By Estrin's scheme, terms
/// are joined in a tree, so that few steps wait for each other.
#[inline(always)]
fn polynomial<const PAIRS: usize>(x: f64, coefficients: [[f64; 2]; PAIRS]) -> f64 {
    const { assert!(PAIRS == 5 || PAIRS == 7) };
    let line = |pair: usize| coefficients[pair][0] + x * coefficients[pair][1];
    let square = x * x;
    let cubic = |pair: usize| line(pair) + square * line(pair + 1);
    let fourth = square * square;
    let high = if PAIRS == 5 { cubic(3) } else { cubic(3) + fourth * cubic(PAIRS - 2) };
    line(0) + square * (cubic(1) + fourth * high)
}

/// The natural logarithm of a positive, normal `x`.
///
/// With x = 2ᵏ·m and m in [√½, √2), ln x = k·ln 2 + 2·atanh((m − 1)/(m + 1)).
#[inline(always)]
pub(crate) fn ln(x: f64) -> f64 {
    const LOWEST: u64 = FRAC_1_SQRT_2.to_bits();
    const TWICE_ATANH: [[f64; 2]; 5] = {
        let mut series = [[0.0; 2]; 5];
        let mut term = 0;
        while term < 10 {
            series[term / 2][term % 2] = 2.0 / (2 * term + 1) as f64;
            term += 1;
        }
        series
    };
    let shifted = x.to_bits().wrapping_add(1f64.to_bits() - LOWEST);
    let biased = f64::from_bits((shifted >> MANTISSA_BITS) | INTEGERS.to_bits());
    let k = biased - (INTEGERS + EXPONENT_BIAS as f64);
    let m = f64::from_bits((shifted & MANTISSA_MASK) + LOWEST);
    let s = (m - 1.0) / (m + 1.0);
    k * LN_2 + s * polynomial(s * s, TWICE_ATANH)
}

/// eˣ, with `x` held to ±700.
///
/// With x = k·ln 2 + r, eˣ = 2ᵏ·eʳ, and eʳ is a short Taylor series.
#[inline(always)]
pub(crate) fn exp(x: f64) -> f64 {
    /// ln 2 in two parts; the first has so few bits that k times it is exact.
    const LN_2_HEAD: f64 = f64::from_bits(LN_2.to_bits() & !0xFFFF);
    const LN_2_TAIL: f64 = (LN_2 - LN_2_HEAD) + 2.319_046_813_846_299_6e-17;
    const TAYLOR: [[f64; 2]; 7] = {
        let mut series = [[1.0; 2]; 7];
        let (mut term, mut factorial) = (1, 1.0);
        while term < 14 {
            factorial *= term as f64;
            series[term / 2][term % 2] = 1.0 / factorial;
            term += 1;
        }
        series
    };
    let x = at_most(at_least(x, -700.0), 700.0);
    let (biased, biased_bits) = round_small(x * LOG2_E + EXPONENT_BIAS as f64);
    let k = biased - EXPONENT_BIAS as f64;
    let r = (x - k * LN_2_HEAD) - k * LN_2_TAIL;
    polynomial(r, TAYLOR) * f64::from_bits(biased_bits << MANTISSA_BITS)
}

/// p / (1 − p), kept positive and finite.
#[inline(always)]
pub(crate) fn odds(p: f64) -> f64 {
    at_least(p, f64::MIN_POSITIVE) / at_least(1.0 - p, f64::EPSILON / 4.0)
}

/// The logarithm of the odds: about −708 at 0 and 37 at 1.
#[inline(always)]
pub(crate) fn logit(p: f64) -> f64 {
    ln(odds(p))
}

/// 1 / (1 + e⁻ᶻ).
#[inline(always)]
pub(crate) fn sigmoid(z: f64) -> f64 {
    1.0 / (1.0 + exp(-z))
}
