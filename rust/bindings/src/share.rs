//! One fit of a log that lies on many machines.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;
use truerate::calibrators::{self, Single};

use crate::Any;
use crate::call::run_long;
use crate::fit::{Fit, parse_settings, parse_source};
use crate::input::{Picked, TimeColumn};
use crate::passes::slices;
use crate::single::parse;

/// It belongs to one task, and so to one thread.
#[pyclass(module = "truerate._native")]
pub struct Share(calibrators::Share);

#[pymethods]
impl Share {
    #[new]
    #[pyo3(signature = (settings, /))]
    fn new(settings: &Any) -> PyResult<Self> {
        parse_settings(settings).map(calibrators::Share::new).map(Self)
    }

    #[pyo3(signature = (log, time, source, /))]
    fn add(
        &mut self,
        py: Python,
        log: Picked,
        time: Option<&Any>,
        source: Option<&Any>,
    ) -> PyResult<()> {
        let source = parse_source(source)?;
        let time = time.map(|time| TimeColumn::new("time", time)).transpose()?;
        let times = time.as_ref().map(TimeColumn::times);
        log.with_log("score", |log| {
            run_long(py, || self.0.add(&log.rows.with_times(times.as_ref()), log.segments, source))
        })
    }

    #[staticmethod]
    #[pyo3(signature = (blocks, increasing, /))]
    fn of_range(py: Python, blocks: Vec<PyBackedBytes>, increasing: bool) -> PyResult<Self> {
        run_long(py, || calibrators::Share::of_range(&slices(&blocks), increasing)).map(Self)
    }

    #[pyo3(signature = (other, /))]
    fn append(&mut self, py: Python, other: &[u8]) -> PyResult<()> {
        run_long(py, || self.0.append(calibrators::Share::from_bytes(other)?))
    }

    #[pyo3(signature = (fit, /))]
    fn fit(&self, py: Python, fit: &Fit) -> PyResult<()> {
        let (learner, model) = run_long(py, || self.0.fit())?;
        fit.adopt(py, learner, model)
    }

    #[pyo3(signature = (fit, parameters, /))]
    fn fit_isotonic(&self, fit: &Fit, parameters: &Bound<PyDict>) -> PyResult<()> {
        let (py, Single::Isotonic(settings)) = (parameters.py(), parse("Isotonic", parameters)?)
        else {
            return Err(PyTypeError::new_err("the parameters are not Isotonic's"));
        };
        let model = run_long(py, || self.0.fit_isotonic(&settings))?;
        fit.install(py, model, self.0.rows_seen() as usize)
    }

    fn to_bytes(&self, py: Python) -> Vec<u8> {
        py.detach(|| self.0.to_bytes())
    }

    #[staticmethod]
    #[pyo3(signature = (content, /))]
    fn from_bytes(py: Python, content: &[u8]) -> PyResult<Self> {
        run_long(py, || calibrators::Share::from_bytes(content)).map(Self)
    }
}

/// The blocks that `Share.of_range` takes.
#[pyfunction]
#[pyo3(signature = (log, cuts, /))]
pub fn pack_targets(py: Python, log: Picked, cuts: Vec<f64>) -> PyResult<Vec<Vec<u8>>> {
    log.with_log("score", |log| run_long(py, || calibrators::Share::pack(&log.rows, &cuts)))
}
