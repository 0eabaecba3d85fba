//! A model's numbers, for callers that keep those themselves.

use super::{Curve, Form, Formula, Model, OutOfBounds, Shape};
use crate::{Error, Result};

impl Model {
    /// The model that is straight between `knots`, each a score and its prediction.
    pub fn from_knots(knots: &[[f64; 2]], out_of_bounds: OutOfBounds) -> Result<Self> {
        let curve = Curve::new(knots).ok_or_else(|| {
            Error::Invalid("knots must be finite, monotone, and in strict order of score".into())
        })?;
        Ok(Self::new(curve, Form::Direct(out_of_bounds)))
    }

    /// The knots of a model of one curve.
    pub(crate) fn knots(&self) -> impl Iterator<Item = [f64; 2]> {
        let curve = if let Shape::Curve(curve, _) = &self.shape { Some(curve) } else { None };
        curve.into_iter().flat_map(Curve::knots)
    }

    /// The number of knots in all its curves; zero for a formula.
    pub fn knot_count(&self) -> usize {
        match &self.shape {
            Shape::Curves(curves, _) => curves.all_knots().len(),
            _ => self.knots().count(),
        }
    }

    /// How many segments have a curve or a formula of their own.
    pub fn segment_count(&self) -> usize {
        self.segments.as_ref().map_or(0, |segments| segments.tuples.len())
    }

    /// For a prior correction, what it multiplies the odds by.
    pub fn odds_factor(&self) -> Option<f64> {
        match (&self.shape, &self.segments) {
            (Shape::Formulas(table, Formula::OddsFactor), None) => Some(table[0].a),
            _ => None,
        }
    }
}
