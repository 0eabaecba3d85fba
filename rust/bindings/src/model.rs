//! A fitted model, and predicting with one.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyTuple};
use smallvec::SmallVec;
use truerate::keys::{KeyKind, TypedKey};
use truerate::model::OutOfBounds;
use truerate::{Error, Release};

use crate::Any;
use crate::call::{run, run_long};
use crate::errors::{choose, raise, wrong_type};
use crate::input::numpy::filled;
use crate::input::{Numbers, Scalar, Segments};

enum Owner {
    Own(Arc<truerate::Model>),
    /// Holding the release, not just its model, leaves freeing it to the store's writers.
    Snapshot(Arc<Release>),
}

#[pyclass(frozen, module = "truerate._native")]
pub struct Model(Owner);

impl Model {
    pub fn new(model: Arc<truerate::Model>) -> Self {
        Self(Owner::Own(model))
    }

    pub fn snapshot(release: Arc<Release>) -> Self {
        Self(Owner::Snapshot(release))
    }

    pub fn core(&self) -> &Arc<truerate::Model> {
        match &self.0 {
            Owner::Own(model) => model,
            Owner::Snapshot(release) => release.model(),
        }
    }
}

#[pymethods]
impl Model {
    #[pyo3(signature = (y_score, segments, /))]
    fn predict<'py>(&self, y_score: &Any<'py>, segments: Option<&Any<'py>>) -> PyResult<Any<'py>> {
        predict(self.core(), y_score, segments)
    }

    /// [`Self::predict`] of a frame's column, which errors call `score`.
    #[pyo3(signature = (score, segments, /))]
    fn predict_column<'py>(&self, score: &Any<'py>, segments: &Any<'py>) -> PyResult<Any<'py>> {
        predict_named(self.core(), ("score", score), Some(segments))
    }

    #[pyo3(signature = (score, key, /))]
    fn predict_one<'py>(&self, score: &Any<'py>, key: &Any<'py>) -> PyResult<f64> {
        predict_one(self.core(), score, key)
    }

    #[getter]
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.core().field_names())
    }

    /// For each field, the type of its keys; `None` if it saw only missing ones.
    #[getter]
    fn key_kinds(&self) -> Vec<Option<&'static str>> {
        self.core().schema().map(|(_, kind)| kind.map(KeyKind::name)).collect()
    }

    #[getter]
    fn source(&self) -> Option<&str> {
        self.core().source()
    }

    #[getter]
    fn knot_count(&self) -> usize {
        self.core().knot_count()
    }

    #[getter]
    fn segment_count(&self) -> usize {
        self.core().segment_count()
    }

    #[getter]
    fn odds_factor(&self) -> Option<f64> {
        self.core().odds_factor()
    }

    #[getter]
    fn version(&self) -> Option<u64> {
        if let Owner::Snapshot(release) = &self.0 { Some(release.version()) } else { None }
    }

    #[pyo3(signature = (version, /))]
    fn as_version(&self, version: u64) -> Self {
        Self::snapshot(Release::new(Arc::clone(self.core()), version).into())
    }

    #[pyo3(signature = (live, /))]
    fn require_schema_of(&self, live: &Self) -> PyResult<()> {
        truerate::require_same_schema(live.core(), self.core()).map_err(raise)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &py.detach(|| self.core().to_bytes()))
    }

    #[staticmethod]
    #[pyo3(signature = (content, /))]
    fn from_bytes(py: Python, content: &[u8]) -> PyResult<Self> {
        run_long(py, || truerate::Model::from_bytes(content)).map(|model| Self::new(model.into()))
    }
}

pub fn predict<'py>(
    model: &truerate::Model,
    y_score: &Any<'py>,
    segments: Option<&Any<'py>>,
) -> PyResult<Any<'py>> {
    predict_named(model, ("y_score", y_score), segments)
}

#[inline]
fn predict_named<'py>(
    model: &truerate::Model,
    (argument, y_score): (&'static str, &Any<'py>),
    segments: Option<&Any<'py>>,
) -> PyResult<Any<'py>> {
    let py = y_score.py();
    let (scores, segments) =
        (Numbers::new(argument, y_score)?, Segments::among(segments, model.field_names())?);
    let (scores, segments) = (scores.column(), segments.keys()?);
    let len = scores.len();
    if scores.is_float32() {
        filled::<f32>(py, len, |output| run(py, len, || model.predict(&scores, &segments, output)))
    } else {
        filled::<f64>(py, len, |output| run(py, len, || model.predict(&scores, &segments, output)))
    }
}

pub fn predict_one<'py>(
    model: &truerate::Model,
    score: &Any<'py>,
    key: &Any<'py>,
) -> PyResult<f64> {
    let score = Scalar::number("score", score)?;
    with_key(model, key, |key| model.predict_one(score, key).map_err(raise))
}

/// Runs `job` on `key`, which is a tuple in field order, a mapping, or the one field's key.
#[inline(always)]
pub fn with_key<'py, T>(
    model: &truerate::Model,
    key: &Any<'py>,
    job: impl FnOnce(&[TypedKey]) -> PyResult<T>,
) -> PyResult<T> {
    let fields = model.field_names();
    if fields.is_empty() {
        return job(&[]);
    }
    if let Ok(values) = key.cast::<PyTuple>() {
        return with_values(fields, values.len(), |i| values.get_item(i), job);
    }
    if let Ok(values) = key.cast::<PyList>() {
        return with_values(fields, values.len(), |i| values.get_item(i), job);
    }
    let named = match Scalar::new(key.clone())? {
        Scalar::Other(_) => Segments::named(key, Some(fields))?,
        _ => None,
    };
    match named {
        Some(named) => {
            let value = |i: usize| {
                named.get_item(&fields[i])?.ok_or_else(|| raise(model.omitted_field(&fields[i])))
            };
            with_values(fields, fields.len(), value, job)
        }
        None if fields.len() > 1 => {
            Err(wrong_type("key", &format!("a tuple or a mapping of the fields {fields:?}"), key))
        }
        None => with_values(fields, 1, |_| Ok(key.clone()), job),
    }
}

#[inline(always)]
fn with_values<'py, T>(
    fields: &[String],
    count: usize,
    value: impl Fn(usize) -> PyResult<Any<'py>>,
    job: impl FnOnce(&[TypedKey]) -> PyResult<T>,
) -> PyResult<T> {
    if count != fields.len() {
        return Err(raise(Error::Invalid(format!(
            "key has {count} values, but the fields are {fields:?}"
        ))));
    }
    let mut scalars = SmallVec::<[Scalar; 4]>::new();
    for field in 0..count {
        scalars.push(Scalar::new(value(field)?)?);
    }
    let mut key = SmallVec::<[TypedKey; 4]>::new();
    for (scalar, field) in scalars.iter().zip(fields) {
        key.push(scalar.key(field, 0)?);
    }
    job(&key)
}

pub fn parse_out_of_bounds(given: &Any) -> PyResult<OutOfBounds> {
    use OutOfBounds::*;
    choose("out_of_bounds", given, &[("clip", Clip), ("nan", Nan), ("raise", Raise)])
}
