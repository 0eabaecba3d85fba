//! Results as arrays, and as the read-only columns of a `Table`.

use std::collections::hash_map::{Entry, HashMap};

use bytemuck::Pod;
use numpy::{Element, PyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};
use pyo3::{IntoPyObjectExt, intern};
use truerate::keys::{Key, KeyKind};
use truerate::{Column, Operand, Output};

use crate::call::{breathe, run};
use crate::errors::raise;
use crate::input::LONG_KEY_BYTES;
use crate::input::numpy::{filled, freeze};

/// Arrays or figures by name.
pub type Columns<'py> = Bound<'py, PyDict>;

/// A column's name, and its value in a row.
type TableColumn<T> = (&'static str, fn(&T) -> f64);

/// The columns of a table of `rows`.
pub fn table<'py, 'r, T: 'r>(
    py: Python<'py>,
    rows: impl ExactSizeIterator<Item = &'r T> + Clone,
    columns: &[TableColumn<T>],
) -> PyResult<Bound<'py, PyDict>> {
    let table = PyDict::new(py);
    for (name, value) in columns {
        put(&table, &PyString::new(py, name), rows.clone().map(value))?;
    }
    Ok(table)
}

/// Adds a column of doubles to `table`.
pub fn put(
    table: &Bound<PyDict>,
    name: &Bound<PyString>,
    values: impl ExactSizeIterator<Item = f64>,
) -> PyResult<()> {
    put_array(table, name, &array(table.py(), values)?)
}

pub fn put_array(
    table: &Bound<PyDict>,
    name: &Bound<PyString>,
    array: &Bound<PyAny>,
) -> PyResult<()> {
    freeze(array)?;
    table.set_item(name, array)
}

fn array<'py, T: Element + Pod>(
    py: Python<'py>,
    values: impl ExactSizeIterator<Item = T>,
) -> PyResult<Bound<'py, PyAny>> {
    filled(py, values.len(), |output| {
        output.iter_mut().zip(values).for_each(|(output, value)| *output = value);
        Ok(())
    })
}

/// Keys in NumPy's own type where one holds them all, and otherwise as objects with `None` for the
/// missing key. Times with a zone are given in UTC.
pub fn key_array<'py, 'k>(
    py: Python<'py>,
    kind: Option<KeyKind>,
    keys: impl ExactSizeIterator<Item = Key<'k>> + Clone,
) -> PyResult<Bound<'py, PyAny>> {
    const NOT_A_TIME: i64 = i64::MIN;
    let all_within = |low: i128, high: i128| {
        keys.clone().all(|key| matches!(key, Key::Integer(value) if (low..=high).contains(&value)))
    };
    let words = || {
        array(
            py,
            keys.clone()
                .map(|key| if let Key::Integer(value) = key { value as i64 } else { NOT_A_TIME }),
        )
    };
    match kind {
        Some(KeyKind::Date | KeyKind::Instant) => {
            words()?.call_method1(intern!(py, "view"), ("datetime64[us]",))
        }
        Some(KeyKind::Bool) if all_within(0, 1) => {
            words()?.call_method1(intern!(py, "astype"), ("bool",))
        }
        Some(KeyKind::Integer) if all_within(i64::MIN.into(), i64::MAX.into()) => words(),
        Some(KeyKind::Integer) if all_within(0, u64::MAX.into()) => {
            words()?.call_method1(intern!(py, "view"), ("uint64",))
        }
        _ => {
            let object = |key| match (key, kind) {
                (Key::Missing, _) => Ok(py.None()),
                (Key::Integer(value), Some(KeyKind::Bool)) => (value != 0).into_py_any(py),
                (Key::Integer(value), _) => value.into_py_any(py),
                (Key::Text(text), Some(KeyKind::Text)) => {
                    PyString::from_bytes(py, text)?.into_py_any(py)
                }
                (Key::Text(bytes), _) => PyBytes::new(py, bytes).into_py_any(py),
            };
            // The rows that have one key have it at one address.
            let mut long_keys = HashMap::new();
            let objects = keys.enumerate().map(|(row, key)| {
                breathe(py, row)?;
                match key {
                    Key::Text(text) if text.len() > LONG_KEY_BYTES => {
                        let shared = match long_keys.entry((text.as_ptr(), text.len())) {
                            Entry::Occupied(made) => made.into_mut(),
                            Entry::Vacant(place) => place.insert(object(key)?),
                        };
                        Ok(shared.clone_ref(py))
                    }
                    _ => object(key),
                }
            });
            Ok(PyArray1::from_slice(py, &objects.collect::<PyResult<Vec<_>>>()?).into_any())
        }
    }
}

/// One key as a Python value.
pub fn key_object<'py>(
    py: Python<'py>,
    kind: Option<KeyKind>,
    key: Key,
) -> PyResult<Bound<'py, PyAny>> {
    key_array(py, kind, [key].into_iter())?.call_method0(intern!(py, "item"))
}

/// What `formula` writes for each of `rows`, or a float if there are none because every input is
/// one number. It is float32 if all the columns among `like` are.
pub fn by_row<'py, 'o, 'a: 'o>(
    py: Python<'py>,
    rows: Option<usize>,
    like: impl IntoIterator<Item = &'o Operand<'a>>,
    formula: impl FnOnce(Output) -> truerate::Result<()> + Send,
) -> PyResult<Bound<'py, PyAny>> {
    let Some(rows) = rows else {
        let mut value = [0.0];
        formula(Output::F64(&mut value)).map_err(raise)?;
        return value[0].into_bound_py_any(py);
    };
    let mut columns = like.into_iter().filter_map(Operand::column).peekable();
    if columns.peek().is_some() && columns.all(Column::is_float32) {
        filled(py, rows, |output| run(py, rows, || formula(Output::F32(output))))
    } else {
        filled(py, rows, |output| run(py, rows, || formula(Output::F64(output))))
    }
}
