//! How far to shrink one part of a term's effects, averaged over the priors that the data allow.
//!
//! Every prior is a mixture of normals from one ladder of variances. They range from "no group has
//! this effect", through normal ones, to "a few groups are far off". Averaging over them, rather
//! than picking the likeliest, keeps a term silent until there is evidence for it.

use std::array::from_fn;
use std::sync::LazyLock;

use super::matrix::PARTS;
use crate::simd::math::{at_least, exp, ln, power_of_two};
use crate::simd::{LANES, vectorized};
use crate::{Result, threads, tuned};

const RUNGS: usize = 18;
/// Variances, in units of a family's typical one: none, and then each twice the one before.
const LADDER: [f64; RUNGS] = {
    let (mut ladder, mut rung) = ([0.0; RUNGS], 1);
    while rung < RUNGS {
        ladder[rung] = power_of_two(rung as i32 - 10);
        rung += 1;
    }
    ladder
};
/// The shapes that a prior may have. Each lists rungs, counted from its lowest, with their shares
/// of the groups: two normal ones half a rung apart, heavy tails, and rare outliers.
const SHAPES: [&[(usize, f64)]; 4] = [
    &[(0, 1.0)],
    &[(0, 0.5), (1, 0.5)],
    &[(0, 0.7), (2, 0.21), (5, 0.075), (8, 0.015)],
    &[(0, 0.95), (6, 0.03), (9, 0.02)],
];
const SHAPE_ODDS: [f64; 4] = [1.0, 1.0, 2.0, 0.5];
/// The standard deviation of the logarithm of a prior's spread, about the family's.
const SPREAD_DOUBT: f64 = 0.8;
/// Under any prior, the chance that some group is on the top rung. Plain evidence is never ignored.
const STRAY: f64 = 1e-3;
/// A prior that is this much less likely than the best is left out.
const NEGLIGIBLE: f64 = 1e-5;

/// Groups that are handled at once.
const TILE: usize = 8 * LANES;
/// Groups that are worth a thread.
const GRAIN: usize = tuned(1 << 9, 8);
/// Keeps the product of the likelihoods in one lane of a tile within a double's range.
const LEAST_LIKELIHOOD: f64 = 1e-36;
const LEAST_VARIANCE: f64 = 1e-12;

type Lanes = [f64; LANES];

/// What the data alone say of a group's effect x: its log likelihood is
/// `score·x − information·x² / 2`.
#[derive(Clone, Copy, Default)]
pub(super) struct Hint {
    pub score: f64,
    pub information: f64,
}

impl Hint {
    /// The posterior mean under a normal prior of this variance.
    pub fn effect(self, variance: f64) -> f64 {
        self.score * variance / (1.0 + self.information * variance)
    }
}

struct Prior {
    /// Rungs, with their shares of the groups.
    mixture: Vec<(usize, f64)>,
    /// Its chance, given that the groups differ at all.
    chance: f64,
}

/// The first says that no group has the effect.
static PRIORS: LazyLock<Vec<Prior>> = LazyLock::new(|| {
    let mut priors = vec![Prior { mixture: vec![(0, 1.0)], chance: 0.0 }];
    for (shape, odds) in SHAPES.into_iter().zip(SHAPE_ODDS) {
        for lowest in 1..RUNGS {
            let rung = |&(above, share): &(usize, f64)| ((lowest + above).min(RUNGS - 1), share);
            let mixture: Vec<_> = shape.iter().map(rung).collect();
            let variance: f64 = mixture.iter().map(|&(rung, share)| share * LADDER[rung]).sum();
            let distance = 0.5 * variance.ln() / SPREAD_DOUBT;
            priors.push(Prior { mixture, chance: odds * (-0.5 * distance * distance).exp() });
        }
    }
    let total: f64 = priors.iter().map(|prior| prior.chance).sum();
    priors.iter_mut().for_each(|prior| prior.chance /= total);
    priors
});

/// What is believed of a part before the data are seen.
#[derive(Clone, Copy)]
pub(super) struct Family {
    /// The chance that the groups differ in it at all.
    chance: f64,
    /// If they do, a typical standard deviation.
    spread: f64,
    /// See [`Self::of_counts`].
    skew: f64,
    caution: f64,
}

/// For each part that a term has, its family.
pub(super) type Families = [Option<Family>; PARTS];

