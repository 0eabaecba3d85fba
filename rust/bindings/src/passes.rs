//! The report on a log that lies on many machines. Whatever travels between them is bytes.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use truerate::report::Evaluator;
use truerate::report::passes::{self, GaucCentre, GroupSums, RangeSums, Ranked};

use crate::call::run_long;
use crate::input::Picked;
use crate::report::{Parts, parts};

pub fn slices(contents: &[PyBackedBytes]) -> Vec<&[u8]> {
    contents.iter().map(|content| &**content).collect()
}

fn ranked(of_base: bool) -> Ranked {
    if of_base { Ranked::BaseScore } else { Ranked::Score }
}

/// It belongs to one call, and so to one thread. Reporting uses it up.
#[pyclass(module = "truerate._native")]
pub struct Draft(Option<passes::Draft>);

fn reported() -> PyErr {
    PyValueError::new_err("this draft has been reported")
}

impl Draft {
    fn run<T: Send>(
        &mut self,
        py: Python,
        job: impl FnOnce(&mut passes::Draft) -> truerate::Result<T> + Send,
    ) -> PyResult<T> {
        let draft = self.0.as_mut().ok_or_else(reported)?;
        run_long(py, || job(draft))
    }
}

#[pymethods]
impl Draft {
    #[new]
    #[pyo3(signature = (evaluator, /))]
    fn new(py: Python, evaluator: &[u8]) -> PyResult<Self> {
        run_long(py, || passes::Draft::new(&Evaluator::from_bytes(evaluator)?)).map(Some).map(Self)
    }

    #[getter]
    fn rows_seen(&self) -> PyResult<u64> {
        self.0.as_ref().map(passes::Draft::rows_seen).ok_or_else(reported)
    }

    fn guide(&mut self, py: Python) -> PyResult<Vec<u8>> {
        self.run(py, |draft| Ok(draft.guide().to_bytes()))
    }

    #[pyo3(signature = (sums, of_base, /))]
    fn add_ranges(&mut self, py: Python, sums: &[u8], of_base: bool) -> PyResult<()> {
        self.run(py, |draft| draft.add_ranges(RangeSums::from_bytes(sums)?, ranked(of_base)))
    }

    /// Gives the centre that `gauc_spread` takes.
    #[pyo3(signature = (sums, /))]
    fn add_groups(&mut self, py: Python, sums: &[u8]) -> PyResult<(f64, f64)> {
        let centre = self.run(py, |draft| draft.add_groups(&GroupSums::from_bytes(sums)?))?;
        Ok((centre.weight, centre.value))
    }

    #[pyo3(signature = (spreads, /))]
    fn add_gauc_spreads(&mut self, py: Python, spreads: Vec<PyBackedBytes>) -> PyResult<()> {
        self.run(py, |draft| draft.add_gauc_spreads(&slices(&spreads)))
    }

    fn report<'py>(&mut self, py: Python<'py>) -> PyResult<Parts<'py>> {
        let draft = self.0.take().ok_or_else(reported)?;
        parts(py, &py.detach(|| draft.report()))
    }
}

#[pyclass(frozen, module = "truerate._native")]
pub struct Guide(passes::Guide);

#[pymethods]
impl Guide {
    #[new]
    #[pyo3(signature = (content, /))]
    fn new(py: Python, content: &[u8]) -> PyResult<Self> {
        run_long(py, || passes::Guide::from_bytes(content)).map(Self)
    }

    #[pyo3(signature = (log, cuts, /))]
    fn pack(&self, py: Python, log: Picked, cuts: Vec<f64>) -> PyResult<Vec<Vec<u8>>> {
        log.with_log("score", |log| run_long(py, || self.0.pack(log, &cuts)))
    }

    #[pyo3(signature = (blocks, of_base, /))]
    fn sum_range(
        &self,
        py: Python,
        blocks: Vec<PyBackedBytes>,
        of_base: bool,
    ) -> PyResult<Vec<u8>> {
        run_long(py, || Ok(self.0.sum_range(&slices(&blocks), ranked(of_base))?.to_bytes()))
    }

    /// The sums, and the groups for `gauc_spread`.
    #[pyo3(signature = (log, /))]
    fn sum_groups(&self, py: Python, log: Picked) -> PyResult<(Vec<u8>, Vec<u8>)> {
        let (sums, groups) =
            log.with_log("score", |log| run_long(py, || self.0.sum_groups(log)))?;
        Ok((sums.to_bytes(), groups))
    }
}

/// `parts` are in order of score.
#[pyfunction]
#[pyo3(signature = (parts, /))]
pub fn merge_range_sums(py: Python, parts: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    run_long(py, || {
        let mut total = RangeSums::default();
        for part in &parts {
            total.append(&RangeSums::from_bytes(part)?);
        }
        Ok(total.to_bytes())
    })
}

#[pyfunction]
#[pyo3(signature = (parts, /))]
pub fn merge_group_sums(py: Python, parts: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    run_long(py, || {
        let mut total = GroupSums::default();
        for part in &parts {
            total.merge(&GroupSums::from_bytes(part)?);
        }
        Ok(total.to_bytes())
    })
}

#[pyfunction]
#[pyo3(signature = (groups, centre, /))]
pub fn gauc_spread(py: Python, groups: &[u8], centre: (f64, f64)) -> PyResult<Vec<u8>> {
    run_long(py, || GaucCentre { weight: centre.0, value: centre.1 }.spread(groups))
}
