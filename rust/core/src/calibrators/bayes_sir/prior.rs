//! The beta distribution of the segments' rates in one range of scores.

use std::ops::AddAssign;

use crate::columns::{BLOCK, blocks};
use crate::simd::math::{at_least, at_most};
use crate::simd::{self, vectorized};
use crate::tally::Sums;
use crate::{Result, threads};

/// Rounds of weighing the segments afresh. Each gives a consistent estimate, and the first few
/// gain nearly all the precision there is.
const ROUNDS: usize = 10;
/// The least and the greatest variance of a logit.
const VARIANCES: (f64, f64) = (1e-9, 4.0);

/// One segment's rows in one range, counted as evidence.
#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    pub rows: f64,
    positives: f64,
    /// The positives that the curve of all rows expects.
    expected: f64,
}

impl AddAssign for Group {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.positives += other.positives;
        self.expected += other.expected;
    }
}

impl Group {
    /// Rows that are expected to have `rate`, of which a weight of `unit` counts as one.
    #[inline(always)]
    pub fn of(sums: &Sums, rate: f64, unit: f64) -> Self {
        let rows = sums.weight / unit;
        Self { rows, positives: sums.positives / unit, expected: rows * rate }
    }

    pub fn sum(groups: &[Self]) -> Self {
        let mut sum = Self::default();
        groups.iter().for_each(|&group| sum += group);
        sum
    }

    #[inline(always)]
    fn negatives(self) -> f64 {
        at_least(self.rows - self.positives, 0.0)
    }

    #[inline(always)]
    fn expected_rate(self) -> f64 {
        at_most(at_least(self.expected / self.rows, 1e-100), 1.0 - f64::EPSILON)
    }
}

/// The groups of one range that have rows, as columns.
#[derive(Default)]
struct Sample {
    rows: Vec<f64>,
    positives: Vec<f64>,
    expected_rates: Vec<f64>,
}

impl Sample {
    fn new(groups: impl Iterator<Item = Group>) -> Self {
        let mut sample = Self::default();
        for group in groups.filter(|group| group.rows > 0.0) {
            sample.rows.push(group.rows);
            sample.positives.push(group.positives);
            sample.expected_rates.push(group.expected_rate());
        }
        sample
    }

    /// The sums of what `terms` makes of each group's rows, positives and expected rate.
    fn sum<const N: usize>(&self, terms: impl Fn(f64, f64, f64) -> [f64; N] + Copy) -> [f64; N] {
        let (mut sums, mut columns) = ([0.0; N], [[0.0; BLOCK]; N]);
        for block in blocks(0..self.rows.len()) {
            let [rows, positives, rates] =
                [&self.rows, &self.positives, &self.expected_rates].map(|all| &all[block.clone()]);
            vectorized!({
                let (terms, columns) = (terms, &mut columns);
                for (i, ((&rows, &positives), &rate)) in
                    (0..BLOCK).zip(rows.iter().zip(positives).zip(rates))
                {
                    let terms = terms(rows, positives, rate);
                    (0..N).for_each(|term| columns[term][i] = terms[term]);
                }
            });
            for (sum, column) in sums.iter_mut().zip(&columns) {
                *sum += simd::sum(&column[..block.len()]);
            }
        }
        sums
    }
}

/// For a group that is expected to have the rate p, the prior's mean μ has `odds_ratio` times the
/// odds of p, and α + β = 1 / (`variance` × μ(1 − μ)).
#[derive(Clone, Copy)]
pub(super) struct Prior {
    odds_ratio: f64,
    /// About that of the rate's logit.
    variance: f64,
}

impl Prior {
    /// By moments, with each group weighed by its precision, so that those rich in data decide and
    /// no giant decides alone.
    pub fn fit(groups: impl Iterator<Item = Group>) -> Result<Self> {
        let sample = Sample::new(groups);
        let mut prior = Self { odds_ratio: 1.0, variance: 0.1 };
        for _ in 0..ROUNDS {
            threads::checkpoint()?;
            prior.odds_ratio *= prior.odds_step(&sample);
            prior.variance = prior.variance_of(&sample);
        }
        Ok(prior)
    }

