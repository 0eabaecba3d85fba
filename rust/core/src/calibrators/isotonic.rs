//! Exact isotonic regression.

use crate::columns::{Domain, Rows, Scale};
use crate::model::{Curve, Form, OutOfBounds, Part, not_finite};
use crate::pava::{Pool, isotonic_pools};
use crate::ranking::{Detail, Span};
use crate::{Error, Model, Result};

/// The settings of an exact isotonic fit of any real target. Only equal scores are tied.
#[derive(Clone, Copy, Debug)]
pub struct Isotonic {
    /// Whether the fit rises with the score, or falls.
    pub increasing: bool,
    /// The least fitted value.
    pub y_min: f64,
    /// The greatest fitted value.
    pub y_max: f64,
    /// What to predict outside the fitted scores.
    pub out_of_bounds: OutOfBounds,
}

impl Default for Isotonic {
    fn default() -> Self {
        Self {
            increasing: true,
            y_min: f64::NEG_INFINITY,
            y_max: f64::INFINITY,
            out_of_bounds: OutOfBounds::Clip,
        }
    }
}

impl Isotonic {
    /// The model that is flat across each pool of scores and straight between pools.
    pub fn fit(&self, rows: &Rows) -> Result<Model> {
        Model::of_part(self.fit_part(rows)?)
    }

    pub(super) fn fit_part(&self, rows: &Rows) -> Result<Part> {
        self.check()?;
        rows.run(Domain::Real, Domain::Real, |rows| {
            let rows = if self.increasing { *rows } else { rows.negated() };
            let pools = isotonic_pools(&rows, Detail::Scores)?;
            rows.require_weight(pools.len() as f64)?;
            Ok(self.part(&pools, rows.label_scale))
        })
    }

    /// The model of rising `pools` of the labels times `factor`, negated too if the fit falls.
    pub(super) fn of_pools(&self, pools: &[Span], factor: f64) -> Result<Model> {
        self.check()?;
        let mut scale = Scale::ORDINARY;
        scale.factor = if self.increasing { factor } else { -factor };
        Model::of_part(self.part(pools, scale))
    }

    fn check(&self) -> Result<()> {
        let Self { y_min, y_max, .. } = *self;
        if y_min <= y_max && y_min < f64::INFINITY && y_max > f64::NEG_INFINITY {
            return Ok(());
        }
        Err(Error::Invalid(format!("y_min must not exceed y_max; got {y_min:?} and {y_max:?}")))
    }

    fn part(&self, pools: &[Span], scale: Scale) -> Part {
        let level = |mean| scale.undo(mean).clamp(self.y_min, self.y_max);
        Part::Knots(step_knots(pools, level), Form::Direct(self.out_of_bounds))
    }
}

/// The curve with a knot at both ends of each pool, at the `level` of its mean.
pub(super) fn step_curve(pools: &[Span], level: impl Fn(f64) -> f64) -> Result<Curve> {
    Curve::new(&step_knots(pools, level)).ok_or_else(not_finite)
}

fn step_knots(pools: &[Span], level: impl Fn(f64) -> f64) -> Vec<[f64; 2]> {
    let mut knots: Vec<[f64; 2]> = Vec::with_capacity(2 * pools.len());
    for pool in pools {
        let y = level(pool.mean()).clamp(f64::MIN, f64::MAX);
        for x in [pool.low, pool.high] {
            if knots.last().is_none_or(|last| last[0] < x) {
                knots.push([x, y]);
            }
        }
    }
    knots
}
