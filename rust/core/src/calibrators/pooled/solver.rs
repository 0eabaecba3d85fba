//! Logistic regression with normal priors on nested effects, whose variances are learned too.
//!
//! Each round takes a Newton step and then moves the variances by MacKay's fixed point. The step is
//! found a chain at a time. A chain's groups form a tree (all rows, a field's keys, a cross's
//! combinations), and a quadratic on a tree is solved exactly by one pass up and one down. Updating
//! one term at a time would crawl, since a key and its combinations can explain the same rows.

use super::Evidence;
use super::likelihood::{Observations, Quadratic};
use super::matrix::Matrix;
use crate::model::Effect;
use crate::tally::SampleSums;
use crate::{Result, threads};

/// The prior on the shared effect. It matters only when there are next to no positives.
const BASE_VARIANCE: Effect = Effect { offset: 25.0, slope: 1.0 };
/// Every term has two imagined groups of this variance, so that its own cannot collapse to zero.
const IMAGINED_VARIANCE: Effect = Effect { offset: 0.01, slope: 0.0025 };
const IMAGINED_GROUPS: f64 = 2.0;
const MAX_ROUNDS: usize = 100;
/// Longer steps can magnify rounding, up to [`TOLERANCE`]. So they are kept for fits with this many
/// segments, whose rounds are costly, that have not settled after this many rounds.
const MANY_SEGMENTS: usize = 1 << 15;
const PATIENT_ROUNDS: usize = 8;
const MAX_HALVINGS: usize = 40;
/// The furthest that a group's offset or slope may move in a round. A light group counts for too
/// little in the objective for its overshoot to show there.
const MAX_STRIDE: f64 = 1.0;
/// The fit stops when a round moves no segment's offset or slope by more than this.
const TOLERANCE: f64 = 1e-4;

/// One kind of effect: an offset and a slope for each group of segments.
pub(super) struct Term {
    group_of_segment: Vec<u32>,
    /// One segment of each group, to find the group that holds it in a coarser term.
    member: Vec<u32>,
    /// For each group, the inverse of its dispersion.
    reliability: Vec<f64>,
    pub effects: Vec<Effect>,
    variance: Effect,
    /// How many groups' worth of each effect the data, rather than the prior, determine. A chain
    /// takes the terms outside it as known, and so overstates this; the least over all chains is
    /// kept.
    determined: Effect,
    /// For the two variances.
    paces: [Pace; 2],
}

impl Term {
    pub fn new(group_of_segment: Vec<u32>, segments: &[SampleSums], evidence: Evidence) -> Self {
        let count = group_of_segment.iter().max().map_or(0, |&last| last as usize + 1);
        let (mut sums, mut member) = (vec![SampleSums::default(); count], vec![0; count]);
        for ((segment, &group), &segment_sums) in (0..).zip(&group_of_segment).zip(segments) {
            sums[group as usize] += segment_sums;
            member[group as usize] = segment;
        }
        Self {
            group_of_segment,
            member,
            reliability: sums.iter().map(|group| 1.0 / evidence.dispersion(group)).collect(),
            effects: vec![Effect::default(); count],
            variance: IMAGINED_VARIANCE,
            determined: Effect::default(),
            paces: [Pace::START; 2],
        }
    }

    pub fn without_slopes(self) -> Self {
        Self { variance: Effect { slope: 0.0, ..self.variance }, ..self }
    }

    /// The prior variance of a group, in the likelihood's units.
    #[inline(always)]
    fn prior(&self, group: usize) -> Matrix {
        Matrix::diagonal(self.variance * self.reliability[group])
    }

    fn penalty(&self) -> f64 {
        self.effects
            .iter()
            .zip(&self.reliability)
            .map(|(&effect, reliability)| penalty(effect, self.variance) / reliability)
            .sum()
    }

    fn update_variance(&mut self, hurry: bool) {
        let update = |part: fn(&Effect) -> f64, pace: &mut Pace| {
            let squares: f64 = self.effects.iter().map(|effect| part(effect).powi(2)).sum();
            let estimate = (squares + IMAGINED_GROUPS * part(&IMAGINED_VARIANCE))
                / (part(&self.determined).max(0.0) + IMAGINED_GROUPS);
            let variance = part(&self.variance);
            match (variance > 0.0, hurry) {
                (false, _) => 0.0,
                (true, false) => estimate,
                (true, true) => variance * pace.stretch((estimate / variance).ln()).exp(),
            }
        };
        let [offset, slope] = &mut self.paces;
        self.variance = Effect {
            offset: update(|effect| effect.offset, offset),
            slope: update(|effect| effect.slope, slope),
        };
    }
}

