//! Intervals and tests for the rates of many sets of rows, most of which have few positives.
//!
//! A set's own residuals show how much its rate varies, but only if it has many positives in many
//! groups. So each set leans, as far as it lacks those, on what all the sets show together. The
//! result is a *unit*: the weight that counts as one independent row. The interval and the test are
//! then those of a binomial count in that unit, which hold down to no positives at all.

use std::ops::AddAssign;

use bytemuck::{Pod, Zeroable};

use super::{critical, two_sided};
use crate::columns::{BLOCK, Block, Scale};
use crate::metrics::Estimate;
use crate::tally::{SampleSums, Sampling, Sums};

/// With this many positives and groups, a set's own residuals count as much as the pool's.
const OWN_EVIDENCE: f64 = 20.0;
/// Keeps the pool from resting on rounding errors when every set is a single group.
const POOL_DAMPING: f64 = 1e-3;
const ROUNDING: f64 = 1e-12;
/// Where the rows cannot tell how groups differ, their rates are taken to vary by up to a half.
const MOST_UNSEEN_VARIANCE: f64 = 0.25;

/// Over independent groups with Y positives and P predicted ones: ΣY², ΣYP, ΣP² and ΣP³.
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(crate) struct Moments([f64; 4]);

impl Moments {
    #[inline(always)]
    pub fn of_group([positives, predicted]: [f64; 2]) -> Self {
        let square = predicted * predicted;
        Self([positives * positives, positives * predicted, square, square * predicted])
    }

    /// Of independent rows that share a score. The cubes tell only of a few dominant groups, and
    /// are left out.
    #[inline(always)]
    pub fn of_rows(rows: &SampleSums, score: f64) -> Self {
        let (positive, all) =
            (rows.positive_squares, rows.positive_squares + rows.negative_squares);
        Self([positive, positive * score, all * score * score, 0.0])
    }

    /// Gives those of any row of `block`, which predicts its score times its exposure.
    #[inline(always)]
    pub fn of_row(block: &Block) -> impl Fn(usize) -> Self + Copy {
        let (given, exposures, negative_factor) =
            (block.given_weights(), block.exposures(), block.negative_factor);
        move |i| {
            let ((score, label, weight), given, exposure) =
                (block.row(i), given[i % BLOCK], exposures[i % BLOCK]);
            let (positives, expected) = (weight * label, score * exposure);
            let all = exposure * positives + negative_factor * (weight - exposure * positives);
            Self(
                [positives, positives * expected, all * expected * score, 0.0]
                    .map(|sum| given * sum),
            )
        }
    }

    /// Of independent negatives of weight 1, whose scores have this sum of squares.
    pub fn of_negatives(squares: f64) -> Self {
        Self([0.0, 0.0, squares, 0.0])
    }

    /// The number of equal groups that would have these squares, and as many `predicted` in all.
    pub fn groups(&self, predicted: f64) -> f64 {
        predicted / self.0[2] * predicted
    }

    /// The share of the differences between groups that shows in their residuals. The rest goes
    /// into the fitted rate: all of it, if one group dominates.
    pub fn visible(&self, predicted: f64) -> f64 {
        // A group's share of the whole, on average by size and by size squared.
        let share = (1.0 / self.groups(predicted)).min(1.0);
        let dominant_share = (self.0[3] / self.0[2] / predicted).max(share);
        (1.0 - 2.0 * dominant_share + share).max(0.0)
    }

    /// Σ (a Y + b P)².
    pub fn squares(&self, a: f64, b: f64) -> f64 {
        let [yy, yp, pp, _] = self.0;
        (a * (a * yy + 2.0 * b * yp) + b * (b * pp)).max(0.0)
    }

    /// The moments if every weight were multiplied by `factor`.
    pub fn rescaled(self, factor: f64) -> Self {
        let [yy, yp, pp, ppp] = self.0.map(|moment| moment * factor * factor);
        Self([yy, yp, pp, ppp * factor])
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
    /// The variance of its positives if the unit were 1.
    variance: f64,
    /// How far Σ (Y − P / PCOC)² exceeds what the plain unit would give.
    surplus: f64,
    /// See [`Moments::visible`].
    visible: f64,
    /// The variance of `surplus` if its groups do not differ. Zero without groups.
    noise: f64,
}

impl Evidence {
    fn new(set: &SampleSums, moments: Moments, sampling: Sampling) -> Self {
        let pp = moments.0[2];
        let (Sums { positives, predicted, weight }, plain_unit) = (set.sums, sampling.unit(set));
        let (ratio, group_size) = (positives / predicted, pp / predicted);
        let variance = positives * (set.sums.negatives() / weight);
        let free_share = (1.0 - 1.0 / moments.groups(predicted)).max(0.0);
        let surplus = moments.squares(1.0, -ratio) - plain_unit * variance * free_share;
        // Scores of zero, or so near it that their squares vanish, say nothing about the groups.
        // Nor do partly exposed rows with more positives than weight, whose variance is unknown.
        let is_telling = pp.is_normal() && (ratio * ratio).is_finite() && !set.sums.is_overfull();
        let known = |value: f64| if is_telling { value } else { 0.0 };
        let (visible, has_groups) = (moments.visible(predicted), moments.0[3] > 0.0);
        let noise = 2.0 * (plain_unit * variance).powi(2) * (1.0 - free_share) * visible;
        Self {
            plain_unit,
            group_size: known(group_size),
            variance,
            surplus: known(surplus),
            visible: known(visible),
            noise: if has_groups { known(noise) } else { 0.0 },
        }
    }

