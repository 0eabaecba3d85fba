//! Columns of Python objects.

use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use truerate::keys::{Key, KeyKind, Missing, TextList};

use super::builtins;
use super::keys::Held;
use super::long_texts::{LONG_KEY_BYTES, LongTexts};
use super::numbers::{Storage, missing_number};
use super::numpy::Array;
use super::scalar::{Scalar, exact_double};
use crate::call::{SHORT_CALL_ROWS, breathe};
use crate::errors::{bad_type, bad_value};

pub enum Objects<'py> {
    List(Bound<'py, PyList>),
    Tuple(Bound<'py, PyTuple>),
    /// Boxed, so that every variant fills the same word. Otherwise the optimiser tests the array's
    /// unset fields ahead of the variant, which does no harm but which valgrind reports.
    Array(Box<Array<'py>>),
}

/// Integers that all fit `i64` or all fit `u64`.
#[derive(Default)]
struct Integers {
    words: Vec<u64>,
    any_negative: bool,
    any_unsigned: bool,
}

impl Integers {
    /// Appends `value` unless no one type would hold them all.
    #[inline(always)]
    fn try_push(&mut self, value: i128) -> bool {
        let (negative, unsigned) =
            (self.any_negative | (value < 0), self.any_unsigned | (value > i64::MAX.into()));
        let fits =
            !(negative && unsigned) && (i128::from(i64::MIN)..=u64::MAX.into()).contains(&value);
        if fits {
            (self.any_negative, self.any_unsigned) = (negative, unsigned);
            self.words.push(value as u64);
        }
        fits
    }

    fn finish<'py>(self) -> Storage<'py> {
        if self.any_unsigned {
            Storage::Unsigned(self.words)
        } else {
            Storage::Signed(bytemuck::cast_vec(self.words))
        }
    }
}

impl<'py> Objects<'py> {
    pub fn of_sequence(column: &Bound<'py, PyAny>) -> Option<Self> {
        let list = column.cast::<PyList>().ok().cloned().map(Self::List);
        list.or_else(|| column.cast::<PyTuple>().ok().cloned().map(Self::Tuple))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::List(list) => list.len(),
            Self::Tuple(tuple) => tuple.len(),
            Self::Array(array) => array.len(),
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> PyResult<Bound<'py, PyAny>> {
        match self {
            Self::List(list) => list.get_item(row),
            Self::Tuple(tuple) => tuple.get_item(row),
            Self::Array(array) => array.object(row),
        }
    }

    #[inline(always)]
    fn scalar(&self, row: usize) -> PyResult<Scalar<'py>> {
        let object = self.get(row)?;
        breathe(object.py(), row)?;
        Scalar::new(object)
    }

    /// Has `take` read the items from `start` on until it gives up, or until it is time to let other threads in.
    /// Returns the row that is next.
    #[inline(always)]
    fn take_while(
        &self,
        start: usize,
        len: usize,
        mut take: impl FnMut(usize) -> Option<()>,
    ) -> usize {
        let end = len.min(start | (SHORT_CALL_ROWS - 1));
        (start..end).find(|&row| take(row).is_none()).unwrap_or(end)
    }

    /// The objects as integers if they all are, so that large ones rank exactly; otherwise as
    /// doubles.
    pub fn numbers(&self, argument: &str) -> PyResult<Storage<'py>> {
        let len = self.len();
        let mut integers = Integers { words: truerate::large_buffer(len), ..Integers::default() };
        loop {
            let row = self.take_while(integers.words.len(), len, |row| {
                integers.try_push(builtins::integer(self, row, true)?.into()).then_some(())
            });
            if row == len {
                return Ok(integers.finish());
            }
            match self.scalar(row)? {
                Scalar::Bool(flag) if integers.try_push(flag.into()) => {}
                Scalar::Integer(value) if integers.try_push(value) => {}
                _ => return self.doubles(argument, len, integers.words),
            }
        }
    }

    fn doubles(&self, argument: &str, len: usize, buffer: Vec<u64>) -> PyResult<Storage<'py>> {
        let mut doubles: Vec<f64> = bytemuck::cast_vec(buffer);
        doubles.clear();
        loop {
            let row = self.take_while(doubles.len(), len, |row| {
                builtins::float(self, row).map(|value| doubles.push(value))
            });
            if row == len {
                return Ok(Storage::Doubles(doubles));
            }
            doubles.push(match self.scalar(row)? {
                Scalar::Float(value, _) => value,
                Scalar::Bool(flag) => flag.into(),
                Scalar::Integer(value) => exact_double(argument, row, value)?,
                Scalar::Missing => return Err(missing_number(argument, row)),
                _ => {
                    return Err(bad_type(
                        argument,
                        row,
                        &self.get(row)?,
                        "values must be real numbers",
                    ));
                }
            });
        }
    }

    /// The objects as keys of one type. Rows in `missing` are skipped, and missing keys are added
    /// to it.
    pub fn keys(
        &self,
        argument: &str,
        missing: &mut Missing,
    ) -> PyResult<(Option<KeyKind>, Held<'py>)> {
        let (len, any_masked) = (self.len(), missing.count() > 0);
        let (mut kind, mut integers, mut texts) =
            (None::<KeyKind>, Integers::default(), TextList::default());
        let (mut long, mut next) = (LongTexts::default(), 0);
        loop {
            let row = match kind.filter(|_| !any_masked) {
                Some(KeyKind::Text) => {
                    self.take_while(next, len, |row| builtins::push_text(self, row, &mut texts))
                }
                Some(KeyKind::Integer) => self.take_while(next, len, |row| {
                    integers.try_push(builtins::integer(self, row, false)?.into()).then_some(())
                }),
                _ => next,
            };
            if row == len {
                break;
            }
            next = row + 1;
            let scalar = if any_masked && missing.contains(row) {
                Scalar::Missing
            } else {
                self.scalar(row)?
            };
            let key = scalar.key(argument, row)?;
            match (kind, key.kind) {
                (Some(known), Some(new)) if known != new => {
                    let Some(unified) = known.unify(new) else {
                        let rule = format!(
                            "keys must all be of one type, and earlier ones are of type {}",
                            known.name()
                        );
                        return Err(bad_type(argument, row, &self.get(row)?, &rule));
                    };
                    kind = Some(unified);
                }
                (None, Some(first)) => {
                    kind = Some(first);
                    // Every earlier row is missing.
                    if first.is_text() {
                        texts = TextList::with_capacity(len);
                        (0..row).for_each(|_| texts.push(&[]));
                    } else {
                        integers.words = truerate::large_buffer(len);
                        integers.words.resize(row, 0);
                    }
                }
                _ => {}
            }
            match key.key {
                Key::Text(text) if text.len() > LONG_KEY_BYTES => {
                    long.keep(row, &scalar)?;
                    texts.push(&[]);
                }
                Key::Text(text) => texts.push(text),
                Key::Integer(value) if integers.try_push(value) => {}
                Key::Integer(value) => {
                    return Err(bad_value(
                        argument,
                        row,
                        value,
                        "integer keys must all fit int64, or all fit uint64",
                    ));
                }
                Key::Missing => {
                    missing.insert(row);
                    if kind.is_some_and(KeyKind::is_text) {
                        texts.push(&[])
                    } else {
                        integers.words.push(0)
                    }
                }
            }
        }
        Ok((
            kind,
            if kind.is_some_and(KeyKind::is_text) {
                long.among(texts)
            } else {
                Held::Numbers(integers.finish())
            },
        ))
    }
}
