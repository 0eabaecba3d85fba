//! The recommended calibrator: one smooth curve c, and for each segment
//!
//! ```text
//! logit rate = (shared effect + Σ effects of its keys and their crosses)(c(logit score))
//! ```
//!
//! An effect is a broken line with a level, a tilt, a bend and a wave. Each of those, for each
//! field and cross, is shrunk towards zero by as much as the data say that it varies. Everything is
//! fitted from tallies.

mod basis;
mod chain;
mod curve;
mod explain;
mod layout;
mod likelihood;
mod matrix;
mod prior;
mod recent;
mod segments;
mod solver;
mod term;
#[cfg(test)]
mod tests;

pub use explain::Contribution;
pub(super) use explain::explain;
pub use layout::Crosses;
pub(super) use recent::recent_shifts;

use self::curve::Shape;
use self::likelihood::{Observation, Observations};
use self::matrix::Vector;
use self::solver::{SETTLED, Solver};
use super::segment_tally::SegmentTally;
use crate::model::{Effects, Form, not_finite};
use crate::tally::{SampleSums, Sampling, Tallied, total};
use crate::{Model, Result};

/// The shared effect mends what pooling and the segments' effects leave wrong with the curve. Its
/// prior is narrow, or it would undo the curve's own shrinkage.
const SHARED_VARIANCES: Vector = Vector([0.05, 0.01, 0.0, 0.0]);

pub(super) fn fit(tally: &SegmentTally, crosses: &Crosses) -> Result<Model> {
    let has_fields = tally.segments.fields.len() > 0;
    let (mut shape, mut effects) =
        if has_fields { segments::fit(tally, crosses)? } else { fit_one_curve(tally)? };
    let logit_of = |segment: u32, score: f64| {
        effects.logit(tally.segments.tuples.codes(segment), shape.at(score))
    };
    if let Some((shifts, converged)) = recent_shifts(tally, logit_of)? {
        effects.shift(shifts);
        shape.converged &= converged;
    }
    if !effects.are_storable() {
        return Err(not_finite());
    }
    Ok(Model::new(shape.curve, Form::Logistic(effects)).with_converged(shape.converged))
}

/// The knots of the one curve of all rows, from the score's logit to the rate's.
pub(super) fn smooth_knots(tally: &SegmentTally) -> Result<Vec<[f64; 2]>> {
    let (shape, effects) = fit_one_curve(tally)?;
    Ok(shape.curve.knots().map(|[x, value]| [x, effects.logit(&[], value)]).collect())
}

fn fit_one_curve(tally: &SegmentTally) -> Result<(Shape, Effects)> {
    let cells = tally.by_score.in_order();
    let overall = total(&cells);
    let evidence = Evidence::new(tally.sampling(&[overall]), &overall);
    let mut shape = curve::fit(&tally.by_score, &cells, evidence, |_| 0.0)?;
    let observe = |cell| evidence.observe(shape.at(tally.by_score.mean_score(cell)), cell);
    let mut solver = solver_on(&shape, Observations::new([cells.iter().map(observe)]));
    shape.converged &= solver.settle(SETTLED)? & solver.hold_floor()?;
    let (zones, base) = (solver.basis.zones, solver.basis.effect(solver.base()));
    Ok((shape, Effects { zones, base, ..Effects::none() }))
}

/// A solver for effects on the values of a curve.
fn solver_on(shape: &Shape, observations: Observations) -> Solver {
    let curve_itself = Vector([shape.centre, 1.0, 0.0, 0.0]);
    Solver::new(observations, shape.basis, curve_itself, SHARED_VARIANCES, [None; 4])
}

/// Turns weights into rows of evidence, so that scaling them all changes nothing.
#[derive(Clone, Copy)]
struct Evidence {
    sampling: Sampling,
    /// The weight that counts as one row, in the log as a whole.
    unit: f64,
}

impl Evidence {
    fn new(sampling: Sampling, overall: &SampleSums) -> Self {
        Self { sampling, unit: sampling.unit(overall) }
    }

    fn observe(self, value: f64, cell: &Tallied<SampleSums>) -> Observation {
        let sums = cell.summary.sums;
        let (rows, positives) = (sums.weight / self.unit, sums.positives / self.unit);
        Observation { value, rows, positives }
    }

    /// How much noisier a group is than its weight suggests.
    fn dispersion(self, group: &SampleSums) -> f64 {
        (self.sampling.unit(group) / self.unit).clamp(1e-30, 1e30)
    }
}
