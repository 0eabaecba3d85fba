//! Logistic regression with priors on nested effects, where the priors are learned too.
//!
//! Each round takes a Newton step, a chain of terms at a time, and then learns the priors from what
//! that step showed.

use super::basis::Basis;
use super::chain::{self, Scratch};
use super::likelihood::{Floor, Observations, Quadratic};
use super::matrix::{PARTS, Vector};
use super::prior::Families;
use super::term::{Group, Term};
use crate::model::MIN_SLOPE;
use crate::{Result, threads};

/// A fit has settled when a round moves no part of any segment's effect by this much. What is then
/// left to move is in the groups whose noise is far greater.
pub(super) const SETTLED: f64 = 0.005;
/// Near enough for the next stage to start from.
pub(super) const ROUGH: f64 = 0.1;
const MAX_ROUNDS: usize = 200;
/// Priors that still move after this many rounds are circling a point that they cannot rest on.
/// Each later round shortens their steps by this factor, which draws them in to it.
const PATIENT_ROUNDS: usize = 20;
const COOLING: f64 = 0.85;
const MAX_HALVINGS: usize = 40;
/// The furthest that a part of a group's effect may move in a round. A light group counts for too
/// little in the objective for its overshoot to show there.
const MAX_STRIDE: f64 = 1.0;

pub(super) struct Solver {
    pub observations: Observations,
    pub basis: Basis,
    pub terms: Vec<Term>,
    /// Lists of terms in which each splits the groups of the one before. Together they hold every
    /// term.
    pub chains: Vec<Vec<usize>>,
    /// For each segment, its total effect.
    pub totals: Vec<Vector>,
    /// The effect that all segments share, less its prior's mean, `centre`.
    shared: Term,
    centre: Vector,
    floor: Floor,
    /// For each segment, the likelihood near its total.
    quadratics: Vec<Quadratic>,
    likelihood: f64,
    scratch: Scratch,
}

impl Solver {
    /// A solver with only the shared effect, whose prior has the mean `centre`.
    pub fn new(
        observations: Observations,
        basis: Basis,
        centre: Vector,
        variances: Vector,
        families: Families,
    ) -> Self {
        Self {
            quadratics: vec![Quadratic::default(); observations.segment_count()],
            observations,
            basis,
            terms: Vec::new(),
            chains: vec![Vec::new()],
            totals: Vec::new(),
            shared: Term::shared(families, variances),
            centre,
            floor: Floor::Ignored,
            likelihood: 0.0,
            scratch: Scratch::default(),
        }
    }

    /// The effect that all segments share.
    pub fn base(&self) -> Vector {
        self.centre + self.shared.groups[0].effect
    }

    pub fn start_base_at(&mut self, base: Vector) {
        self.shared.groups[0].effect = base - self.centre;
    }

    /// Moves the shared effect and its prior to the level of a curve that has been fitted afresh.
    pub fn recentre(&mut self, level: f64) {
        self.centre[0] = level;
        self.start_base_at(self.centre);
    }

    /// Brings the totals and the likelihood up to date with the effects and the observations.
    pub fn refresh(&mut self) -> Result<()> {
        self.totals = vec![self.base(); self.quadratics.len()];
        for term in &self.terms {
            for (total, &group) in self.totals.iter_mut().zip(&term.group_of_segment) {
                *total += term.groups[group as usize].effect;
            }
        }
        let Self { observations, basis, floor, totals, quadratics, .. } = self;
        self.likelihood = observations.evaluate(basis, *floor, totals, quadratics)?;
        Ok(())
    }

    /// The shared one first.
    fn groups(&mut self) -> impl Iterator<Item = &mut Group> {
        std::iter::once(&mut self.shared).chain(&mut self.terms).flat_map(|term| &mut term.groups)
    }

    fn objective(&mut self) -> f64 {
        self.likelihood - self.groups().map(|group| group.penalty()).sum::<f64>()
    }

    /// Takes a Newton step, and returns the furthest that it moved a segment's total; or `None`,
    /// with no step taken, if rounding has swamped it.
    fn step(&mut self) -> Result<Option<f64>> {
        let objective = self.objective();
        let start = |group: &mut Group| {
            group.firmness = Vector([f64::INFINITY; PARTS]);
            group.effect
        };
        let before: Vec<Vector> = self.groups().map(start).collect();
        for chain in &self.chains {
            threads::checkpoint()?;
            let Self { shared, terms, quadratics, scratch, .. } = self;
            chain::solve(&mut shared.groups[0], terms, chain, quadratics, scratch);
        }

        // Far from the optimum a Newton step overshoots, so it is halved until it gains.
        let totals = std::mem::take(&mut self.totals);
        for _ in 0..MAX_HALVINGS {
            let is_short =
                |(group, &old): (&mut Group, _)| (group.effect - old).norm() <= MAX_STRIDE;
            if self.groups().zip(&before).skip(1).all(is_short) {
                self.refresh()?;
                if self.objective() >= objective - 1e-10 * objective.abs() {
                    let moves =
                        self.totals.iter().zip(totals).map(|(&new, old)| (new - old).norm());
                    return Ok(Some(moves.fold(0.0, f64::max)));
                }
            }
            for (group, &old) in self.groups().zip(&before) {
                group.effect = (group.effect + old) * 0.5;
            }
        }
        self.groups().zip(before).for_each(|(group, old)| group.effect = old);
        self.refresh().map(|()| None)
    }

    /// With the priors as they are, steps until no total moves by `tolerance`. Returns whether that
    /// happened.
    pub fn settle(&mut self, tolerance: f64) -> Result<bool> {
        self.refresh()?;
        for _ in 0..MAX_ROUNDS {
            match self.step()? {
                Some(moved) if moved >= tolerance => {}
                last => return Ok(last.is_some()),
            }
        }
        Ok(false)
    }

    /// [`Self::settle`], learning the priors as it goes. Each time, `review` is told what each term
    /// is worth.
    pub fn learn(
        &mut self,
        tolerance: f64,
        mut review: impl FnMut(&mut Self, &[f64]) -> Result<()>,
    ) -> Result<bool> {
        self.refresh()?;
        let mut last = self.step()?;
        for round in 0..MAX_ROUNDS {
            if last.is_none() {
                break;
            }
            let most_pace = COOLING.powi(round.saturating_sub(PATIENT_ROUNDS) as i32);
            self.shared.learn_priors(most_pace)?;
            let worth = self
                .terms
                .iter_mut()
                .map(|term| term.learn_priors(most_pace))
                .collect::<Result<Vec<_>>>()?;
            review(self, &worth)?;
            last = self.step()?;
            if last.is_some_and(|moved| moved < tolerance) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Fits again if any segment leans on a slope under the floor. The priors stay as they are,
    /// since they would take the floor's push for evidence.
    pub fn hold_floor(&mut self) -> Result<bool> {
        let slopes = self.totals.iter().flat_map(|&total| self.basis.effect(total).slopes);
        if slopes.fold(f64::INFINITY, f64::min) >= MIN_SLOPE {
            return Ok(true);
        }
        self.floor = Floor::Held;
        self.settle(SETTLED)
    }
}
