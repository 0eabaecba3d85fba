//! What a set of rows adds up to, and how much evidence that is.

use std::ops::AddAssign;

use bytemuck::{Pod, Zeroable};

use crate::columns::{BLOCK, Block, Factors};
use crate::keys::Occupant;

/// How many standard errors a 95% interval reaches.
pub(crate) const Z: f64 = 1.959_963_984_540_054;

/// Sums over rows that merge by addition.
pub(crate) trait Summary: Pod + AddAssign + Occupant + Send + Sync {
    /// Gives the summary of any row of `block`.
    fn of_row(block: &Block) -> impl Fn(usize) -> Self + Copy;

    /// The summary if labels and weights were multiplied by `change`.
    fn rescaled(self, change: Factors) -> Self;

    fn sums(&self) -> &Sums;

    /// The summary if each row counted as `factor` of a row. Unlike a change of weights, this takes
    /// evidence away: Σ weight² falls only as Σ weight does. One that holds anything but sums in
    /// doubles must override this before it is aged.
    #[inline(always)]
    fn decayed(mut self, factor: f64) -> Self {
        let sums: &mut [f64] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut self));
        sums.iter_mut().for_each(|sum| *sum *= factor);
        self
    }
}

/// What a point estimate needs.
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(crate) struct Sums {
    pub weight: f64,
    /// Σ weight × label.
    pub positives: f64,
    /// Σ weight × score.
    pub predicted: f64,
}

/// What an interval or shrinkage needs besides: Σ weight², for each class.
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(crate) struct SampleSums {
    pub sums: Sums,
    pub positive_squares: f64,
    pub negative_squares: f64,
}

impl Sums {
    pub fn negatives(&self) -> f64 {
        (self.weight - self.positives).max(0.0)
    }

    /// Negatives are known only as weight less positives, so a tiny share of them may be rounding.
    pub fn has_negatives(&self) -> bool {
        self.negatives() > 1e-12 * self.weight
    }

    pub fn observed(&self) -> f64 {
        self.positives / self.weight
    }

    /// Whether there are more positives than weight, as there may be in partly exposed rows.
    pub fn is_overfull(&self) -> bool {
        self.positives > (1.0 + 1e-9) * self.weight
    }

    /// [`Self::observed`] as a chance.
    pub fn rate(&self) -> f64 {
        self.observed().clamp(0.0, 1.0)
    }

    pub fn mean_score(&self) -> f64 {
        self.predicted / self.weight
    }

    /// Predicted over observed; NaN without positives.
    pub fn pcoc(&self) -> f64 {
        if self.positives > 0.0 { self.predicted / self.positives } else { f64::NAN }
    }
}

impl AddAssign for Sums {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.weight += other.weight;
        self.positives += other.positives;
        self.predicted += other.predicted;
    }
}

impl AddAssign for SampleSums {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.sums += other.sums;
        self.positive_squares += other.positive_squares;
        self.negative_squares += other.negative_squares;
    }
}

#[derive(Clone, Copy, Debug, Zeroable)]
#[repr(align(32))]
pub(crate) struct HalfLine;

impl Occupant for Sums {
    type Alignment = HalfLine;

    #[inline(always)]
    fn is_vacant(&self) -> bool {
        self.weight.to_bits() << 1 == 0
    }
}

impl Occupant for SampleSums {
    type Alignment = u128;

    #[inline(always)]
    fn is_vacant(&self) -> bool {
        self.sums.is_vacant()
    }
}

impl Summary for Sums {
    #[inline(always)]
    fn of_row(block: &Block) -> impl Fn(usize) -> Self + Copy {
        move |i| {
            let (score, label, weight) = block.row(i);
            Self { weight, positives: weight * label, predicted: weight * score }
        }
    }

    fn rescaled(self, Factors { label, weight }: Factors) -> Self {
        Self {
            weight: self.weight * weight,
            positives: self.positives * weight * label,
            predicted: self.predicted * weight,
        }
    }

    fn sums(&self) -> &Sums {
        self
    }
}

