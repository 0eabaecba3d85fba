//! Keeping a rate fit to bid on: away from 0 and 1, and rising beyond a curve's knots.

use crate::simd::math::{at_least, at_most, power_of_two};

/// The rates that float32 can tell from 0 and 1. An ad predicted at 0 never wins again.
pub(super) const LEAST_RATE: f64 = f32::MIN_POSITIVE as f64;
pub(super) const GREATEST_RATE: f64 = 1.0 - power_of_two(-24);

/// `rate`, held between those.
#[inline(always)]
pub(super) fn inside(rate: f64) -> f64 {
    at_most(at_least(rate, LEAST_RATE), GREATEST_RATE)
}

/// The rate for `score`, where a rising curve with these `ends` has `value`. Beyond an end, the
/// score's odds are multiplied as that knot's are.
#[inline(always)]
pub(super) fn with_tails(score: f64, value: f64, ends: [[f64; 2]; 2]) -> f64 {
    let (is_below, is_above) = (score < ends[0][0], score > ends[1][0]);
    let (x, y) = if is_below { (ends[0][0], ends[0][1]) } else { (ends[1][0], ends[1][1]) };
    let by_odds = 1.0 / (1.0 + (1.0 - score) * (1.0 - y) * x / (score * (y * (1.0 - x))));
    // A knot at 0 or 1 has no odds, so a straight line leads from it to the other corner.
    let tail = if x == 0.0 { y + (1.0 - y) * score } else { by_odds };
    let tail = if x == 1.0 { y * score } else { tail };
    let value = if is_above { at_least(tail, value) } else { value };
    inside(if is_below { at_most(tail, value) } else { value })
}
