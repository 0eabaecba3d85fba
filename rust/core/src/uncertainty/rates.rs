//! Intervals and tests for the rates of many sets of rows, most of which have few positives.
//!
//! A set's own residuals show how much its rate varies, but only if it has many positives in many
//! groups. So each set leans, as far as it lacks those, on what all the sets show together. The
//! result is a *unit*: the weight that counts as one independent row. The interval and the test are
//! then those of a binomial count in that unit, which hold down to no positives at all.

use std::ops::AddAssign;

use bytemuck::{Pod, Zeroable};

use super::{critical, two_sided};
use crate::columns::Scale;
use crate::metrics::Estimate;
use crate::tally::{SampleSums, Sampling, Sums};

/// With this many positives and groups, a set's own residuals count as much as the pool's.
const OWN_EVIDENCE: f64 = 20.0;
/// Keeps the pool from resting on rounding errors when every set is a single group.
const POOL_DAMPING: f64 = 1e-3;

/// Over independent groups with Y positives and P predicted ones: ΣY², ΣYP and ΣP².
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(crate) struct Moments([f64; 3]);

impl Moments {
    #[inline(always)]
    pub fn of_group([positives, predicted]: [f64; 2]) -> Self {
        Self([positives * positives, positives * predicted, predicted * predicted])
    }

    /// Of independent rows that share a score.
    #[inline(always)]
    pub fn of_rows(rows: &SampleSums, score: f64) -> Self {
        let (positive, all) =
            (rows.positive_squares, rows.positive_squares + rows.negative_squares);
        Self([positive, positive * score, all * score * score])
    }

    /// The moments if every weight were multiplied by `factor`.
    pub fn rescaled(self, factor: f64) -> Self {
        Self(self.0.map(|moment| moment * factor * factor))
    }
}

impl AddAssign for Moments {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.0 = std::array::from_fn(|i| self.0[i] + other.0[i]);
    }
}

/// What one set's rows show.
struct Evidence {
    /// The unit that its weights alone imply.
    plain_unit: f64,
    /// The predicted positives of its typical group.
    group_size: f64,
    /// The number of equal groups that would be as informative, less the one that its rate uses up.
    free_groups: f64,
    /// Σ (Y − P / PCOC)².
    residual_squares: f64,
    /// What those would come to with a unit of 1.
    binomial_squares: f64,
    /// Its rarer class, in plain units.
    events: f64,
}

impl Evidence {
    fn new(set: &SampleSums, Moments([yy, yp, pp]): Moments, sampling: Sampling) -> Self {
        let (Sums { positives, predicted, .. }, plain_unit) = (set.sums, sampling.unit(set));
        let (ratio, group_size) = (positives / predicted, pp / predicted);
        let residual_squares = yy - ratio * (2.0 * yp - ratio * pp);
        let groups = predicted / group_size;
        // Scores of zero, or so near it that their squares vanish, say nothing about the groups.
        let is_known = groups.is_finite() && residual_squares.is_finite();
        let known = |value: f64| if is_known { value.max(0.0) } else { 0.0 };
        let variance = positives * (set.sums.negatives() / set.sums.weight);
        Self {
            plain_unit,
            group_size: known(group_size),
            free_groups: known(groups - 1.0),
            residual_squares: known(residual_squares),
            binomial_squares: known(variance * (1.0 - 1.0 / groups)),
            events: variance / plain_unit,
        }
    }
}

/// What the sets of one division of a log show together.
pub(crate) struct Precision {
    sampling: Sampling,
    /// How much a unit grows with the size of a set's typical group.
    growth: f64,
    /// The square of Student's critical value over the normal one, for the groups there are.
    caution: f64,
}

impl Precision {
    pub fn of(sets: impl Iterator<Item = (SampleSums, Moments)> + Clone) -> Self {
        let sets = sets.filter(|(set, _)| set.sums.weight > 0.0);
        let sampling = Sampling::of(&sets.clone().map(|(set, _)| set).collect::<Vec<_>>());
        let (mut surplus, mut sizes, mut free_groups) = (0.0, 0.0, 0.0);
        for (set, moments) in sets {
            let own = Evidence::new(&set, moments, sampling);
            surplus += own.residual_squares - own.plain_unit * own.binomial_squares;
            sizes += own.group_size * (own.binomial_squares + POOL_DAMPING * set.sums.positives);
            free_groups += own.free_groups;
        }
        let growth = if sizes > 0.0 { (surplus / sizes).max(0.0) } else { 0.0 };
        let caution = (critical(free_groups) / critical(f64::INFINITY)).powi(2);
        Self { sampling, growth, caution }
    }

    /// The positives of a set that has weight, as a count.
    pub fn count(&self, set: &SampleSums, moments: Moments) -> Count {
        let own = Evidence::new(set, moments, self.sampling);
        let pooled = own.plain_unit + self.growth * own.group_size;
        let events = own.events * own.plain_unit / pooled;
        let trust = 1.0 / (1.0 + OWN_EVIDENCE * (1.0 / events + 1.0 / own.free_groups));
        let unit = if trust > 0.0 && own.binomial_squares > 0.0 {
            pooled + trust * (own.residual_squares / own.binomial_squares - pooled)
        } else {
            pooled
        };
        let unit = unit + (self.caution - 1.0) * (unit - own.plain_unit).max(0.0);
        let Sums { weight, positives, predicted } = set.sums;
        Count { rows: weight / unit, positives: positives / unit, predicted: predicted / unit }
    }
}

/// A set of rows, as the independent rows of weight 1 that would tell as much.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Count {
    rows: f64,
    positives: f64,
    predicted: f64,
}

impl Count {
    /// The estimate of the set that was counted.
    pub fn estimate(&self, set: &SampleSums, scale: Scale) -> Estimate {
        Estimate { interval: self.interval(), ..Estimate::new(set, Sampling::of([]), scale) }
    }

    /// Wilson's 95% interval for the rate, with the correction for continuity. Without that, it
    /// misses one time in six where a fraction of a positive is expected.
    fn interval(&self) -> (f64, f64) {
        let wilson = |positives: f64| {
            let positives = positives.max(0.0).min(self.rows);
            let sums = Sums { weight: self.rows, positives, predicted: 0.0 };
            let (positive_squares, negative_squares) = (positives, sums.negatives());
            Sampling::of([]).interval(&SampleSums { sums, positive_squares, negative_squares })
        };
        (wilson(self.positives - 0.5).0, wilson(self.positives + 0.5).1)
    }

    /// The chance of a count so far from the predicted one, either way, if the scores are true.
    /// The root of the deviance is close to normal even far out in the tail of a small count, which
    /// is where a search of thousands of segments looks.
    pub fn p_value(&self) -> f64 {
        let gap = self.positives - self.predicted;
        if gap.abs() <= 0.5 {
            return 1.0;
        }
        let gap = gap - 0.5f64.copysign(gap);
        let term = |expected: f64, gap: f64| (expected + gap) * (gap / expected).ln_1p();
        let deviance =
            term(self.predicted, gap) + term((self.rows - self.predicted).max(0.0), -gap);
        two_sided((2.0 * deviance).max(0.0).sqrt(), f64::INFINITY)
    }
}
