//! Predicting with a model: a block of rows at a time, or one score.

use super::rates::{inside, with_tails};
use super::{Curves, Form, Model, OutOfBounds, Shape};
use crate::columns::{BLOCK, Column, Domain, Float, blocks};
use crate::keys::{Keys, SegmentReader, TypedKey};
use crate::simd::math::{at_least, ln, logit, odds};
use crate::simd::{self, vectorized};
use crate::{Error, Result, threads, tuned};

const GRAIN: usize = tuned(1 << 14, 24);
const SCORE: &str = "score";

/// Some rows of a call, and the codes of their keys by field.
#[derive(Clone, Copy)]
struct Batch<'b> {
    scores: &'b Column<'b>,
    start: usize,
    codes: &'b [[u32; BLOCK]],
}

impl Model {
    /// Writes the prediction for each score to `output`. Fields are found in `segments` by name,
    /// and other columns are ignored.
    ///
    /// # Panics
    /// If `output` is not as long as `scores`.
    pub fn predict<T: Float>(
        &self,
        scores: &Column,
        segments: &[Keys],
        output: &mut [T],
    ) -> Result<()> {
        assert_eq!(scores.len(), output.len());
        let (fields, domain) = (self.fields(), self.shape.domain());
        let columns = fields.select(segments, scores)?;
        let tasks = threads::spans_of(output, GRAIN.max(scores.len() / 64).min(1 << 22));
        let new_reader = |_| SegmentReader::new(columns.iter().copied());
        threads::map_with(tasks, new_reader, |reader, (rows, output)| {
            let mut values = [0.0; BLOCK];
            for (rows, output) in blocks(rows).zip(output.chunks_mut(BLOCK)) {
                let (start, values) = (rows.start, &mut values[..rows.len()]);
                scores.read(start, values, domain)?;
                let codes = reader.codes(fields, start, values.len())?;
                self.predict_block(Batch { scores, start, codes }, values)?;
                vectorized!(
                    output
                        .iter_mut()
                        .zip(&*values)
                        .for_each(|(output, &value)| *output = T::nearest(value))
                );
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Turns up to a block of valid scores into predictions.
    fn predict_block(&self, batch: Batch, values: &mut [f64]) -> Result<()> {
        let mut buffer;
        let numbers = match &self.segments {
            Some(segments) => {
                buffer = [0; BLOCK];
                segments.tuples.look_up(|field| &batch.codes[field], &mut buffer[..values.len()]);
                Some(&buffer[..values.len()])
            }
            None => None,
        };
        match &self.shape {
            Shape::Curve(curve, form) => {
                form.apply(batch, values, Ends::Shared(curve.ends()), |values| curve.apply(values))
            }
            Shape::Curves(curves, form) => {
                let numbers = numbers.unwrap_or_default();
                let ends = Ends::ByRow(curves, numbers);
                form.apply(batch, values, ends, |values| curves.apply(numbers, values))
            }
            Shape::Formulas(table, formula) => {
                formula.apply(table, numbers, values);
                Ok(())
            }
        }
    }

    /// The prediction for one score, given a key for each field in order.
    pub fn predict_one(&self, score: f64, key: &[TypedKey]) -> Result<f64> {
        let column = || Column::new(SCORE, std::slice::from_ref(&score));
        if !(0.0..=1.0).contains(&score) {
            column().read(0, &mut [0.0], self.shape.domain())?;
        }
        let codes = self.fields().codes(key)?;
        let number = self.segments.as_ref().map_or(0, |all| all.tuples.number(|i| codes[i]));
        let (form, value) = match &self.shape {
            Shape::Curve(curve, form) => (form, curve.at(form.position(score))),
            Shape::Curves(curves, form) => (form, curves.at(number, form.position(score))),
            Shape::Formulas(table, formula) => {
                return Ok(formula.rate(score, table[number as usize]));
            }
        };
        let ends = || match &self.shape {
            Shape::Curve(curve, _) => curve.ends(),
            Shape::Curves(curves, _) => curves.ends(number),
            Shape::Formulas(..) => unreachable!("a formula has no form"),
        };
        match form {
            Form::Logistic(effects) => Ok(effects.rate(&codes, value)),
            Form::Rate => Ok(with_tails(score, value, ends())),
            Form::Direct(OutOfBounds::Clip) => Ok(value),
            Form::Direct(_) if covers(ends(), score) => Ok(value),
            Form::Direct(OutOfBounds::Nan) => Ok(f64::NAN),
            Form::Direct(OutOfBounds::Raise) => Err(uncovered(&column(), 0, ends())),
        }
    }
}

/// The first and the last knot of each row's curve.
#[derive(Clone, Copy)]
enum Ends<'e> {
    Shared([[f64; 2]; 2]),
    ByRow(&'e Curves, &'e [u32]),
}

impl Ends<'_> {
    #[inline(always)]
    fn of(self, row: usize) -> [[f64; 2]; 2] {
        match self {
            Self::Shared(ends) => ends,
            Self::ByRow(curves, numbers) => curves.ends(numbers[row]),
        }
    }

    /// The rows whose scores lie beyond them.
    fn outside<'r>(
        self,
        scores: &[f64],
        rows: &'r mut [u16; BLOCK],
    ) -> impl Iterator<Item = usize> + use<'r> {
        let gaps = &mut [0.0; BLOCK][..scores.len()];
        let gap = |[[low, _], [high, _]]: [[f64; 2]; 2], x: f64| at_least(low - x, x - high);
        match self {
            Self::Shared(ends) => simd::map(scores, gaps, move |score| gap(ends, score)),
            _ => (0..scores.len()).for_each(|row| gaps[row] = gap(self.of(row), scores[row])),
        }
        simd::positive_positions(gaps, rows).iter().map(|&row| row.into())
    }
}

