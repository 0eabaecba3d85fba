//! A column of numbers, kept alive for the length of a call.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use truerate::Column;

use super::arrow::{self, Chunks};
use super::numpy::Array;
use super::{Source, Unwrapped};
use crate::errors::bad_value;

/// Numbers that the core can borrow.
pub enum Storage<'py> {
    Array(Array<'py>),
    Arrow(Chunks),
    Doubles(Vec<f64>),
    Signed(Vec<i64>),
    Unsigned(Vec<u64>),
}

impl Storage<'_> {
    #[inline]
    pub fn column<'a>(&'a self, name: &'a str) -> Column<'a> {
        const CHECKED: &str = "the type was checked on the way in";
        match self {
            Self::Array(array) => Column::new(name, array.values().expect(CHECKED)),
            Self::Arrow(chunks) => {
                let mut values =
                    chunks.arrays.iter().map(|array| arrow::values(array).expect(CHECKED));
                let mut column = Column::new(name, values.next().expect("there is always a chunk"));
                values.for_each(|values| column.push(values));
                column
            }
            Self::Doubles(values) => Column::new(name, &values[..]),
            Self::Signed(values) => Column::new(name, &values[..]),
            Self::Unsigned(values) => Column::new(name, &values[..]),
        }
    }
}

pub struct Numbers<'py> {
    argument: &'static str,
    storage: Storage<'py>,
}

pub fn not_numbers(argument: &str, found: impl std::fmt::Display) -> PyErr {
    PyTypeError::new_err(format!("{argument} must hold real numbers, not {found}"))
}

pub fn missing_number(argument: &str, row: usize) -> PyErr {
    bad_value(argument, row, "missing", "drop or fill the rows that have no value")
}

impl<'py> Numbers<'py> {
    #[inline]
    pub fn new(argument: &'static str, column: &Bound<'py, PyAny>) -> PyResult<Self> {
        let storage = match Array::borrow(column) {
            Some(array) if array.values().is_some() => Storage::Array(array),
            _ => Self::convert(argument, column)?,
        };
        Ok(Self { argument, storage })
    }

    /// Values that are known to be numbers.
    pub(super) fn of(argument: &'static str, storage: Storage<'py>) -> Self {
        Self { argument, storage }
    }

    #[inline]
    pub fn optional(
        argument: &'static str,
        column: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Option<Self>> {
        column.map(|column| Self::new(argument, column)).transpose()
    }

    fn convert(argument: &str, column: &Bound<'py, PyAny>) -> PyResult<Storage<'py>> {
        let unwrapped = Unwrapped::new(argument, column, false)?;
        let first_missing = unwrapped.missing_rows().next();
        let storage = match unwrapped.source {
            Source::Array(_) if unwrapped.clock.is_some() => {
                return Err(not_numbers(argument, "times"));
            }
            Source::Array(array) if array.values().is_some() => Storage::Array(array),
            Source::Array(_) => return Err(not_numbers(argument, "strings")),
            Source::Objects(objects) => objects.numbers(argument)?,
            Source::Arrow(chunks) if arrow::clock(chunks.data_type()).is_some() => {
                return Err(not_numbers(argument, "times"));
            }
            Source::Arrow(chunks) => Self::of_arrow(argument, chunks)?,
        };
        first_missing.map_or(Ok(storage), |row| Err(missing_number(argument, row)))
    }

    pub(super) fn of_arrow(argument: &str, chunks: Chunks) -> PyResult<Storage<'py>> {
        if arrow::values(&chunks.arrays[0]).is_some() {
            return Ok(Storage::Arrow(chunks));
        }
        Ok(match arrow::whole_decimals(argument, &chunks)? {
            Some(integers) => Storage::Signed(integers),
            None => {
                let doubles = chunks.arrays.iter().map(|array| arrow::doubles(argument, array));
                Storage::Doubles(doubles.collect::<PyResult<Vec<_>>>()?.concat())
            }
        })
    }

    #[inline]
    pub fn column(&self) -> Column<'_> {
        self.storage.column(self.argument)
    }
}