    #[inline(always)]
    fn mean(self, expected_rate: f64) -> f64 {
        let odds = self.odds_ratio * expected_rate;
        at_most(odds / (odds + (1.0 - expected_rate)), 1.0 - f64::EPSILON)
    }

    /// The odds that were seen, over those that this prior expects.
    fn odds_step(self, sample: &Sample) -> f64 {
        let [positives, negatives, expected_positives, expected_negatives] = sample.sum(
            #[inline(always)]
            move |rows, positives, expected_rate| {
                let mean = self.mean(expected_rate);
                let weight = 1.0 / (1.0 + self.variance * rows * mean * (1.0 - mean));
                let (rows, positives) = (weight * rows, weight * positives);
                [positives, at_least(rows - positives, 0.0), rows * mean, rows * (1.0 - mean)]
            },
        );
        // Four imagined rows, half positive as expected, hold the ratio near 1 while data are few.
        let imagined = 4.0 * self.mean(0.5);
        (positives + 2.0) / (expected_positives + imagined)
            * ((expected_negatives + 4.0 - imagined) / (negatives + 2.0))
    }

    /// The spread that binomial noise does not explain. One row alone says nothing of it.
    fn variance_of(self, sample: &Sample) -> f64 {
        let [excess, per_variance] = sample.sum(
            #[inline(always)]
            move |rows, positives, expected_rate| {
                let mean = self.mean(expected_rate);
                let (spread, pairs) = (mean * (1.0 - mean), at_least(1.0 - 1.0 / rows, 0.0));
                let (information, residual) = (rows * spread, positives - rows * mean);
                let inflation = 1.0 + self.variance * information;
                let weight = pairs / (inflation * inflation);
                let noise = positives * (1.0 - 2.0 * mean) + rows * mean * mean;
                let gain = pairs * information * information / (1.0 + self.variance * spread);
                [weight * (residual * residual - noise), weight * gain]
            },
        );
        at_most(at_least(excess / per_variance, VARIANCES.0), VARIANCES.1)
    }

    /// α + β where the mean is `rate`: the rows that the prior is worth.
    pub fn rows(self, rate: f64) -> f64 {
        1.0 / (self.variance * at_least(rate * (1.0 - rate), 1e-30))
    }

    /// α and β for a group.
    fn shapes(self, group: Group) -> (f64, f64) {
        let mean = self.mean(group.expected_rate());
        (1.0 / (self.variance * (1.0 - mean)), 1.0 / (self.variance * mean))
    }

    /// The logit of the posterior mean, (positives + α) / (rows + α + β), less that of the rate
    /// that was expected.
    pub fn shift(self, group: Group) -> f64 {
        let (alpha, beta) = self.shapes(group);
        (self.odds_ratio * (1.0 + group.positives / alpha) / (1.0 + group.negatives() / beta)).ln()
    }

    /// The log likelihood of a group under this prior, less that under the rate that was expected.
    pub fn evidence(self, group: Group) -> f64 {
        if group.rows == 0.0 {
            return 0.0;
        }
        let (alpha, beta) = self.shapes(group);
        let (positives, negatives) = (group.positives, group.negatives());
        let of_mean = positives * self.odds_ratio.ln()
            - group.rows * ((self.odds_ratio - 1.0) * group.expected_rate()).ln_1p();
        of_mean + growth(alpha, positives) + growth(beta, negatives)
            - growth(alpha + beta, positives + negatives)
    }
}

/// ln Γ(a + k) − ln Γ(a) − k ln a, for a ≥ ¼, by Stirling's series. Subtracting the logarithms
/// themselves would leave no digits where a is huge, as it is for a rare event or a tight prior.
fn growth(a: f64, k: f64) -> f64 {
    if k == 0.0 {
        return 0.0;
    }
    let remainder = |x: f64| 1.0 / (12.0 * x + 0.4 / x);
    (a + k - 0.5) * (k / a).ln_1p() - k + remainder(a + k) - remainder(a)
}