/// Where groups are sparse, the fixed point creeps: each step is nearly the last one again. This
/// lengthens steps that keep their direction, and shortens them again when they turn.
#[derive(Clone, Copy)]
struct Pace {
    last_step: f64,
    factor: f64,
}

impl Pace {
    const START: Self = Self { last_step: 0.0, factor: 1.0 };
    const MOST_FACTOR: f64 = 16.0;
    /// Lengthening takes no step past this, in the variance's logarithm.
    const MOST_STEP: f64 = 0.5;

    fn stretch(&mut self, step: f64) -> f64 {
        let persistence =
            if self.last_step == 0.0 { 0.0 } else { (step / self.last_step).min(0.5) };
        // If the last stretched step left this share of the way to go, it was too short by that
        // much.
        self.factor = (self.factor / (1.0 - persistence)).clamp(1.0, Self::MOST_FACTOR);
        self.last_step = step;
        let limit = step.abs().max(Self::MOST_STEP);
        (step * self.factor).clamp(-limit, limit)
    }
}

fn penalty(effect: Effect, variance: Effect) -> f64 {
    let slope = if variance.slope > 0.0 { effect.slope.powi(2) / variance.slope } else { 0.0 };
    0.5 * (effect.offset.powi(2) / variance.offset + slope)
}

/// The most that an offset or a slope differs between two lists of effects.
fn distance(after: &[Effect], before: &[Effect]) -> f64 {
    let steps = after.iter().zip(before).map(|(&after, &before)| after - before);
    steps.fold(0.0, |most, step| most.max(step.offset.abs()).max(step.slope.abs()))
}

/// A group during the pass down: how far its total moves, and how uncertain that total is.
#[derive(Clone, Copy, Default)]
struct Posterior {
    step: Effect,
    covariance: Matrix,
}

/// A group's likelihood as its parent sees it, once its own effect has adapted.
#[inline(always)]
fn marginal(own: Quadratic, effect: Effect, prior: Matrix) -> Quadratic {
    let shrinkage = (own.curvature * prior).shrinkage();
    Quadratic {
        gradient: shrinkage * (own.gradient + own.curvature * effect),
        curvature: shrinkage * own.curvature,
    }
}

/// Moves a group's `effect` to its best value given its parent. Also returns how much of that the
/// data determine: one less the share of the prior variance that remains.
#[inline(always)]
fn adapt(
    own: Quadratic,
    effect: &mut Effect,
    prior: Matrix,
    parent: Posterior,
) -> (Posterior, Effect) {
    let shrinkage = (own.curvature * prior).shrinkage();
    let (covariance, passed_up) = (prior * shrinkage, shrinkage * own.curvature);
    let best = covariance * (own.gradient + own.curvature * (*effect - parent.step));
    let step = parent.step + best - std::mem::replace(effect, best);
    let inherited = passed_up * parent.covariance * passed_up;
    let determined = |i: usize| (passed_up.0[i][i] - inherited.0[i][i]) * prior.0[i][i];
    let covariance = shrinkage.transposed() * parent.covariance * shrinkage + covariance;
    (Posterior { step, covariance }, Effect { offset: determined(0), slope: determined(1) })
}

struct Fit<'a> {
    terms: &'a mut [Term],
    /// Where the shared effect's prior is centred, and how far the effect is from there.
    start: Effect,
    base: Effect,
    /// For each segment.
    quadratics: Vec<Quadratic>,
    /// For each level of the current chain, by group.
    levels: [Vec<Quadratic>; 3],
    posteriors: [Vec<Posterior>; 2],
}

