//! Models that are a formula with a few coefficients.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::rates::inside;
use crate::columns::{BLOCK, Domain};
use crate::simd;
use crate::simd::math::{at_least, at_most, exp, ln, logit};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Formula {
    /// logit rate = a × (score − b) + c, for any finite score.
    Line,
    /// logit rate = a × logit score + c.
    LogitLine,
    /// logit rate = a × ln score − b × ln(1 − score) + c.
    Beta,
    /// The rate's odds are a × the score's.
    OddsFactor,
}

#[derive(Clone, Copy, Debug, Zeroable, Pod)]
#[repr(C)]
pub(crate) struct Coefficients {
    pub a: f64,
    pub b: f64,
    pub c: f64,
    /// A formula that takes logarithms first holds the score between these two.
    pub low: f64,
    pub high: f64,
}

impl Coefficients {
    pub fn new(a: f64, b: f64, c: f64) -> Self {
        Self { a, b, c, low: 0.0, high: 1.0 }
    }

    #[inline(always)]
    fn held(self, score: f64) -> f64 {
        at_most(at_least(score, self.low), self.high)
    }
}

/// ln p and −ln(1 − p), which add up to [`logit`] and are finite like it.
#[inline(always)]
pub(crate) fn beta_features(p: f64) -> [f64; 2] {
    [ln(at_least(p, f64::MIN_POSITIVE)), -ln(at_least(1.0 - p, f64::EPSILON / 4.0))]
}

/// Evaluates `body` with `step` as the formula's function of a score and coefficients. That gives
/// the rate for [`Formula::OddsFactor`], and otherwise its logit.
macro_rules! with_step {
    ($formula:expr, $step:ident => $body:expr) => {
        with_step!(@ $formula, $step, $body,
            // In halves, so that no difference overflows.
            Line: |x, k| k.a * (0.5 * x - 0.5 * k.b) * 2.0 + k.c,
            LogitLine: |p, k| k.a * logit(k.held(p)) + k.c,
            Beta: |p, k| {
                let [rising, steepening] = beta_features(k.held(p));
                k.a * rising + k.b * steepening + k.c
            },
            // In this order, no rounding makes it fall.
            OddsFactor: |p, k| 1.0 / (1.0 + (1.0 - p) / (k.a * p)))
    };
    (@ $formula:expr, $step:ident, $body:expr,
        $($name:ident: |$x:ident, $k:ident| $value:expr),*
    ) => {
        match $formula {
            $(Formula::$name => {
                #[inline(always)]
                fn $step($x: f64, $k: Coefficients) -> f64 {
                    $value
                }
                $body
            })*
        }
    };
}

#[inline(always)]
fn rate_at_odds_against(odds: f64) -> f64 {
    inside(1.0 / (1.0 + odds))
}

impl Formula {
    pub fn domain(self) -> Domain {
        if self == Self::Line { Domain::Real } else { Domain::Probability }
    }

    /// Whether every score then has a rate.
    pub fn admits(self, coefficients: &Coefficients) -> bool {
        let Coefficients { a, b, c, low, high } = *coefficients;
        [a, b, c].iter().all(|value| value.is_finite())
            && [0.0, low, high, 1.0].is_sorted()
            && (self != Self::OddsFactor || a > 0.0)
    }

    pub fn rate(self, score: f64, coefficients: Coefficients) -> f64 {
        let value = with_step!(self, step => step(score, coefficients));
        if self == Self::OddsFactor { value } else { rate_at_odds_against(exp(-value)) }
    }

    /// Turns up to a block of scores into rates, each by its row of `table` in `numbers`, or
    /// without those all by the first.
    pub fn apply(self, table: &[Coefficients], numbers: Option<&[u32]>, values: &mut [f64]) {
        match (numbers, table[0]) {
            (None, only) => with_step!(self, step => simd::apply(
                values,
                #[inline(always)]
                move |score| step(score, only)
            )),
            (Some(numbers), first) => {
                let mut rows = [first; BLOCK];
                rows.iter_mut().zip(numbers).for_each(|(row, &i)| *row = table[i as usize]);
                with_step!(self, step => simd::update(values, &rows, step));
            }
        }
        if self != Self::OddsFactor {
            // Each step is a loop of its own, since the processor overlaps only short ones.
            simd::apply(values, |logit| exp(-logit));
            simd::apply(values, rate_at_odds_against);
        }
    }
}
