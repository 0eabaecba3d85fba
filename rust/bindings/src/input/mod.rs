//! The one way in for every container.
//!
//! Plain NumPy arrays, lists and Arrow columns are read here. `truerate._containers` turns
//! everything else into one of those three.

mod arrow;
mod arrow_checks;
mod arrow_copies;
mod arrow_texts;
mod builtins;
mod keys;
mod log;
mod long_texts;
mod numbers;
pub mod numpy;
mod objects;
mod operands;
mod picked;
mod scalar;
mod segments;
mod strided;
mod times;

use ::numpy::PyUntypedArray;
pub use builtins::array_of_builtins;
pub use keys::KeyColumn;
pub use log::Log;
pub use long_texts::LONG_KEY_BYTES;
pub use numbers::Numbers;
pub use operands::NumberOrColumn;
pub use picked::Picked;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyTuple};
pub use scalar::Scalar;
pub use segments::Segments;
pub use strided::contiguous;
pub use times::{
    DurationColumn, TimeColumn, duration, duration_in_microseconds, require_plausible,
    text_in_microseconds,
};

use self::arrow::Chunks;
use self::numpy::Array;
use self::objects::Objects;

/// The module `truerate._containers`.
fn adapters(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(MODULE
        .get_or_try_init(py, || py.import("truerate._containers").map(Bound::unbind))?
        .bind(py))
}

/// For a column of one of the usual types of pandas, Polars or Arrow, `opener` of `truerate._containers`.
fn opener<'py>(column: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    static OPENER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = column.py();
    let opener =
        OPENER.get_or_try_init(py, || adapters(py)?.getattr("opener").map(Bound::unbind))?;
    opener.bind(py).call1((column.get_type(),))?.extract().map_err(Into::into)
}

/// Whether `object` is surely a column.
fn is_column(object: &Bound<PyAny>) -> PyResult<bool> {
    Ok(opener(object)?.is_some())
}

/// The NumPy array or the exporter of Arrow data in `column`, if it can be had quickly.
fn opened<'py>(column: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let Some(open) = opener(column)? else { return Ok(None) };
    Ok(Some(open.call1((column,))?).filter(|values| !values.is_none()))
}

/// What errors call the categories of `argument`, whose positions are not its rows.
fn categories_of(argument: &str) -> String {
    format!("the categories of {argument}")
}

/// A column's values, in a form that is read here.
enum Source<'py> {
    Array(Array<'py>),
    Objects(Objects<'py>),
    Arrow(Chunks),
}

impl<'py> Source<'py> {
    /// `column` if it is a plain array or a flat list, which need no adapter.
    #[inline]
    fn plain(column: &Bound<'py, PyAny>) -> Option<Self> {
        if let Some(array) = Array::borrow(column) {
            return Some(if array.holds_objects() {
                Self::Objects(Objects::Array(array.into()))
            } else {
                Self::Array(array)
            });
        }
        let objects = Objects::of_sequence(column)?;
        let is_nested = |first: Bound<PyAny>| {
            first.is_instance_of::<PyList>() || first.is_instance_of::<PyTuple>()
        };
        (objects.len() == 0 || !objects.get(0).is_ok_and(is_nested))
            .then_some(Self::Objects(objects))
    }
}

/// A column taken out of its container; see `Unwrapped` in `truerate._containers`.
struct Unwrapped<'py> {
    source: Source<'py>,
    missing: Option<Array<'py>>,
    categories: Option<Bound<'py, PyAny>>,
    /// For times: the nanoseconds in one tick, and whether they have a zone.
    clock: Option<(i64, bool)>,
}

impl<'py> From<Source<'py>> for Unwrapped<'py> {
    #[inline]
    fn from(source: Source<'py>) -> Self {
        Self { source, missing: None, categories: None, clock: None }
    }
}

impl<'py> Unwrapped<'py> {
    #[inline]
    fn new(argument: &str, column: &Bound<'py, PyAny>, as_keys: bool) -> PyResult<Self> {
        match Source::plain(column) {
            Some(source) => Ok(source.into()),
            None => Self::adapt(argument, column, as_keys),
        }
    }

    fn adapt(argument: &str, column: &Bound<'py, PyAny>, as_keys: bool) -> PyResult<Self> {
        let py = column.py();
        if let Some(values) = opened(column)? {
            if !values.is_instance_of::<PyUntypedArray>() {
                return Ok(Source::Arrow(Chunks::import(argument, &values)?).into());
            }
            if let Some(source) = Source::plain(&values) {
                return Ok(source.into());
            }
        }
        let unwrapped =
            adapters(py)?.call_method1(pyo3::intern!(py, "unwrap"), (column, argument, as_keys))?;
        let (values, missing, categories, clock): (Bound<PyAny>, Bound<PyAny>, _, _) =
            unwrapped.extract()?;
        let source = match Source::plain(&values) {
            Some(source) => source,
            None => Source::Arrow(Chunks::import(argument, &values)?),
        };
        Ok(Self { source, missing: Array::borrow(&missing), categories, clock })
    }

    /// The rows that the container marks as missing, in order.
    fn missing_rows(&self) -> impl Iterator<Item = usize> {
        let flags = self.missing.iter().flat_map(|flags| flags.items::<u8>());
        let masked = flags.enumerate().filter(|(_, flag)| **flag != 0).map(|(row, _)| row);
        let chunks = if let Source::Arrow(chunks) = &self.source { Some(chunks) } else { None };
        masked.chain(chunks.into_iter().flat_map(Chunks::null_rows))
    }
}
