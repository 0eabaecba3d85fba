//! Floats, integers and strings of the exact built-in types, read where they lie.
//!
//! Counting a reference is a call under the stable ABI, and costs as much as reading the value.
//! Reading these types runs no Python code, so under the GIL the container keeps an item alive.
//! Each function gives up on any other item, which is left to [`super::Scalar`].
#![allow(unsafe_code)]

use numpy::{Element, PyArray1};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::LONG_KEY_BYTES;
use super::objects::Objects;
use crate::Any;
use crate::call::breathe;

/// Calls `read`, which must run no Python code, on one item.
#[inline(always)]
fn peek<T>(
    objects: &Objects,
    row: usize,
    read: impl FnOnce(*mut ffi::PyObject) -> Option<T>,
) -> Option<T> {
    if cfg!(Py_GIL_DISABLED) {
        return read(objects.get(row).ok()?.as_ptr());
    }
    let item = match objects {
        // SAFETY: this is a list, and the call checks the index.
        Objects::List(list) => unsafe { ffi::PyList_GetItem(list.as_ptr(), row as isize) },
        Objects::Tuple(tuple) => tuple.get_borrowed_item(row).ok()?.as_ptr(),
        Objects::Array(array) => array.items::<usize>()[row] as *mut ffi::PyObject,
    };
    if item.is_null() { give_up() } else { read(item) }
}

#[cold]
fn give_up<T>() -> Option<T> {
    // SAFETY: an `Objects` shows that this thread is attached.
    unsafe { ffi::PyErr_Clear() };
    None
}

#[inline(always)]
pub fn float(objects: &Objects, row: usize) -> Option<f64> {
    // SAFETY: the item is live, and its type is checked.
    peek(objects, row, |item| unsafe {
        (ffi::PyFloat_CheckExact(item) != 0).then(|| ffi::PyFloat_AsDouble(item))
    })
}

/// An `int` that fits; or, with `or_bool`, a `bool`.
#[inline(always)]
pub fn integer(objects: &Objects, row: usize, or_bool: bool) -> Option<i64> {
    // SAFETY: the item is live, and its type is checked. Overflow sets no exception.
    peek(objects, row, |item| unsafe {
        if ffi::PyLong_CheckExact(item) == 0 && !(or_bool && ffi::PyBool_Check(item) != 0) {
            return None;
        }
        let mut overflow = 0;
        let value = ffi::PyLong_AsLongLongAndOverflow(item, &mut overflow);
        (overflow == 0).then_some(value)
    })
}

/// Appends a short `str` to `texts`.
#[inline(always)]
pub fn push_text(
    objects: &Objects,
    row: usize,
    texts: &mut truerate::keys::TextList,
) -> Option<()> {
    // SAFETY: the item is live, its type is checked, and it owns the `len` bytes.
    peek(objects, row, |item| unsafe {
        if ffi::PyUnicode_CheckExact(item) == 0 {
            return None;
        }
        let mut len = 0;
        let bytes = ffi::PyUnicode_AsUTF8AndSize(item, &mut len);
        if bytes.is_null() {
            return give_up();
        }
        let text = std::slice::from_raw_parts(bytes.cast(), len as usize);
        (text.len() <= LONG_KEY_BYTES).then(|| texts.push(text))
    })
}

/// The array that NumPy would make of a list of only floats or only integers; `None` for any other.
#[pyfunction]
#[pyo3(signature = (list, /))]
pub fn array_of_builtins<'py>(list: Bound<'py, PyList>) -> PyResult<Option<Any<'py>>> {
    let (py, objects) = (list.py(), Objects::List(list));
    match array_of(py, objects.len(), |row| float(&objects, row))? {
        None => array_of(py, objects.len(), |row| integer(&objects, row, false)),
        floats => Ok(floats),
    }
}

fn array_of<T: Element>(
    py: Python<'_>,
    len: usize,
    read: impl Fn(usize) -> Option<T>,
) -> PyResult<Option<Any<'_>>> {
    let mut values = truerate::large_buffer(len);
    for row in 0..len {
        breathe(py, row)?;
        let Some(value) = read(row) else { return Ok(None) };
        values.push(value);
    }
    Ok(Some(PyArray1::from_vec(py, values).into_any()))
}