impl Fit<'_> {
    fn totals(&self) -> Vec<Effect> {
        let mut totals = vec![self.start + self.base; self.quadratics.len()];
        for term in &*self.terms {
            totals
                .iter_mut()
                .zip(&term.group_of_segment)
                .for_each(|(total, &group)| *total += term.effects[group as usize]);
        }
        totals
    }

    fn penalty(&self) -> f64 {
        penalty(self.base, BASE_VARIANCE) + self.terms.iter().map(Term::penalty).sum::<f64>()
    }

    /// The group, in the term before `level` of `chain`, that holds `group`.
    #[inline(always)]
    fn parent(terms: &[Term], chain: &[usize], level: usize, group: usize) -> usize {
        let member = terms[chain[level]].member[group] as usize;
        level
            .checked_sub(1)
            .map_or(0, |above| terms[chain[above]].group_of_segment[member] as usize)
    }

    /// Maximises the quadratics over the shared effect and the terms of `chain` together.
    fn solve_chain(&mut self, chain: &[usize]) {
        let Self { terms, quadratics, levels, posteriors: [parents, children], .. } = self;
        let finest = chain.last().copied();
        let group_of = |terms: &[Term], segment: usize| {
            finest.map_or(0, |term| terms[term].group_of_segment[segment] as usize)
        };

        let mut root = [Quadratic::default()];
        for (level, &term) in levels.iter_mut().zip(chain) {
            level.clear();
            level.resize(terms[term].effects.len(), Quadratic::default());
        }
        let leaves = levels[..chain.len()].last_mut().map_or(&mut root[..], |level| &mut level[..]);
        quadratics
            .iter()
            .enumerate()
            .for_each(|(segment, &quadratic)| leaves[group_of(terms, segment)] += quadratic);
        for level in (0..chain.len()).rev() {
            let (above, own) = levels.split_at_mut(level);
            let (above, term) = (
                above.last_mut().map_or(&mut root[..], |level| &mut level[..]),
                &terms[chain[level]],
            );
            for (group, (&own, &effect)) in own[0].iter().zip(&term.effects).enumerate() {
                above[Self::parent(terms, chain, level, group)] +=
                    marginal(own, effect, term.prior(group));
            }
        }

        parents.clear();
        parents.push(
            adapt(root[0], &mut self.base, Matrix::diagonal(BASE_VARIANCE), Posterior::default()).0,
        );
        for (level, &term) in chain.iter().enumerate() {
            children.clear();
            let mut total = Effect::default();
            for (group, &own) in levels[level].iter().enumerate() {
                let (parent, prior) =
                    (parents[Self::parent(terms, chain, level, group)], terms[term].prior(group));
                let (posterior, determined) =
                    adapt(own, &mut terms[term].effects[group], prior, parent);
                total += determined;
                children.push(posterior);
            }
            let least = &mut terms[term].determined;
            *least = Effect {
                offset: least.offset.min(total.offset),
                slope: least.slope.min(total.slope),
            };
            std::mem::swap(parents, children);
        }
        for (segment, quadratic) in quadratics.iter_mut().enumerate() {
            quadratic.gradient =
                quadratic.gradient - quadratic.curvature * parents[group_of(terms, segment)].step;
        }
    }

    /// Goes half way back to the given shared effect and terms' effects.
    fn retreat(&mut self, base: Effect, effects: &[Vec<Effect>]) {
        self.base = (self.base + base) * 0.5;
        for (term, before) in self.terms.iter_mut().zip(effects) {
            term.effects
                .iter_mut()
                .zip(before)
                .for_each(|(effect, &before)| *effect = (*effect + before) * 0.5);
        }
    }
}

/// Fits the effects of `terms`, and returns the shared effect, whose prior is centred on `start`.
pub(super) fn solve(
    observations: &Observations,
    terms: &mut [Term],
    chains: &[Vec<usize>],
    start: Effect,
) -> Result<Effect> {
    let quadratics = vec![Quadratic::default(); observations.segment_count()];
    let mut fit = Fit {
        terms,
        start,
        base: Effect::default(),
        quadratics,
        levels: Default::default(),
        posteriors: Default::default(),
    };
    let mut totals = fit.totals();
    let mut likelihood = observations.evaluate(&totals, &mut fit.quadratics)?;
    for round in 0..MAX_ROUNDS {
        let (base, effects) =
            (fit.base, fit.terms.iter().map(|term| term.effects.clone()).collect::<Vec<_>>());
        let objective = likelihood - fit.penalty();
        let unknown = Effect { offset: f64::INFINITY, slope: f64::INFINITY };
        fit.terms.iter_mut().for_each(|term| term.determined = unknown);
        for chain in chains.iter().map(Vec::as_slice).chain(chains.is_empty().then_some(&[][..])) {
            threads::checkpoint()?;
            fit.solve_chain(chain);
        }

        // Far from the optimum a Newton step overshoots, so it is halved until it gains.
        let (before, mut halvings) = (totals, 0);
        loop {
            totals = fit.totals();
            likelihood = observations.evaluate(&totals, &mut fit.quadratics)?;
            let gains = likelihood - fit.penalty() >= objective - 1e-10 * objective.abs();
            let mut strides = fit.terms.iter().zip(&effects);
            let is_short =
                strides.all(|(term, before)| distance(&term.effects, before) <= MAX_STRIDE);
            if gains && is_short {
                break;
            }
            if halvings == MAX_HALVINGS {
                // Rounding has swamped the step, which may not even be finite; the last fit stands.
                fit.terms.iter_mut().zip(effects).for_each(|(term, before)| term.effects = before);
                return Ok(start + base);
            }
            fit.retreat(base, &effects);
            halvings += 1;
        }
        let hurry = round >= PATIENT_ROUNDS && totals.len() >= MANY_SEGMENTS;
        fit.terms.iter_mut().for_each(|term| term.update_variance(hurry));

        if distance(&totals, &before) < TOLERANCE {
            break;
        }
    }
    Ok(start + fit.base)
}
