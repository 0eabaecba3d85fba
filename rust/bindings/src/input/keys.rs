//! A column of keys, kept alive for the length of a call.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, make_array};
use arrow_schema::DataType;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use truerate::keys::{KeyKind, KeyValues, Missing, TextList};
use truerate::{Keys, Values};

use super::arrow::{self, Chunks};
use super::arrow_texts::ArrowTexts;
use super::long_texts::MixedTexts;
use super::numbers::Storage;
use super::numpy::Array;
use super::scalar::{INVALID_TEXT, KEY_TYPES, Scalar, microseconds, time_kind};
use super::{Source, Unwrapped, arrow_copies, categories_of};
use crate::call::run;
use crate::errors::bad_value;

pub enum Held<'py> {
    Numbers(Storage<'py>),
    Texts(TextList),
    MixedTexts(MixedTexts),
    ArrowTexts(ArrowTexts),
    Coded(Storage<'py>, Box<KeyColumn<'py>>),
    Constant(Scalar<'py>),
}

pub struct KeyColumn<'py> {
    argument: Cow<'static, str>,
    kind: Option<KeyKind>,
    held: Held<'py>,
    missing: Missing,
}

impl<'py> KeyColumn<'py> {
    pub fn new(
        argument: impl Into<Cow<'static, str>>,
        column: &Bound<'py, PyAny>,
    ) -> PyResult<Self> {
        let argument = argument.into();
        let unwrapped = Unwrapped::new(&argument, column, true)?;
        Self::of_unwrapped(argument, unwrapped)
    }

    /// A column, or one key that stands for every row.
    #[inline]
    pub fn or_constant(argument: Cow<'static, str>, given: &Bound<'py, PyAny>) -> PyResult<Self> {
        if let Some(source) = Source::plain(given) {
            return Self::of_unwrapped(argument, source.into());
        }
        match Scalar::new(given.clone())? {
            Scalar::Other(_) => Self::new(argument, given),
            scalar => {
                let kind = scalar.key(&argument, 0)?.kind;
                Ok(Self {
                    argument,
                    kind,
                    held: Held::Constant(scalar),
                    missing: Missing::default(),
                })
            }
        }
    }

    #[inline]
    fn of_unwrapped(argument: Cow<'static, str>, unwrapped: Unwrapped<'py>) -> PyResult<Self> {
        let mut missing = Missing::default();
        unwrapped.missing_rows().for_each(|row| missing.insert(row));
        let Unwrapped { source, categories, clock, .. } = unwrapped;
        let (kind, held) = match (source, categories, clock) {
            (Source::Array(positions), Some(categories), _) => {
                let mut categories = Self::new(categories_of(&argument), &categories)?;
                // The core blames the row that uses a bad category.
                categories.argument = argument.clone();
                (categories.kind, Held::Coded(Storage::Array(positions), Box::new(categories)))
            }
            (Source::Array(ticks), _, Some(clock)) => {
                times(&argument, &[ticks.values()], clock, &missing)?
            }
            (Source::Array(array), ..) => match array.kind {
                b'b' => (Some(KeyKind::Bool), Held::Numbers(Storage::Array(array))),
                b'S' => (Some(KeyKind::Bytes), Held::Texts(padded_bytes(&array)?)),
                b'U' => (Some(KeyKind::Text), Held::Texts(padded_strings(&argument, &array)?)),
                _ => (Some(KeyKind::Integer), Held::Numbers(Storage::Array(array))),
            },
            (Source::Objects(objects), ..) => objects.keys(&argument, &mut missing)?,
            (Source::Arrow(chunks), ..) => of_arrow(argument.clone(), chunks, &missing)?,
        };
        Ok(Self { argument, kind, held, missing })
    }

    /// The keys, as the field `name`.
    #[inline]
    pub fn keys<'a>(&'a self, name: &'a str) -> PyResult<Keys<'a>> {
        let argument = &*self.argument;
        let values = match &self.held {
            Held::Numbers(numbers) => KeyValues::Numbers(numbers.column(argument)),
            Held::Texts(texts) => KeyValues::Texts(texts),
            Held::MixedTexts(texts) => KeyValues::Texts(texts),
            Held::ArrowTexts(texts) => KeyValues::Texts(texts),
            Held::Coded(positions, categories) => KeyValues::Coded {
                positions: positions.column(argument),
                categories: Box::new(categories.keys(name)?),
            },
            Held::Constant(scalar) => KeyValues::Constant(scalar.key(argument, 0)?.key),
        };
        Ok(Keys { name, argument, kind: self.kind, values, missing: Some(&self.missing) })
    }
}

type Typed<'py> = (Option<KeyKind>, Held<'py>);

