//! Copying a strided array, such as one of `predict_proba`'s two columns, on all threads.

use bytemuck::Pod;
use numpy::ndarray::{ArrayViewMut1, Axis};
use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::prelude::*;

use super::numpy::filled;
use crate::{Any, call};

/// A contiguous copy of an aligned array of uint32 or uint64.
#[pyfunction]
#[pyo3(signature = (words, /))]
pub fn contiguous<'py>(words: &Any<'py>) -> PyResult<Any<'py>> {
    match words.cast::<PyArray1<u32>>() {
        Ok(narrow) => copy(narrow),
        Err(_) => copy(words.cast::<PyArray1<u64>>()?),
    }
}

fn copy<'py, T: Element + Pod>(array: &Bound<'py, PyArray1<T>>) -> PyResult<Any<'py>> {
    let (py, borrowed) = (array.py(), array.try_readonly()?);
    let source = borrowed.as_array();
    filled(py, source.len(), |output| {
        call::run(py, source.len(), || {
            truerate::threads::fill(output, |rows, piece| {
                ArrayViewMut1::from(piece).assign(&source.slice_axis(Axis(0), rows.into()));
            })
        })
    })
}
