//! The one fitted form that every calibrator produces: immutable, and safe to share between
//! threads.

mod curve;
mod effects;
pub(crate) mod file;
mod knots;
mod stored;

pub(crate) use curve::Curve;
pub(crate) use effects::{Cross, Effect, Effects, MIN_SLOPE, Shifts, Zones};
pub use file::FORMAT_VERSION;
use serde::{Deserialize, Serialize};

use crate::columns::{BLOCK, Column, Domain, Float, blocks};
use crate::keys::{Fields, KeyKind, Keys, MAX_FIELDS, SegmentReader, TypedKey};
use crate::simd::math::{ln, logit, odds};
use crate::simd::{self, NO_RANGE, vectorized};
use crate::{Error, Result, threads, tuned};

const GRAIN: usize = tuned(1 << 14, 24);
const SCORE: &str = "score";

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
    /// The curve takes a probability's logit, and the segment's effect turns its value into a rate.
    Logistic(Effects),
}

/// A curve, and for a segment calibrator the effects of its keys.
#[derive(Clone, Debug)]
pub struct Model {
    curve: Curve,
    form: Form,
    source: Option<String>,
    converged: bool,
}

impl Model {
    pub(crate) fn new(curve: Curve, form: Form) -> Self {
        Self { curve, form, source: None, converged: true }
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

    /// The number of the curve's knots.
    pub fn knot_count(&self) -> usize {
        self.curve.knots().count()
    }

    fn fields(&self) -> &Fields {
        static NONE: Fields = Fields { names: Vec::new(), dictionaries: Vec::new() };
        match &self.form {
            Form::Direct(_) => &NONE,
            Form::Logistic(effects) => &effects.fields,
        }
    }

    /// The names of the segment fields, in order.
    pub fn field_names(&self) -> &[String] {
        &self.fields().names
    }

    /// Each field's name and the type of its keys, which is `None` if it saw only missing ones.
    pub fn schema(&self) -> impl Iterator<Item = (&str, Option<KeyKind>)> {
        let Fields { names, dictionaries } = self.fields();
        names.iter().zip(dictionaries).map(|(name, dictionary)| (name.as_str(), dictionary.kind()))
    }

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
        let columns = self.fields().select(segments, scores)?;
        let tasks = threads::spans(scores.len(), GRAIN.max(scores.len() / 64).min(1 << 22));
        let outputs = threads::pieces(output, tasks.clone().map(|rows| rows.len()));
        let new_reader = |_| SegmentReader::new(columns.iter().copied());
        threads::map_with(tasks.zip(outputs), new_reader, |reader, (rows, output)| {
            let mut values = [0.0; BLOCK];
            for (rows, output) in blocks(rows).zip(output.chunks_mut(BLOCK)) {
                let values = &mut values[..rows.len()];
                match &self.form {
                    Form::Direct(policy) => {
                        self.predict_direct(*policy, scores, rows.start, values)?
                    }
                    Form::Logistic(effects) => {
                        self.predict_logistic(effects, scores, reader, rows.start, values)?
                    }
                }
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

    fn predict_direct(
        &self,
        policy: OutOfBounds,
        scores: &Column,
        start: usize,
        values: &mut [f64],
    ) -> Result<()> {
        scores.read(start, values, Domain::Real)?;
        let (low, high) = self.curve.domain();
        let mut outside = Vec::new();
        if policy != OutOfBounds::Clip {
            let (least, greatest) = simd::cover(NO_RANGE, values);
            if least < low || greatest > high {
                outside.extend((0..values.len()).filter(|&i| !(low..=high).contains(&values[i])));
            }
        }
        if let (OutOfBounds::Raise, Some(i)) = (policy, outside.first()) {
            return Err(
                scores.refuse(start + i, &format!("the fit covers only {low:?} to {high:?}"))
            );
        }
        self.curve.apply(values);
        outside.into_iter().for_each(|i| values[i] = f64::NAN);
        Ok(())
    }

    fn predict_logistic(
        &self,
        effects: &Effects,
        scores: &Column,
        reader: &mut SegmentReader,
        start: usize,
        values: &mut [f64],
    ) -> Result<()> {
        scores.read(start, values, Domain::Probability)?;
        // Each step is a loop of its own, since the processor overlaps only short ones.
        simd::apply(values, odds);
        simd::apply(values, ln);
        self.curve.apply(values);
        effects.apply(reader.codes(&effects.fields, start, values.len())?, values);
        Ok(())
    }

    /// The prediction for one score, given a key for each field in order.
    pub fn predict_one(&self, score: f64, key: &[TypedKey]) -> Result<f64> {
        let Fields { names, dictionaries } = self.fields();
        let effects = match &self.form {
            Form::Logistic(effects) if (0.0..=1.0).contains(&score) => effects,
            Form::Direct(_) if (self.curve.domain().0..=self.curve.domain().1).contains(&score) => {
                return Ok(self.curve.at(score));
            }
            // Out of range: the batch path knows each policy and each error.
            _ => {
                let segments: Vec<_> =
                    names.iter().map(|name| Keys::constant(name, TypedKey::MISSING)).collect();
                let mut output = [0.0];
                return self
                    .predict(&Column::new(SCORE, &[score][..]), &segments, &mut output)
                    .map(|()| output[0]);
            }
        };
        if key.len() != names.len() && !names.is_empty() {
            return Err(Error::Invalid(format!(
                "key has {} values, but the fields are {names:?}",
                key.len()
            )));
        }
        let mut codes = [0; MAX_FIELDS];
        for (((code, key), name), dictionary) in
            codes.iter_mut().zip(key).zip(names).zip(dictionaries)
        {
            dictionary.admit(name, key.kind)?;
            *code = dictionary.code(key.key);
        }
        Ok(effects.rate(&codes, self.curve.at(logit(score))))
    }

    /// The error for segments that lack the field `name`.
    pub fn omitted_field(&self, name: &str) -> Error {
        self.fields().omitted(name)
    }
}