impl Summary for SampleSums {
    #[inline(always)]
    fn of_row(block: &Block) -> impl Fn(usize) -> Self + Copy {
        let (sums, given, negative_factor) =
            (Sums::of_row(block), block.given_weights(), block.negative_factor);
        let more = block.exposure_squares();
        move |i| {
            let (sums, given) = (sums(i), given[i % BLOCK]);
            Self {
                sums,
                positive_squares: given * sums.positives,
                negative_squares: given * negative_factor * (sums.weight - sums.positives)
                    + more[i % BLOCK],
            }
        }
    }

    fn rescaled(self, change: Factors) -> Self {
        Self {
            sums: self.sums.rescaled(change),
            positive_squares: self.positive_squares * change.weight * change.weight,
            negative_squares: self.negative_squares * change.weight * change.weight,
        }
    }

    fn sums(&self) -> &Sums {
        &self.sums
    }
}

impl SampleSums {
    /// The weight of a typical negative, if there is any.
    fn negative_unit(&self) -> Option<f64> {
        let unit = self.negative_squares / self.sums.negatives();
        (unit > 0.0 && unit.is_finite() && self.sums.has_negatives()).then_some(unit)
    }
}

/// How a log was sampled, as far as its weights show.
///
/// A rate estimated from weighted rows varies as one from `weight / unit` unweighted rows, where
/// the unit is (1 − rate) × a typical positive's weight + rate × a typical negative's. Keeping the
/// classes apart matters: dropping 95% of the negatives costs almost no precision at a low rate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sampling {
    /// A positive's weight over that of a negative in the same group.
    positive_to_negative: f64,
    /// The sums' variance, against what their squares of weights suggest.
    noise: f64,
}

impl Sampling {
    pub fn of<'g>(groups: impl IntoIterator<Item = &'g SampleSums>) -> Self {
        let (mut relative_squares, mut positives) = (0.0, 0.0);
        for group in groups {
            if let Some(negative_unit) = group.negative_unit() {
                relative_squares += group.positive_squares / negative_unit;
                positives += group.sums.positives;
            }
        }
        let ratio = relative_squares / positives;
        Self {
            positive_to_negative: if ratio > 0.0 && ratio.is_finite() { ratio } else { 1.0 },
            noise: 1.0,
        }
    }

    pub fn with_noise(self, noise: f64) -> Self {
        Self { noise, ..self }
    }

    /// The weight that counts as one row of evidence in `group`.
    pub fn unit(self, group: &SampleSums) -> f64 {
        let Sums { weight, positives, .. } = group.sums;
        let negative = group
            .negative_unit()
            .unwrap_or(group.positive_squares / positives / self.positive_to_negative);
        let (negative, squares) = (self.noise * negative, self.noise * group.positive_squares);
        // One imagined positive stands in where there are few real ones to go by.
        let imagined = negative * self.positive_to_negative;
        let positive = (squares + imagined * imagined) / (positives + imagined);
        let rate = group.sums.rate();
        let unit = (1.0 - rate) * positive + rate * negative;
        // The squares of weights that are tiny beside the rest vanish; those rows count as one.
        if unit > 0.0 && unit.is_finite() { unit } else { weight }
    }

    /// Wilson's 95% interval for the rate in `group`.
    pub fn interval(self, group: &SampleSums) -> (f64, f64) {
        let rate = group.sums.rate();
        let pull = Z * Z * self.unit(group) / group.sums.weight;
        // The roots of Wilson's quadratic, in forms that keep their digits at a tiny rate.
        let roots = |rate: f64| {
            let sum = rate + pull / 2.0 + (pull * rate * (1.0 - rate) + pull * pull / 4.0).sqrt();
            (rate * rate / sum, (sum / (1.0 + pull)).min(1.0))
        };
        if group.sums.is_overfull() {
            // Then the positives are a Poisson count, with no rows to bound them.
            let (low, high) =
                poisson_interval(group.sums.observed(), self.unit(group) / group.sums.weight);
            return (low.min(1.0), high);
        }
        let (low, high) = roots(rate);
        let high = if rate > 0.5 { 1.0 - roots(1.0 - rate).0 } else { high };
        (low.min(rate), high.max(rate))
    }
}

/// The 95% score interval for the mean of a `count`, each of whose events adds `unit`.
pub(crate) fn poisson_interval(count: f64, unit: f64) -> (f64, f64) {
    let pull = Z * Z * unit;
    let high = count + pull / 2.0 + (pull * count + pull * pull / 4.0).sqrt();
    (count * count / high, high)
}
