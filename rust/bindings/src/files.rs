//! What the first bytes of a saved file say of the rest.

use pyo3::prelude::*;
use truerate::model;

use crate::errors::raise;

#[pyfunction]
#[pyo3(signature = (start, /))]
pub fn header_end(start: &[u8]) -> PyResult<usize> {
    model::header_end(start).map_err(raise)
}

#[pyfunction]
#[pyo3(signature = (start, /))]
pub fn file_len(start: &[u8]) -> PyResult<u64> {
    model::file_len(start).map_err(raise)
}
