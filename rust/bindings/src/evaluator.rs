//! What an `Evaluator` has seen. As for a `Fit`, long work happens outside the lock, and no thread
//! waits for the GIL while it holds the lock.

use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use truerate::report::{self, Batch};

use crate::Any;
use crate::call::{SHORT_CALL_ROWS, run, run_long};
use crate::errors::raise;
use crate::fork::without_forks;
use crate::input::Scalar;
use crate::report::{Parts, Picked, parts};

type State = Arc<report::Evaluator>;

#[pyclass(frozen, module = "truerate._native")]
pub struct Evaluator {
    keep_rows: bool,
    state: Mutex<State>,
}

impl Evaluator {
    fn of(evaluator: report::Evaluator) -> Self {
        Self { keep_rows: evaluator.keeps_rows(), state: Mutex::new(evaluator.into()) }
    }

    /// Runs `job` under the lock. A short one keeps the GIL unless it has to wait.
    fn locked<T: Send>(
        &self,
        py: Python,
        short: bool,
        job: impl FnOnce(&mut State) -> T + Send,
    ) -> T {
        if short && let Ok(mut state) = self.state.try_lock() {
            return job(&mut state);
        }
        let lock = || self.state.lock().unwrap_or_else(PoisonError::into_inner);
        py.detach(|| without_forks(|| job(&mut lock())))
    }

    fn snapshot(&self, py: Python) -> State {
        self.locked(py, true, |state| Arc::clone(state))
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
            self.locked(py, short, |state| Arc::make_mut(state).add(batch)).map_err(raise)
        })
    }

    #[pyo3(signature = (other, /))]
    fn merge(&self, py: Python, other: &Self) -> PyResult<()> {
        let other = other.snapshot(py);
        self.locked(py, false, |state| Arc::make_mut(state).merge(&other)).map_err(raise)
    }

    fn report<'py>(&self, py: Python<'py>) -> PyResult<Parts<'py>> {
        let state = self.snapshot(py);
        parts(py, &run_long(py, || state.report())?)
    }

    #[getter]
    fn rows_seen(&self, py: Python) -> u64 {
        self.locked(py, true, |state| state.rows_seen())
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        let state = self.snapshot(py);
        PyBytes::new(py, &py.detach(|| state.to_bytes()))
    }

    #[staticmethod]
    #[pyo3(signature = (content, /))]
    fn from_bytes(py: Python, content: &[u8]) -> PyResult<Self> {
        run_long(py, || report::Evaluator::from_bytes(content)).map(Self::of)
    }
}
