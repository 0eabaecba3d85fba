//! Columns that come through Arrow's PyCapsule interface.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, make_array};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use truerate::Values;
use truerate::limits::MAX_NULL_ROWS;

use super::arrow_checks::{check_parts, is_flat};

/// The arrays of one column, at least one, all of one type.
pub struct Chunks {
    pub arrays: Vec<ArrayRef>,
    /// The row after each array's last.
    pub ends: Vec<usize>,
}

impl Chunks {
    pub fn new(arrays: Vec<ArrayRef>) -> Self {
        let ends = arrays.iter().scan(0, |end, array| {
            *end += array.len();
            Some(*end)
        });
        Self { ends: ends.collect(), arrays }
    }

    pub fn import(argument: &str, exporter: &Bound<PyAny>) -> PyResult<Self> {
        let py = exporter.py();
        let arrays = if exports_one_array(exporter)? {
            let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) =
                exporter.call_method0(intern!(py, "__arrow_c_array__"))?.extract()?;
            let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
            let array = array.pointer_checked(Some(c"arrow_array"))?.cast::<FFI_ArrowArray>();
            // SAFETY: capsules of these names hold these structures. Moving the array out marks the
            // capsule's copy as released.
            let (schema, array) =
                unsafe { (schema.as_ref(), FFI_ArrowArray::from_raw(array.as_ptr())) };
            type_of(schema).and_then(|data_type| Ok(vec![adopt(array, data_type)?]))
        } else {
            let capsule = exporter
                .call_method0(intern!(py, "__arrow_c_stream__"))?
                .cast_into::<PyCapsule>()?;
            let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast();
            // SAFETY: as above.
            drain(unsafe { FFI_ArrowArrayStream::from_raw(stream.as_ptr()) })
        };
        let arrays = arrays.map_err(|error| match error {
            ArrowError::CDataInterface(_) => {
                PyTypeError::new_err(format!("{argument} cannot be read: {error}"))
            }
            ArrowError::NotYetImplemented(found) => PyTypeError::new_err(format!(
                "{argument} must be one column of plain or dictionary-encoded values, not {found}"
            )),
            _ => PyValueError::new_err(format!("{argument} cannot be read: {error}")),
        })?;
        // A frame of one column stands for that column.
        let only_column = |array: &ArrayRef| match array.as_struct_opt() {
            Some(frame) if frame.num_columns() == 1 && frame.null_count() == 0 => {
                Some(frame.column(0).clone())
            }
            _ => None,
        };
        let column =
            Self::new(arrays.iter().map(only_column).collect::<Option<_>>().unwrap_or(arrays));
        if *column.data_type() == DataType::Null && column.len() > MAX_NULL_ROWS {
            return Err(PyValueError::new_err(format!(
                "{argument} has {} rows of the null type; the most is {MAX_NULL_ROWS}",
                column.len()
            )));
        }
        Ok(column)
    }

    pub fn data_type(&self) -> &DataType {
        self.arrays[0].data_type()
    }

    pub fn len(&self) -> usize {
        self.ends[self.ends.len() - 1]
    }

    pub fn null_rows(&self) -> impl Iterator<Item = usize> {
        self.arrays.iter().zip(&self.ends).flat_map(|(array, end)| {
            let start = end - array.len();
            let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
            nulls.into_iter().flat_map(move |nulls| {
                (0..nulls.len()).filter(move |&row| nulls.is_null(row)).map(move |row| start + row)
            })
        })
    }
}

/// The type is asked, since a Polars column is slow to say that it lacks an attribute.
fn exports_one_array(exporter: &Bound<PyAny>) -> PyResult<bool> {
    let py = exporter.py();
    let (array, stream) = (intern!(py, "__arrow_c_array__"), intern!(py, "__arrow_c_stream__"));
    Ok(exporter.get_type().hasattr(array)? || !exporter.hasattr(stream)?)
}

fn type_of(schema: &FFI_ArrowSchema) -> Result<DataType, ArrowError> {
    if schema.release().is_none() {
        return Err(ArrowError::InvalidArgumentError("its schema has been released".into()));
    }
    // Arrow panics on a name that is not UTF-8 or a child that is absent, and has no other way to
    // read those.
    let data_type = catch_unwind(AssertUnwindSafe(|| DataType::try_from(schema)))
        .map_err(|_| ArrowError::InvalidArgumentError("its schema is malformed".into()))??;
    match &data_type {
        DataType::Struct(fields) if fields.len() == 1 && is_flat(fields[0].data_type()) => {}
        column if is_flat(column) => {}
        other => return Err(ArrowError::NotYetImplemented(other.to_string())),
    }
    Ok(data_type)
}

