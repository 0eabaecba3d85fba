//! What an `Evaluator` has seen.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use truerate::report::{self, Batch};

use crate::Any;
use crate::call::{SHORT_CALL_ROWS, run, run_long};
use crate::errors::raise;

use crate::input::{Picked, Scalar};
use crate::report::{Parts, parts};
use crate::shared::Shared;

#[pyclass(frozen, module = "truerate._native")]
pub struct Evaluator {
    keep_rows: bool,
    state: Shared<Arc<report::Evaluator>>,
}

impl Evaluator {
    fn of(evaluator: report::Evaluator) -> Self {
        Self { keep_rows: evaluator.keeps_rows(), state: Shared::new(evaluator.into()) }
    }
}

#[pymethods]
impl Evaluator {
    #[new]
    #[pyo3(signature = (keep_rows, /))]
    fn new(keep_rows: &Any) -> PyResult<Self> {
        Ok(Self::of(report::Evaluator::new(Scalar::flag("keep_rows", keep_rows)?)))
    }

    #[pyo3(signature = (log, /))]
    fn update(&self, py: Python, log: Picked) -> PyResult<()> {
        log.with_log("score", |log| {
            let batch = run(py, log.rows.len(), || Batch::new(log, self.keep_rows))?;
            let short = log.rows.len() <= SHORT_CALL_ROWS;
            self.state.locked(py, short, |state| Arc::make_mut(state).add(batch)).map_err(raise)
        })
    }

    #[pyo3(signature = (other, /))]
    fn merge(&self, py: Python, other: &Self) -> PyResult<()> {
        let other = other.state.snapshot(py);
        self.state.locked(py, false, |state| Arc::make_mut(state).merge(&other)).map_err(raise)
    }

    fn report<'py>(&self, py: Python<'py>) -> PyResult<Parts<'py>> {
        let state = self.state.snapshot(py);
        parts(py, &run_long(py, || state.report())?)
    }

    #[getter]
    fn rows_seen(&self, py: Python) -> u64 {
        self.state.locked(py, true, |state| state.rows_seen())
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        let state = self.state.snapshot(py);
        PyBytes::new(py, &py.detach(|| state.to_bytes()))
    }

    #[staticmethod]
    #[pyo3(signature = (content, /))]
    fn from_bytes(py: Python, content: &[u8]) -> PyResult<Self> {
        run_long(py, || report::Evaluator::from_bytes(content)).map(Self::of)
    }
}