/// For each group of a tile and each rung: its relative likelihood, and 1 less its shrinkage.
struct Tile {
    likelihoods: [[Lanes; TILE / LANES]; RUNGS],
    remainders: [[Lanes; TILE / LANES]; RUNGS],
    /// How many vectors of groups it holds.
    width: usize,
}

impl Tile {
    fn new() -> Self {
        let zeros = [[[0.0; LANES]; TILE / LANES]; RUNGS];
        Self { likelihoods: zeros, remainders: zeros, width: 0 }
    }

    #[inline(always)]
    fn fill(&mut self, family: Family, hints: &[Hint]) {
        self.width = hints.len().div_ceil(LANES);
        for (at, hints) in hints.chunks(LANES).enumerate() {
            let hints: [Hint; LANES] = from_fn(|i| hints.get(i).copied().unwrap_or_default());
            let (scores, information) = (hints.map(|h| h.score), hints.map(|h| h.information));
            let mut most = [0.0; LANES];
            for rung in 0..RUNGS {
                let variance = family.variance(rung);
                for i in 0..LANES {
                    let (log, remainder) = family.evidence(scores[i], information[i], variance);
                    (self.likelihoods[rung][at][i], self.remainders[rung][at][i]) =
                        (log, remainder);
                    most[i] = at_least(log, most[i]);
                }
            }
            for (likelihoods, remainders) in self.likelihoods.iter_mut().zip(&self.remainders) {
                for i in 0..LANES {
                    let likelihood = exp(likelihoods[at][i] - most[i]) * remainders[at][i].sqrt();
                    likelihoods[at][i] = at_least(likelihood, LEAST_LIKELIHOOD);
                }
            }
        }
    }

    /// The likelihoods of one vector of groups under a prior.
    #[inline(always)]
    fn mixed(&self, at: usize, prior: &Prior, stray: f64) -> Lanes {
        let mut sums = [0.0; LANES];
        add_scaled(&mut sums, stray, &self.likelihoods[RUNGS - 1][at]);
        for &(rung, share) in &prior.mixture {
            add_scaled(&mut sums, share, &self.likelihoods[rung][at]);
        }
        sums
    }
}

#[inline(always)]
fn add_scaled(sums: &mut Lanes, factor: f64, values: &Lanes) {
    for i in 0..LANES {
        sums[i] += factor * values[i];
    }
}

impl Family {
    pub const fn new(chance: f64, spread: f64) -> Self {
        Self { chance, spread, skew: 0.0, caution: 0.0 }
    }

    /// The family for groups with few positives, whose likelihoods are far from normal: one
    /// positive where a hundredth was expected is no sign that groups differ. For a level, `skew`
    /// is 1 − 2 × the rate, which centres each rung on the same mean rate. `caution` stands in for
    /// the terms of higher order, and weighs against wide rungs.
    pub fn of_counts(self, skew: f64, caution: f64) -> Self {
        Self { skew, caution, ..self }
    }

    /// The same, for a term that is less likely to matter, and smaller if it does.
    pub fn lessened(self, chance: f64, spread: f64) -> Self {
        Self { chance: self.chance * chance, spread: self.spread * spread, ..self }
    }

    #[inline(always)]
    fn variance(self, rung: usize) -> f64 {
        self.spread * self.spread * LADDER[rung]
    }

    /// A group's likelihood under a normal prior is e^first × √second, relative to no effect.
    #[inline(always)]
    fn evidence(self, score: f64, information: f64, variance: f64) -> (f64, f64) {
        let remainder = 1.0 / (1.0 + information * variance);
        let square = score * (score - self.skew) - self.caution * information * variance;
        (0.5 * square * variance * remainder, remainder)
    }

    /// Each prior, and its chance before the data are seen.
    fn priors(self) -> impl Iterator<Item = (&'static Prior, f64)> {
        let others = PRIORS[1..].iter().map(move |prior| (prior, self.chance * prior.chance));
        std::iter::once((&PRIORS[0], 1.0 - self.chance)).chain(others)
    }

