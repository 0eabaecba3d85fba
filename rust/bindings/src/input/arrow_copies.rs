//! Arrow's numbers that cannot be read as they lie: decimals, half floats and dictionaries.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowNativeTypeOp};
use arrow_schema::DataType;
use pyo3::prelude::*;
use truerate::{Column, Values};

use super::arrow::{Chunks, ticks, values};
use super::categories_of;
use super::numbers::{Storage, not_numbers};
use crate::errors::{bad_value, raise};

/// The type of the values, whether or not they are in a dictionary.
pub fn value_type(data_type: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = data_type { value_type(values) } else { data_type }
}

/// The position of each row's category, or 0 for a null. The array starts at `first_row`.
pub fn positions(argument: &str, first_row: usize, array: &dyn Array) -> PyResult<Vec<usize>> {
    fn of<T: ArrowNativeTypeOp>(keys: &[T]) -> Vec<usize> {
        keys.iter().map(|key| key.as_usize()).collect()
    }
    let coded = array.as_any_dictionary();
    let mut positions = match values(coded.keys()) {
        Some(Values::I8(keys)) => of(keys),
        Some(Values::I16(keys)) => of(keys),
        Some(Values::I32(keys)) => of(keys),
        Some(Values::I64(keys)) => of(keys),
        Some(Values::U8(keys)) => of(keys),
        Some(Values::U16(keys)) => of(keys),
        Some(Values::U32(keys)) => of(keys),
        Some(Values::U64(keys)) => of(keys),
        _ => unreachable!("the type of the positions was checked on the way in"),
    };
    let count = coded.values().len();
    for (row, position) in positions.iter_mut().enumerate().filter(|(_, at)| **at >= count) {
        if coded.keys().is_valid(row) {
            let rule = "there is no such category";
            return Err(bad_value(argument, first_row + row, *position as i64, rule));
        }
        *position = 0;
    }
    Ok(positions)
}

/// Copies an array without a dictionary, given what errors call it and the row that it starts at.
type Copier<T> = fn(&str, usize, &dyn Array) -> PyResult<Vec<T>>;

/// A value for each row, and any for a null.
fn decoded<T: Copy + Default>(
    argument: &str,
    chunks: &Chunks,
    copy: Copier<T>,
) -> PyResult<Vec<T>> {
    let mut all = Vec::with_capacity(chunks.len());
    for array in &chunks.arrays {
        let Some(coded) = array.as_any_dictionary_opt() else {
            all.extend(copy(argument, all.len(), array)?);
            continue;
        };
        let categories = Chunks::new(vec![coded.values().clone()]);
        let categories = decoded(&categories_of(argument), &categories, copy)?;
        let positions = positions(argument, all.len(), array)?;
        all.extend(positions.iter().map(|&at| categories.get(at).copied().unwrap_or_default()));
    }
    Ok(all)
}

/// Ticks, 64-bit integers, or decimals without a fraction, as warehouses store ids.
pub fn integers(argument: &str, chunks: &Chunks) -> PyResult<Vec<i64>> {
    decoded(argument, chunks, |argument, first_row, array| {
        let widened = |values: &[i32]| values.iter().copied().map(i64::from).collect();
        match (values(array), array.data_type()) {
            (Some(Values::I32(values)), _) => Ok(widened(values)),
            (Some(Values::I64(values)), _) => Ok(values.to_vec()),
            (_, DataType::Duration(_)) => {
                Ok(ticks(array).as_primitive::<Int64Type>().values().to_vec())
            }
            (_, DataType::Decimal32(..)) => {
                Ok(widened(array.as_primitive::<Decimal32Type>().values()))
            }
            (_, DataType::Decimal64(..)) => {
                Ok(array.as_primitive::<Decimal64Type>().values().to_vec())
            }
            _ => {
                let narrowed = |(row, value): (usize, Option<i128>)| {
                    let (value, rule) = (value.unwrap_or(0), "whole decimals must fit int64");
                    value.try_into().map_err(|_| bad_value(argument, row, value, rule))
                };
                (first_row..).zip(array.as_primitive::<Decimal128Type>()).map(narrowed).collect()
            }
        }
    })
}

pub fn is_whole_decimal(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, Decimal32(_, 0) | Decimal64(_, 0) | Decimal128(_, 0))
}

/// A copy of a column of numbers, in which 64-bit integers stay exact.
pub fn numbers<'py>(argument: &str, chunks: &Chunks) -> PyResult<Storage<'py>> {
    use DataType::*;
    match value_type(chunks.data_type()) {
        UInt64 => decoded(argument, chunks, |_, _, array| {
            Ok(array.as_primitive::<UInt64Type>().values().to_vec())
        })
        .map(Storage::Unsigned),
        whole if *whole == Int64 || is_whole_decimal(whole) => {
            integers(argument, chunks).map(Storage::Signed)
        }
        Null | Boolean | Decimal32(..) | Decimal64(..) | Decimal128(..) => {
            decoded(argument, chunks, doubles).map(Storage::Doubles)
        }
        number if number.is_integer() || number.is_floating() => {
            decoded(argument, chunks, doubles).map(Storage::Doubles)
        }
        other if other.is_string() => Err(not_numbers(argument, "strings")),
        other => Err(not_numbers(argument, other)),
    }
}

fn doubles(argument: &str, _: usize, array: &dyn Array) -> PyResult<Vec<f64>> {
    fn of<T: ArrowPrimitiveType>(array: &dyn Array, double: impl Fn(T::Native) -> f64) -> Vec<f64> {
        array.as_primitive::<T>().values().iter().map(|&value| double(value)).collect()
    }
    let unit = |scale: &i8| 10f64.powi((*scale).into());
    Ok(match array.data_type() {
        // A category that no row uses may be NaN.
        DataType::Float64 => of::<Float64Type>(array, |value| value),
        DataType::Float32 => of::<Float32Type>(array, f64::from),
        DataType::Float16 => of::<Float16Type>(array, |value| value.to_f64()),
        DataType::Decimal32(_, scale) => {
            of::<Decimal32Type>(array, |value| value as f64 / unit(scale))
        }
        DataType::Decimal64(_, scale) => {
            of::<Decimal64Type>(array, |value| value as f64 / unit(scale))
        }
        DataType::Decimal128(_, scale) => {
            of::<Decimal128Type>(array, |value| value as f64 / unit(scale))
        }
        _ => match values(array) {
            Some(integers) => Column::new(argument, integers).to_doubles().map_err(raise)?,
            None => vec![f64::NAN; array.len()],
        },
    })
}