    /// The number of equal groups that would show as much, less the one that the PCOC uses up.
    fn free_groups(&self) -> f64 {
        self.visible / (1.0 - self.visible).max(0.0)
    }
}

/// What the sets of one division of a log show together.
pub(crate) struct Precision {
    sampling: Sampling,
    /// How much a unit grows with the size of a set's typical group.
    growth: f64,
    /// A growth that the rows could well have hidden. Where one group fills each set, the estimate
    /// is often zero by chance, and `caution` has nothing to widen.
    hidden_growth: f64,
    /// The square of Student's critical value over the normal one, for the groups there are.
    caution: f64,
}

impl Precision {
    pub fn of(sets: impl Iterator<Item = (SampleSums, Moments)> + Clone) -> Self {
        let sets = sets.filter(|(set, _)| set.sums.weight > 0.0);
        let sampling = Sampling::of(&sets.clone().map(|(set, _)| set).collect::<Vec<_>>());
        let (mut surplus, mut sizes, mut free_groups) = (0.0, 0.0, 0.0);
        let (mut noise, mut visible_sizes, mut all) = (0.0, 0.0, Sums::default());
        for (set, moments) in sets {
            let own = Evidence::new(&set, moments, sampling);
            noise += own.noise;
            visible_sizes += own.group_size * own.variance * own.visible;
            all += set.sums;
            surplus += own.surplus;
            sizes +=
                own.group_size * (own.variance * own.visible + POOL_DAMPING * set.sums.positives);
            free_groups += own.free_groups();
        }
        let growth = if sizes > 0.0 { (surplus / sizes).max(0.0) } else { 0.0 };
        let caution = (critical(free_groups) / critical(f64::INFINITY)).powi(2);
        let most = MOST_UNSEEN_VARIANCE * all.positives / all.predicted;
        let hidden_growth =
            if noise > 0.0 { (noise.sqrt() / visible_sizes).min(most) } else { 0.0 };
        Self { sampling, growth, hidden_growth, caution }
    }

    /// The positives of a set that has weight, as a count.
    pub fn count(&self, set: &SampleSums, moments: Moments) -> Count {
        let own = Evidence::new(set, moments, self.sampling);
        let pooled = own.plain_unit + self.growth * own.group_size;
        let trust = 1.0 / (1.0 + OWN_EVIDENCE * (pooled / own.variance + 1.0 / own.free_groups()));
        let shown = (own.plain_unit + own.surplus / (own.variance * own.visible)).max(0.0);
        let unit = if trust > 0.0 { pooled + trust * (shown - pooled) } else { pooled };
        let excess = (unit - own.plain_unit).max(0.0);
        // Student's critical value already allows for doubts as large as the plain unit. A set that
        // is one whole group has that group's rate for its truth.
        let hidden = self.hidden_growth * own.group_size - own.plain_unit;
        let hidden = if own.visible > ROUNDING { hidden } else { 0.0 };
        let unit = unit - excess + (self.caution * excess).max(hidden);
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
        let own = Sums { weight: self.rows, positives: self.positives, predicted: 0.0 };
        let most = if own.is_overfull() { f64::INFINITY } else { self.rows };
        let wilson = |positives: f64| {
            let positives = positives.max(0.0).min(most);
            let sums = Sums { positives, ..own };
            let (positive_squares, negative_squares) = (positives, sums.negatives());
            Sampling::of([]).interval(&SampleSums { sums, positive_squares, negative_squares })
        };
        (wilson(self.positives - 0.5).0, wilson(self.positives + 0.5).1)
    }

    /// The chance of a count so far from the predicted one, either way, if the scores are true.
    ///
    /// A search of thousands of segments looks far out in the tails of small counts, where a normal
    /// curve is wrong by many powers of ten. This is the saddlepoint approximation to the binomial,
    /// with the correction for continuity, which holds there.
    pub fn p_value(&self) -> f64 {
        /// Below this the correction has lost its digits, and the count is as near as can be.
        const LEAST_ROOT: f64 = 1e-3;
        let gap = self.positives - self.predicted;
        if gap.abs() <= 0.5 {
            return 1.0;
        }
        let gap = gap - 0.5f64.copysign(gap);
        // Partly exposed rows can hold more positives than they weigh.
        let rows = self.rows.max(self.positives);
        let expected = [self.predicted, (rows - self.predicted).max(0.0)];
        let counts = [expected[0] + gap, expected[1] - gap];
        let log_ratios = [(gap / expected[0]).ln_1p(), (-gap / expected[1]).ln_1p()];
        let root = (2.0 * (counts[0] * log_ratios[0] + counts[1] * log_ratios[1])).max(0.0).sqrt();
        let tilt = (log_ratios[0] - log_ratios[1]).abs();
        let slope = 2.0 * (tilt / 2.0).sinh() * (counts[0] * (counts[1] / rows)).sqrt();
        let z = match root {
            ..LEAST_ROOT => 0.0,
            _ if slope.is_finite() => (root + (slope / root).ln() / root).max(0.0),
            _ => root,
        };
        two_sided(z, f64::INFINITY)
    }
}
