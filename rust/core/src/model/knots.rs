//! A curve of scores as its knots, for callers that keep those themselves.

use super::{Curve, Form, Model, OutOfBounds};
use crate::{Error, Result};

impl Model {
    /// The model that is straight between `knots`, each a score and its prediction.
    pub fn from_knots(knots: &[[f64; 2]], out_of_bounds: OutOfBounds) -> Result<Self> {
        let curve = Curve::new(knots).ok_or_else(|| {
            Error::Invalid("knots must be finite, monotone, and in strict order of score".into())
        })?;
        Ok(Self::new(curve, Form::Direct(out_of_bounds)))
    }

    pub(crate) fn knots(&self) -> impl Iterator<Item = [f64; 2]> {
        self.curve.knots()
    }
}
