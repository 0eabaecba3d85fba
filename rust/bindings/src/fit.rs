//! What a calibrator has learned: its tally, and the model solved from it.

use std::sync::Arc;
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString, PyTuple};
use truerate::calibrators::{Contribution, Crosses, Isotonic, Learner, Method, Saved, Settings};
use truerate::time::HalfLives;

use crate::Any;
use crate::call::{SHORT_CALL_ROWS, run_long};
use crate::errors::{choose, raise, warn_unless_converged, wrong_type};
use crate::input::{Log, Scalar, Segments, TimeColumn};
use crate::model::{Model, parse_out_of_bounds, with_key};
use crate::shared::Shared;

type Explained = (String, f64, f64, f64, f64);

#[derive(Clone, Default)]
struct State {
    /// `None` before any batch, and for a calibrator that keeps no tally.
    learner: Option<Arc<Learner>>,
    /// `None` until the learner's rows are solved.
    model: Option<Arc<truerate::Model>>,
    rows_seen: u64,
}

impl State {
    /// Changes the learner, starting one if need be.
    fn learn(
        &mut self,
        settings: &Settings,
        change: impl FnOnce(&mut Learner) -> truerate::Result<()>,
    ) -> truerate::Result<()> {
        let learner = Arc::make_mut(
            self.learner.get_or_insert_with(|| Learner::new(settings.clone()).into()),
        );
        change(learner)?;
        (self.model, self.rows_seen) = (None, learner.rows_seen());
        Ok(())
    }
}

#[pyclass(frozen, module = "truerate._native")]
#[derive(Default)]
pub struct Fit(Shared<State>);

impl Fit {
    /// Puts in place the model of a calibrator that keeps no tally.
    pub fn install(&self, py: Python, model: truerate::Model, rows: usize) -> PyResult<()> {
        warn_unless_converged(py, &model)?;
        let state = State { learner: None, model: Some(model.into()), rows_seen: rows as u64 };
        self.0.locked(py, true, |old| *old = state);
        Ok(())
    }

    /// Puts a new fit in place. Freeing a large old one takes a while, so this is done without the
    /// GIL.
    pub fn adopt(&self, py: Python, learner: Learner, model: truerate::Model) -> PyResult<()> {
        warn_unless_converged(py, &model)?;
        let rows_seen = learner.rows_seen();
        let state = State { learner: Some(learner.into()), model: Some(model.into()), rows_seen };
        py.detach(|| drop(self.0.locked_detached(|old| std::mem::replace(old, state))));
        Ok(())
    }
}

/// `method` is "streaming", "presorted", "bayes_sir", or the pooled calibrator's crosses: "auto" or
/// lists of fields.
fn parse_method(method: &Any) -> PyResult<Method> {
    if !method.is_instance_of::<PyString>() {
        return Ok(Method::Pooled(Crosses::Listed(method.extract()?)));
    }
    choose(
        "method",
        method,
        &[
            ("streaming", Method::Streaming),
            ("presorted", Method::Presorted),
            ("bayes_sir", Method::BayesSir),
            ("auto", Method::Pooled(Crosses::Auto)),
        ],
    )
}

/// `settings` is a method, or a tuple of one and its two half-lives in microseconds.
pub fn parse_settings(settings: &Any) -> PyResult<Settings> {
    if !settings.is_instance_of::<PyTuple>() {
        return parse_method(settings).map(Settings::from);
    }
    let (method, slow, fast): (Any, Option<u64>, Option<u64>) = settings.extract()?;
    let [slow, fast] = [slow, fast].map(|count| count.map(Duration::from_micros));
    Settings::new(parse_method(&method)?, HalfLives::new(slow, fast).map_err(raise)?).map_err(raise)
}

pub fn parse_source<'a>(source: Option<&'a Any>) -> PyResult<Option<&'a str>> {
    let parse = |tag: &'a Any| tag.extract().map_err(|_| wrong_type("source", "a string", tag));
    source.map(parse).transpose()
}