fn adopt(array: FFI_ArrowArray, data_type: DataType) -> Result<ArrayRef, ArrowError> {
    if array.is_released() {
        return Err(ArrowError::InvalidArgumentError("it has been released".into()));
    }
    check_parts(&array, &data_type)?;
    if data_type == DataType::Null {
        return Ok(arrow_array::new_null_array(&data_type, array.len()));
    }
    // SAFETY: the producer promises that each buffer is as long as the array implies, which no
    // reader can check. Offsets, views and positions of categories are checked as they are read.
    let data = unsafe { from_ffi_and_data_type(array, data_type) }?;
    data.validate()?;
    Ok(make_array(data))
}

/// Arrow's own reader takes only streams of record batches.
fn drain(mut stream: FFI_ArrowArrayStream) -> Result<Vec<ArrayRef>, ArrowError> {
    let (Some(_), Some(get_schema), Some(get_next)) =
        (stream.release(), stream.get_schema(), stream.get_next())
    else {
        return Err(ArrowError::InvalidArgumentError("its stream has been released".into()));
    };
    let mut schema = FFI_ArrowSchema::empty();
    // SAFETY: the stream is live, and `schema` is there to be overwritten.
    if unsafe { get_schema(&mut stream, &mut schema) } != 0 {
        return Err(last_error(&mut stream));
    }
    let (data_type, mut arrays) = (type_of(&schema)?, Vec::new());
    loop {
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: as above.
        if unsafe { get_next(&mut stream, &mut array) } != 0 {
            return Err(last_error(&mut stream));
        }
        if array.is_released() {
            arrays.extend(arrays.is_empty().then(|| arrow_array::new_empty_array(&data_type)));
            return Ok(arrays);
        }
        if !array.is_empty() {
            arrays.push(adopt(array, data_type.clone())?);
        }
    }
}

fn last_error(stream: &mut FFI_ArrowArrayStream) -> ArrowError {
    // SAFETY: the last call failed, so this gives null or a C string that lasts until the next.
    let message =
        stream.get_last_error().map(|get| unsafe { get(stream) }).filter(|text| !text.is_null());
    // SAFETY: as above.
    let message =
        message.map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned());
    ArrowError::ExternalError(message.unwrap_or_else(|| "its stream failed".into()).into())
}

/// The numbers of an array that can be read as they lie; for a time, its ticks.
pub fn values(array: &dyn Array) -> Option<Values<'_>> {
    fn of<T: ArrowPrimitiveType>(array: &dyn Array) -> &[T::Native] {
        array.as_primitive::<T>().values()
    }
    Some(match array.data_type() {
        DataType::Boolean => {
            let bits = array.as_boolean().values();
            Values::Bits { bytes: bits.values(), offset: bits.offset(), len: bits.len() }
        }
        DataType::Int8 => of::<Int8Type>(array).into(),
        DataType::Int16 => of::<Int16Type>(array).into(),
        DataType::Int32 => of::<Int32Type>(array).into(),
        DataType::Int64 => of::<Int64Type>(array).into(),
        DataType::UInt8 => of::<UInt8Type>(array).into(),
        DataType::UInt16 => of::<UInt16Type>(array).into(),
        DataType::UInt32 => of::<UInt32Type>(array).into(),
        DataType::UInt64 => of::<UInt64Type>(array).into(),
        DataType::Float32 => of::<Float32Type>(array).into(),
        DataType::Float64 => of::<Float64Type>(array).into(),
        DataType::Date32 => of::<Date32Type>(array).into(),
        DataType::Date64 => of::<Date64Type>(array).into(),
        DataType::Timestamp(TimeUnit::Second, _) => of::<TimestampSecondType>(array).into(),
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            of::<TimestampMillisecondType>(array).into()
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            of::<TimestampMicrosecondType>(array).into()
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => of::<TimestampNanosecondType>(array).into(),
        _ => return None,
    })
}

/// An array of durations as integers, without its nulls.
pub fn ticks(durations: &dyn Array) -> ArrayRef {
    let integers = durations.to_data().into_builder().data_type(DataType::Int64).nulls(None);
    make_array(integers.build().expect("a duration is laid out as a 64-bit integer"))
}

/// For a type of time: the nanoseconds in one tick, and whether it has a zone.
pub fn clock(data_type: &DataType) -> Option<(i64, bool)> {
    const SECOND: i64 = 1_000_000_000;
    Some(match data_type {
        DataType::Date32 => (86_400 * SECOND, false),
        DataType::Date64 => (SECOND / 1000, false),
        DataType::Timestamp(TimeUnit::Second, zone) => (SECOND, zone.is_some()),
        DataType::Timestamp(TimeUnit::Millisecond, zone) => (SECOND / 1000, zone.is_some()),
        DataType::Timestamp(TimeUnit::Microsecond, zone) => (1000, zone.is_some()),
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => (1, zone.is_some()),
        _ => return None,
    })
}
