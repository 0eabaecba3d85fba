//! Fits without segments, and the models made of one or many of them.
//!
//! A fit is left as bare numbers, since a [`Curve`]'s index costs more than a small fit does.

use super::curve::between;
use super::{Coefficients, Curve, Curves, Effects, Form, Formula, Model, Shape};
use crate::keys::Segments;
use crate::{Error, Result};

/// One function from score to prediction.
pub(crate) enum Part {
    /// A logistic form's effects must be [`Effects::none`].
    Knots(Vec<[f64; 2]>, Form),
    Formula(Formula, Coefficients),
}

pub(crate) fn not_finite() -> Error {
    Error::Invalid("the fit's sums are not finite".into())
}

impl Shape {
    fn without_parts_like(part: &Part) -> Self {
        match part {
            Part::Knots(_, form) => Self::Curves(Curves::default(), form.clone()),
            Part::Formula(formula, _) => Self::Formulas(Vec::new(), *formula),
        }
    }

    fn push(&mut self, part: Part) -> Result<()> {
        match (self, part) {
            (Self::Curves(curves, _), Part::Knots(knots, _)) => curves.push(&knots),
            (Self::Formulas(table, formula), Part::Formula(_, row)) => {
                formula.admits(&row).then(|| table.push(row)).ok_or_else(not_finite)
            }
            _ => unreachable!("one calibrator makes one kind of part"),
        }
    }
}

impl Model {
    pub(crate) fn of_part(part: Part) -> Result<Self> {
        if let Part::Knots(knots, form) = part {
            return Ok(Self::new(Curve::new(&knots).ok_or_else(not_finite)?, form));
        }
        let mut shape = Shape::without_parts_like(&part);
        shape.push(part).map(|()| Self::of_shape(shape, None))
    }

    /// The model in which some of `segments`, each given once by its number, have their `own`
    /// parts, and `fallback` serves all others. The parts must be of one kind. Only the keys of
    /// those segments are kept.
    pub(crate) fn by_segment(
        segments: &Segments,
        fallback: Part,
        own: impl IntoIterator<Item = (u32, Part)>,
    ) -> Result<Self> {
        if segments.fields.len() == 0 {
            return Self::of_part(own.into_iter().next().map_or(fallback, |(_, part)| part));
        }
        let (mut kept, mut shape) = (segments.emptied(), Shape::without_parts_like(&fallback));
        shape.push(fallback)?;
        for (number, part) in own {
            if kept.add(|field| segments.key(number, field)).is_multiple_of(1 << 12) {
                crate::threads::checkpoint()?;
            }
            shape.push(part)?;
        }
        Ok(Self::of_shape(shape, Some(kept)))
    }

    /// The one curve of a model without fields.
    pub(crate) fn into_part(self) -> Part {
        match self.shape {
            Shape::Curve(curve, Form::Logistic(effects)) => {
                let bends = [-effects.zones.reach, effects.zones.reach];
                let knots = composed(&curve, &bends, |value| effects.logit(&[], value));
                Part::Knots(knots, Form::Logistic(Effects::none()))
            }
            Shape::Curve(curve, form) => Part::Knots(curve.knots().collect(), form),
            _ => unreachable!("a learner's model has one curve"),
        }
    }
}

/// The knots of `outer` applied to a rising `curve`. `outer` is straight between its `bends`, which
/// are in order.
fn composed(curve: &Curve, bends: &[f64], outer: impl Fn(f64) -> f64) -> Vec<[f64; 2]> {
    let mut knots: Vec<[f64; 2]> = Vec::new();
    for [x, y] in curve.knots() {
        if let Some(&[from_x, from_y]) = knots.last() {
            let crossed = bends.iter().filter(|&&bend| from_y < bend && bend < y);
            knots.extend(crossed.map(|&bend| [between([from_y, from_x], [y, x], bend), bend]));
        }
        knots.push([x, y]);
    }
    knots.dedup_by(|later, earlier| later[0] <= earlier[0]);
    knots.into_iter().map(|[x, y]| [x, outer(y)]).collect()
}

#[test]
fn a_composed_curve_has_a_knot_at_each_bend() {
    let curve = Curve::new(&[[0.0, -4.0], [4.0, 4.0], [5.0, 5.0]]).unwrap();
    let knots = composed(&curve, &[-2.0, 2.0, 9.0], |value| value + value.clamp(-2.0, 2.0));
    assert_eq!(knots, [[0.0, -6.0], [1.0, -4.0], [3.0, 4.0], [4.0, 6.0], [5.0, 7.0]]);
}