fn of_arrow<'py>(
    argument: Cow<'static, str>,
    chunks: Chunks,
    missing: &Missing,
) -> PyResult<Typed<'py>> {
    use DataType::*;
    if let Some(clock) = arrow::clock(chunks.data_type()) {
        let ticks: Vec<_> = chunks.arrays.iter().map(|array| arrow::values(array)).collect();
        return times(&argument, &ticks, clock, missing);
    }
    if arrow_copies::is_whole_decimal(chunks.data_type()) {
        let integers = arrow_copies::integers(&argument, &chunks)?;
        return Ok((Some(KeyKind::Integer), Held::Numbers(Storage::Signed(integers))));
    }
    Ok(match chunks.data_type() {
        Null => (None, Held::Numbers(Storage::Signed(vec![0; chunks.len()]))),
        Boolean => (Some(KeyKind::Bool), Held::Numbers(Storage::Arrow(chunks))),
        Utf8 | LargeUtf8 | Utf8View => {
            (Some(KeyKind::Text), Held::ArrowTexts(ArrowTexts::new(argument, chunks)))
        }
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            (Some(KeyKind::Bytes), Held::ArrowTexts(ArrowTexts::new(argument, chunks)))
        }
        Dictionary(..) => {
            let (positions, categories) = split_dictionaries(&argument, &chunks.arrays)?;
            let categories = KeyColumn::of_unwrapped(argument, Source::Arrow(categories).into())?;
            (categories.kind, Held::Coded(positions, Box::new(categories)))
        }
        _ if arrow::values(&chunks.arrays[0]).is_some() => {
            (Some(KeyKind::Integer), Held::Numbers(Storage::Arrow(chunks)))
        }
        other => {
            return Err(PyTypeError::new_err(format!("{argument} holds {other}; {KEY_TYPES}")));
        }
    })
}

/// Each row's position in one column of categories. Chunks may each have a dictionary of their own.
fn split_dictionaries<'py>(
    argument: &str,
    arrays: &[ArrayRef],
) -> PyResult<(Storage<'py>, Chunks)> {
    let coded = || arrays.iter().map(|array| array.as_any_dictionary());
    let first = arrays[0].as_any_dictionary().values();
    if coded().skip(1).all(|array| array.values().to_data().ptr_eq(&first.to_data())) {
        let positions = coded().map(|array| make_array(array.keys().to_data())).collect();
        return Ok((Storage::Arrow(Chunks::new(positions)), Chunks::new(vec![first.clone()])));
    }
    let (mut positions, mut offset) =
        (Vec::with_capacity(coded().map(|array| array.len()).sum()), 0);
    for array in arrays {
        let own = arrow_copies::positions(argument, positions.len(), array)?;
        positions.extend(own.into_iter().map(|position| (offset + position) as u64));
        offset += array.as_any_dictionary().values().len();
    }
    let categories = Chunks::new(coded().map(|array| array.values().clone()).collect());
    Ok((Storage::Unsigned(positions), categories))
}

fn times<'py>(
    argument: &str,
    ticks: &[Option<Values>],
    (tick, zoned): (i64, bool),
    missing: &Missing,
) -> PyResult<Typed<'py>> {
    let mut keys = Vec::new();
    for chunk in ticks {
        match chunk {
            Some(Values::I32(ticks)) => keys.extend(ticks.iter().copied().map(i64::from)),
            Some(Values::I64(ticks)) => keys.extend_from_slice(ticks),
            _ => unreachable!("ticks are 32 or 64 bits wide"),
        }
    }
    for (row, key) in keys.iter_mut().enumerate().filter(|(row, _)| !missing.contains(*row)) {
        *key = microseconds(argument, row, i128::from(*key) * i128::from(tick))?;
    }
    Ok((Some(time_kind(zoned)), Held::Numbers(Storage::Signed(keys))))
}

/// NumPy pads its fixed-width strings with zeros.
fn unpadded<T: Default + PartialEq>(item: &[T]) -> &[T] {
    &item[..item.iter().rposition(|unit| *unit != T::default()).map_or(0, |last| last + 1)]
}

fn padded_bytes(array: &Array) -> PyResult<TextList> {
    let items = array.items::<u8>().chunks_exact(array.width);
    run(array.py(), array.len(), || {
        let mut texts = TextList::with_capacity(items.len());
        items.for_each(|item| texts.push(unpadded(item)));
        Ok(texts)
    })
}

fn padded_strings(argument: &str, array: &Array) -> PyResult<TextList> {
    let items = array.items::<u32>().chunks_exact(array.width / 4);
    let encode = |item: &[u32], bytes: &mut Vec<u8>| {
        if item.iter().fold(0, |all, unit| all | unit) < 0x80 {
            bytes.extend(item.iter().map(|&unit| unit as u8));
            return Some(());
        }
        item.iter().try_for_each(|&unit| {
            bytes.extend_from_slice(char::from_u32(unit)?.encode_utf8(&mut [0; 4]).as_bytes());
            Some(())
        })
    };
    let texts = run(array.py(), array.len(), || {
        let mut texts = TextList::with_capacity(items.len());
        let bad_row = items
            .map(unpadded)
            .position(|item| texts.push_with(|bytes| encode(item, bytes)).is_none());
        Ok(bad_row.map_or(Ok(texts), Err))
    })?;
    texts.map_err(|row| bad_value(argument, row, "not valid text", INVALID_TEXT))
}