#[pymethods]
impl Fit {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[pyo3(signature = (y_score, y_true, weight, increasing, y_min, y_max, out_of_bounds, /))]
    #[allow(clippy::too_many_arguments)]
    fn fit_isotonic<'py>(
        &self,
        y_score: &Any<'py>,
        y_true: &Any<'py>,
        weight: Option<&Any<'py>>,
        increasing: &Any<'py>,
        y_min: Option<&Any<'py>>,
        y_max: Option<&Any<'py>>,
        out_of_bounds: &Any<'py>,
    ) -> PyResult<()> {
        let out_of_bounds = parse_out_of_bounds(out_of_bounds)?;
        let settings = Isotonic {
            increasing: Scalar::flag("increasing", increasing)?,
            y_min: Scalar::number_or("y_min", y_min, f64::NEG_INFINITY)?,
            y_max: Scalar::number_or("y_max", y_max, f64::INFINITY)?,
            out_of_bounds,
        };
        let (model, rows) = Log::new(y_true, y_score, weight)?
            .measure(|rows| Ok((settings.fit(rows)?, rows.len())))?;
        self.install(y_score.py(), model, rows)
    }

    /// Learns from a batch: `afresh` for `fit`, and otherwise on top of what was learned before.
    #[pyo3(signature = (
        settings, afresh, y_score, y_true, weight, /,
        segments=None, impressions=None, log_negative_rate=None, exposure=None, source=None,
        time=None,
    ))]
    #[allow(clippy::too_many_arguments)]
    fn learn<'py>(
        &self,
        settings: &Any<'py>,
        afresh: bool,
        y_score: &Any<'py>,
        y_true: &Any<'py>,
        weight: Option<&Any<'py>>,
        segments: Option<&Any<'py>>,
        impressions: Option<&Any<'py>>,
        log_negative_rate: Option<&Any<'py>>,
        exposure: Option<&Any<'py>>,
        source: Option<&Any<'py>>,
        time: Option<&Any<'py>>,
    ) -> PyResult<()> {
        let (py, settings) = (y_score.py(), parse_settings(settings)?);
        let source = parse_source(source)?;
        let mut log = Log::new(y_true, y_score, weight)?;
        log.adjust(impressions, log_negative_rate, exposure)?;
        let segments = Segments::all(segments)?;
        let segments = &segments.keys()?;
        let time = time.map(|time| TimeColumn::new("time", time)).transpose()?;
        let times = time.as_ref().map(TimeColumn::times);
        log.with_rows(|rows| {
            let rows = &rows.with_times(times.as_ref());
            if afresh {
                let (learner, model) =
                    run_long(py, || Learner::fit(settings, rows, segments, source))?;
                return self.adopt(py, learner, model);
            }
            let update = |state: &mut State| {
                state.learn(&settings, |learner| learner.update(rows, segments, source))
            };
            if rows.len() <= SHORT_CALL_ROWS {
                return self.0.locked(py, true, update).map_err(raise);
            }
            if settings.method().updates_in_place(rows.len()) {
                return self.0.locked(py, false, update).map_err(raise);
            }
            let batch =
                run_long(py, || Learner::of_rows(settings.clone(), rows, segments, source))?;
            let append = |state: &mut State| {
                state.learn(&settings, |learner| learner.append(batch, "y_score"))
            };
            self.0.locked(py, false, append).map_err(raise)
        })
    }

    #[pyo3(signature = (other, /))]
    fn merge(&self, py: Python, other: &Self) -> PyResult<()> {
        let merged = py.detach(|| match other.0.locked_detached(|state| state.learner.clone()) {
            Some(other) => self.0.locked_detached(|state| {
                state.learn(other.settings(), |learner| learner.merge(&other))
            }),
            None => Ok(()),
        });
        merged.map_err(raise)
    }

    /// The model of every row so far, solved if need be; `None` if no row had weight.
    fn model(&self, py: Python) -> PyResult<Option<Model>> {
        let solved = self
            .0
            .locked(py, true, |state| state.model.clone().ok_or_else(|| state.learner.clone()));
        let learner = match solved {
            Ok(model) => return Ok(Some(Model::new(model))),
            Err(Some(learner)) if !learner.is_empty() => learner,
            Err(_) => return Ok(None),
        };
        let model = Arc::new(run_long(py, || learner.solve())?);
        warn_unless_converged(py, &model)?;
        self.0.locked(py, true, |state| {
            // An update during the solve works on a copy of the learner, which this model does not
            // match.
            if state.learner.as_ref().is_some_and(|current| Arc::ptr_eq(current, &learner)) {
                state.model = Some(Arc::clone(&model));
            }
        });
        Ok(Some(Model::new(model)))
    }

    /// A score, and the steps from it to `model`'s prediction: term, rows, positives, shift and
    /// rate.
    #[pyo3(signature = (model, key, score, /))]
    fn explain<'py>(
        &self,
        model: &Model,
        key: &Any<'py>,
        score: Option<&Any<'py>>,
    ) -> PyResult<(f64, Vec<Explained>)> {
        let (py, model) = (key.py(), &**model.core());
        let score = score.map(|score| Scalar::number("score", score)).transpose()?;
        let learner = self.0.locked(py, true, |state| state.learner.clone());
        let learner =
            learner.ok_or_else(|| PyValueError::new_err("this fit keeps no rows to explain"))?;
        let (score, steps) =
            with_key(model, key, |key| run_long(py, || learner.explain(model, key, score)))?;
        let step = |Contribution { term, rows, positives, shift, rate }| {
            (term, rows, positives, shift, rate)
        };
        Ok((score, steps.into_iter().map(step).collect()))
    }

    #[getter]
    fn rows_seen(&self, py: Python) -> u64 {
        self.0.locked(py, true, |state| state.rows_seen)
    }

    /// A file's contents, with `settings` kept as they are.
    #[pyo3(signature = (settings, /))]
    fn to_bytes<'py>(&self, py: Python<'py>, settings: String) -> Bound<'py, PyBytes> {
        let content = py.detach(|| {
            let State { learner, model, .. } = self.0.locked_detached(|state| state.clone());
            Saved { settings: Some(settings), learner, model }.to_bytes()
        });
        PyBytes::new(py, &content)
    }

    /// The fit in a file's contents, and its settings if it has any.
    #[staticmethod]
    #[pyo3(signature = (content, /))]
    fn from_bytes(py: Python, content: &[u8]) -> PyResult<(Self, Option<String>)> {
        let Saved { settings, learner, model } = run_long(py, || Saved::from_bytes(content))?;
        let rows_seen = learner.as_ref().map_or(0, |learner| learner.rows_seen());
        Ok((Self(Shared::new(State { learner, model, rows_seen })), settings))
    }

    /// Restores the count of a fit that keeps no tally.
    #[pyo3(signature = (rows_seen, /))]
    fn restore_rows_seen(&self, py: Python, rows_seen: u64) {
        self.0.locked(py, true, |state| state.rows_seen = rows_seen);
    }
}