fn covers([[low, _], [high, _]]: [[f64; 2]; 2], score: f64) -> bool {
    (low..=high).contains(&score)
}

fn uncovered(scores: &Column, row: usize, [[low, _], [high, _]]: [[f64; 2]; 2]) -> Error {
    scores.refuse(row, &format!("the fit covers only {low:?} to {high:?}"))
}

impl Shape {
    fn domain(&self) -> Domain {
        match self {
            Self::Curve(_, Form::Direct(_)) | Self::Curves(_, Form::Direct(_)) => Domain::Real,
            Self::Curve(..) | Self::Curves(..) => Domain::Probability,
            Self::Formulas(_, formula) => formula.domain(),
        }
    }
}

impl Form {
    /// Where the curve is read for `score`.
    #[inline]
    fn position(&self, score: f64) -> f64 {
        if let Self::Logistic(_) = self { logit(score) } else { score }
    }

    /// Turns scores into predictions, given a `curve` that replaces positions with its values.
    #[inline]
    fn apply(
        &self,
        batch: Batch,
        values: &mut [f64],
        ends: Ends,
        curve: impl FnOnce(&mut [f64]),
    ) -> Result<()> {
        match self {
            Self::Direct(OutOfBounds::Clip) => curve(values),
            Self::Direct(policy) => {
                let rows = &mut [0; BLOCK];
                let mut outside = ends.outside(values, rows).peekable();
                if let (OutOfBounds::Raise, Some(&row)) = (policy, outside.peek()) {
                    return Err(uncovered(batch.scores, batch.start + row, ends.of(row)));
                }
                curve(values);
                outside.for_each(|row| values[row] = f64::NAN);
            }
            Self::Rate => {
                let scores = &mut [0.0; BLOCK][..values.len()];
                scores.copy_from_slice(values);
                curve(values);
                for row in ends.outside(scores, &mut [0; BLOCK]) {
                    values[row] = with_tails(scores[row], values[row], ends.of(row));
                }
                simd::apply(values, inside);
            }
            Self::Logistic(effects) => {
                // Each step is a loop of its own, since the processor overlaps only short ones.
                simd::apply(values, odds);
                simd::apply(values, ln);
                curve(values);
                effects.apply(batch.codes, values);
            }
        }
        Ok(())
    }
}
