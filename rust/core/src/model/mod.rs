//! The one fitted form that every calibrator produces: immutable, and safe to share between
//! threads.

mod curve;
mod curves;
mod effects;
mod extent;
pub(crate) mod file;
mod formula;
mod knots;
mod parts;
mod predict;
mod rates;
mod stored;

pub(crate) use curve::{Curve, between};
use curves::Curves;
pub(crate) use effects::{Cross, Effect, Effects, MIN_SLOPE, Shifts, Zones};
pub use extent::{PREFIX_BYTES, file_len, header_end};
pub use file::{FORMAT_VERSION, kind_among};
pub(crate) use formula::{Coefficients, Formula, beta_features};
pub(crate) use parts::{Part, not_finite};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::keys::{Fields, KeyKind, Segments};

/// What an isotonic model does with a score outside the range that it was fitted on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutOfBounds {
    /// Predicts the nearest end's value.
    Clip,
    /// Predicts NaN.
    Nan,
    /// Fails.
    Raise,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    /// The curve takes any finite score, and gives the prediction.
    Direct(OutOfBounds),
    /// The curve takes a probability and gives a rate. Its tails keep the end knots' odds ratios.
    Rate,
    /// The curve takes a probability's logit, and the segment's effect turns its value into a rate.
    Logistic(Effects),
}

/// In a table of curves or formulas, the first serves every segment that has none of its own. The
/// rest follow by segment number.
#[derive(Clone, Debug)]
enum Shape {
    Curve(Curve, Form),
    Curves(Curves, Form),
    Formulas(Vec<Coefficients>, Formula),
}

/// A curve with the effects of each segment's keys, or a curve or a formula for each segment.
#[derive(Clone, Debug)]
pub struct Model {
    shape: Shape,
    /// The segments that have their own entry in the shape's table.
    segments: Option<Segments>,
    source: Option<String>,
    converged: bool,
}

impl Model {
    pub(crate) fn new(curve: Curve, form: Form) -> Self {
        Self::of_shape(Shape::Curve(curve, form), None)
    }

    fn of_shape(shape: Shape, segments: Option<Segments>) -> Self {
        Self { shape, segments, source: None, converged: true }
    }

    pub(crate) fn with_converged(self, converged: bool) -> Self {
        Self { converged, ..self }
    }

    /// False if the fit that has just made this model stopped before it settled. Files do not keep
    /// this.
    pub fn converged(&self) -> bool {
        self.converged
    }

    pub(crate) fn with_source(self, source: Option<String>) -> Self {
        Self { source, ..self }
    }

    /// The tag of the base model whose raw scores this one was fitted on.
    pub fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    fn fields(&self) -> &Fields {
        static NONE: Fields = Fields { names: Vec::new(), dictionaries: Vec::new() };
        match (&self.segments, &self.shape) {
            (Some(segments), _) => &segments.fields,
            (None, Shape::Curve(_, Form::Logistic(effects))) => &effects.fields,
            _ => &NONE,
        }
    }

    /// The curve and the effects on it, if that is its shape.
    pub(crate) fn effects(&self) -> Option<(&Curve, &Effects)> {
        match &self.shape {
            Shape::Curve(curve, Form::Logistic(effects)) => Some((curve, effects)),
            _ => None,
        }
    }

    /// The names of the segment fields, in order.
    pub fn field_names(&self) -> &[String] {
        &self.fields().names
    }

    /// Each field's name and the type of its keys, which is `None` if it saw only missing ones.
    pub fn schema(&self) -> impl Iterator<Item = (&str, Option<KeyKind>)> {
        self.fields().schema()
    }

    /// The error for segments that lack the field `name`.
    pub fn omitted_field(&self, name: &str) -> Error {
        self.fields().omitted(name)
    }
}