    /// The priors that are likely once `hints` are seen, with their relative chances.
    fn likely_priors(self, hints: &[Hint], stray: f64) -> Result<Vec<(&'static Prior, f64)>> {
        let log_likelihoods = |tile: &mut Tile, hints: &[Hint]| {
            let mut logs = vec![[0.0; LANES]; PRIORS.len()];
            vectorized!(for hints in hints.chunks(TILE) {
                tile.fill(self, hints);
                for (logs, prior) in logs.iter_mut().zip(&*PRIORS) {
                    let mut products = [1.0; LANES];
                    for at in 0..tile.width {
                        let mixed = tile.mixed(at, prior, stray);
                        (0..LANES).for_each(
                            #[inline(always)]
                            |i| products[i] *= mixed[i],
                        );
                    }
                    (0..LANES).for_each(
                        #[inline(always)]
                        |i| logs[i] += ln(products[i]),
                    );
                }
            });
            Ok(logs.iter().map(|lanes| lanes.iter().sum()).collect::<Vec<f64>>())
        };
        let (parts, _) = threads::map_with(hints.chunks(GRAIN), |_| Tile::new(), log_likelihoods)?;
        let logs: Vec<f64> =
            (0..PRIORS.len()).map(|prior| parts.iter().map(|logs| logs[prior]).sum()).collect();
        let most = logs.iter().copied().fold(f64::MIN, f64::max);
        let mut priors: Vec<_> =
            self.priors().zip(logs).map(|((prior, p), log)| (prior, p * exp(log - most))).collect();
        let best = priors.iter().map(|&(_, chance)| chance).fold(0.0, f64::max);
        priors.retain(|&(_, chance)| chance >= NEGLIGIBLE * best);
        Ok(priors)
    }

    /// For each group, the variance of the normal prior that gives its effect's posterior mean.
    pub fn variances(self, hints: &[Hint]) -> Result<Vec<f64>> {
        if let [only] = *hints {
            return Ok(vec![self.variance_of_one(only)]);
        }
        let stray = STRAY / hints.len() as f64;
        let priors = self.likely_priors(hints, stray)?;
        let variances = |tile: &mut Tile, hints: &[Hint]| {
            let mut variances = Vec::with_capacity(hints.len() + LANES);
            vectorized!(for hints in hints.chunks(TILE) {
                tile.fill(self, hints);
                for at in 0..tile.width {
                    // Dividing by a group's own likelihood leaves what the others say of a prior.
                    let mut shares = [[0.0; LANES]; RUNGS];
                    for &(prior, chance) in &priors {
                        let mut chances = tile.mixed(at, prior, stray);
                        chances.iter_mut().for_each(
                            #[inline(always)]
                            |own| *own = chance / *own,
                        );
                        add_scaled(&mut shares[RUNGS - 1], stray, &chances);
                        for &(rung, share) in &prior.mixture {
                            add_scaled(&mut shares[rung], share, &chances);
                        }
                    }
                    let (mut moved, mut held) = ([0.0; LANES], [0.0; LANES]);
                    for (rung, weights) in shares.iter_mut().enumerate() {
                        for i in 0..LANES {
                            weights[i] *=
                                tile.likelihoods[rung][at][i] * tile.remainders[rung][at][i];
                        }
                        add_scaled(&mut moved, self.variance(rung), weights);
                        add_scaled(&mut held, 1.0, weights);
                    }
                    variances
                        .extend((0..LANES).map(|i| at_least(moved[i] / held[i], LEAST_VARIANCE)));
                }
            });
            variances.truncate(hints.len());
            Ok(variances)
        };
        Ok(threads::map_with(hints.chunks(GRAIN), |_| Tile::new(), variances)?.0.concat())
    }

    /// With no other group to learn from, the priors add up to one mixture.
    fn variance_of_one(self, Hint { score, information }: Hint) -> f64 {
        static SHARES: LazyLock<[f64; RUNGS]> = LazyLock::new(|| {
            let mut shares = [0.0; RUNGS];
            for Prior { mixture, chance } in &*PRIORS {
                mixture.iter().for_each(|&(rung, share)| shares[rung] += chance * share);
            }
            shares
        });
        let rungs: [_; RUNGS] =
            from_fn(|rung| self.evidence(score, information, self.variance(rung)));
        let most = rungs.iter().fold(0.0, |most, &(log, _)| at_least(log, most));
        let (mut moved, mut held) = (0.0, 0.0);
        for (rung, (log, remainder)) in rungs.into_iter().enumerate() {
            let share = if rung == 0 { 1.0 - self.chance } else { self.chance * SHARES[rung] };
            let weight = share * exp(log - most) * remainder.sqrt() * remainder;
            (moved, held) = (moved + weight * self.variance(rung), held + weight);
        }
        at_least(moved / held, LEAST_VARIANCE)
    }
}
