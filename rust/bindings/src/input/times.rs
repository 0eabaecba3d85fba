//! Times and durations.

use std::time::Duration;

use arrow_array::builder::BooleanBufferBuilder;
use arrow_schema::{DataType, TimeUnit};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;
use truerate::time::{Durations, Ticks, Times, parse_duration};
use truerate::{Column, Values};

use super::arrow::{self, Chunks};
use super::arrow_copies::{integers, value_type};
use super::numbers::{Numbers, Storage, missing_number};
use super::numpy::Array;
use super::objects::Objects;
use super::{Scalar, Source, Unwrapped, adapters, opened};
use crate::call::breathe;
use crate::errors::{bad_type, bad_value, raise, shown, wrong_type};

const TIME_TYPES: &str = "datetimes, or seconds since 1970";
const SECOND: i64 = 1_000_000_000;

/// A bit for each row, least significant first, and how many there are.
type Presence = (Vec<u8>, usize);

enum Held<'py> {
    Column(Storage<'py>),
    Constant(f64),
}

/// A column of times or one time for every row, kept alive for the length of a call.
pub struct TimeColumn<'py> {
    argument: &'static str,
    held: Held<'py>,
    ticks: Ticks,
    /// Which rows have a time, where the values do not say.
    presence: Option<Presence>,
}

impl<'py> TimeColumn<'py> {
    pub fn new(argument: &'static str, given: &Bound<'py, PyAny>) -> PyResult<Self> {
        Self::read(argument, given, false)
    }

    /// A column in which NaT, NaN, null and `None` stand for no time.
    pub fn with_gaps(argument: &'static str, given: &Bound<'py, PyAny>) -> PyResult<Self> {
        Self::read(argument, given, true)
    }

    fn read(argument: &'static str, given: &Bound<'py, PyAny>, gaps: bool) -> PyResult<Self> {
        if let Some((array, tick)) = ticks_in_place(given, b'M')? {
            let (held, ticks) = (Held::Column(Storage::Array(array)), datetime((tick, false)));
            return Ok(Self { argument, held, ticks, presence: None });
        }
        let scalar = if Source::plain(given).is_some() {
            Scalar::Other(given.clone())
        } else {
            Scalar::new(given.clone())?
        };
        if let Scalar::Other(_) = scalar {
            let unwrapped = Unwrapped::new(argument, given, false)?;
            if !gaps && let Some(row) = unwrapped.missing_rows().next() {
                return Err(missing_time(argument, row));
            }
            let presence = if gaps { presence(&unwrapped) } else { None };
            let (storage, ticks) = column(argument, unwrapped, gaps)?;
            return Ok(Self { argument, held: Held::Column(storage), ticks, presence });
        }
        let (seconds, ticks) = one_time(argument, 0, &scalar, given)?;
        Ok(Self { argument, held: Held::Constant(seconds), ticks, presence: None })
    }

    pub fn times(&self) -> Times<'_> {
        match &self.held {
            Held::Column(storage) => {
                let bits = self.presence.as_ref().map(|(bytes, len)| Values::Bits {
                    bytes,
                    offset: 0,
                    len: *len,
                });
                Times::new(storage.column(self.argument), self.ticks)
                    .with_presence(bits.map(|bits| Column::new(self.argument, bits)))
            }
            Held::Constant(seconds) => Times::constant(self.argument, seconds, self.ticks),
        }
    }
}

/// [`Array::borrow_ticks`] of an array, or of that in a pandas column.
fn ticks_in_place<'py>(given: &Bound<'py, PyAny>, kind: u8) -> PyResult<Option<(Array<'py>, i64)>> {
    Ok(match Array::borrow_ticks(given, kind) {
        None => opened(given)?.and_then(|values| Array::borrow_ticks(&values, kind)),
        found => found,
    })
}

fn datetime((nanoseconds, zoned): (i64, bool)) -> Ticks {
    Ticks::Datetime { nanoseconds, zoned }
}

fn missing_time(argument: &str, row: usize) -> PyErr {
    bad_value(argument, row, "missing (NaT or null)", "drop or fill the rows that have no time")
}

/// Which rows the container does not mark as missing, if it marks any.
fn presence(unwrapped: &Unwrapped) -> Option<Presence> {
    let mut bits = BooleanBufferBuilder::new(0);
    match (&unwrapped.source, &unwrapped.missing) {
        (_, Some(flags)) => flags.items::<u8>().iter().for_each(|&flag| bits.append(flag == 0)),
        (Source::Arrow(chunks), _) => {
            for array in &chunks.arrays {
                match array.logical_nulls() {
                    Some(nulls) => bits.append_buffer(nulls.inner()),
                    None => bits.append_n(array.len(), true),
                }
            }
        }
        _ => return None,
    }
    Some((bits.as_slice().to_vec(), bits.len()))
}

fn column<'py>(
    argument: &str,
    unwrapped: Unwrapped<'py>,
    gaps: bool,
) -> PyResult<(Storage<'py>, Ticks)> {
    let not_times = |found: &dyn std::fmt::Display| {
        PyTypeError::new_err(format!("{argument} must hold {TIME_TYPES}, not {found}"))
    };
    match unwrapped.source {
        Source::Array(array) => match array.kind {
            b'b' => Err(not_times(&"bools")),
            b'S' | b'U' => Err(not_times(&"strings")),
            _ => Ok((Storage::Array(array), unwrapped.clock.map_or(Ticks::EpochSeconds, datetime))),
        },
        Source::Objects(objects) => of_objects(argument, &objects, gaps),
        Source::Arrow(chunks) => {
            let value_type = value_type(chunks.data_type());
            match arrow::clock(value_type).map(datetime) {
                Some(ticks) if value_type != chunks.data_type() => {
                    Ok((Storage::Signed(integers(argument, &chunks)?), ticks))
                }
                Some(ticks) => Ok((Storage::Arrow(chunks), ticks)),
                None if value_type.is_numeric() || value_type.is_null() => {
                    Ok((Numbers::of_arrow(argument, chunks)?, Ticks::EpochSeconds))
                }
                None => Err(not_times(value_type)),
            }
        }
    }
}

fn of_objects<'py>(
    argument: &str,
    objects: &Objects<'py>,
    gaps: bool,
) -> PyResult<(Storage<'py>, Ticks)> {
    let (mut times, mut first) = (Vec::with_capacity(objects.len()), None);
    for row in 0..objects.len() {
        let object = objects.get(row)?;
        breathe(object.py(), row)?;
        let (seconds, ticks) = match plain_datetime(&object)? {
            Some(time) => time,
            None => match Scalar::new(object.clone())? {
                scalar if gaps && scalar.is_missing() => {
                    times.push(f64::NAN);
                    continue;
                }
                scalar => one_time(argument, row, &scalar, &object)?,
            },
        };
        if first.get_or_insert(ticks).is_zoned() != ticks.is_zoned() {
            let rule = "datetimes without a zone cannot be mixed with zoned ones or epoch seconds";
            return Err(bad_value(argument, row, shown(&object), rule));
        }
        times.push(seconds);
    }
    Ok((Storage::Doubles(times), first.unwrap_or(Ticks::EpochSeconds)))
}

/// The seconds since 1970 of a `datetime.datetime`, many times sooner than a [`Scalar`] has them.
fn plain_datetime(object: &Bound<PyAny>) -> PyResult<Option<(f64, Ticks)>> {
    static EPOCHS: PyOnceLock<[Py<PyAny>; 2]> = PyOnceLock::new();
    let py = object.py();
    let epochs = EPOCHS.get_or_try_init(py, || adapters(py)?.getattr("EPOCHS")?.extract())?;
    if !object.get_type().is(epochs[0].bind(py).get_type()) {
        return Ok(None);
    }
    let zoned = !object.getattr(intern!(py, "tzinfo"))?.is_none()
        && !object.call_method0(intern!(py, "utcoffset"))?.is_none();
    let elapsed = timedelta_ticks(&object.sub(&epochs[usize::from(zoned)])?)?;
    Ok(elapsed.map(|microseconds| (microseconds as f64 / 1e6, datetime((SECOND, zoned)))))
}

/// The microseconds of a `datetime.timedelta`, if they fit.
fn timedelta_ticks(delta: &Bound<PyAny>) -> PyResult<Option<i64>> {
    let py = delta.py();
    let part = |name| delta.getattr(name)?.extract::<i64>();
    let seconds = part(intern!(py, "days"))? * 86_400 + part(intern!(py, "seconds"))?;
    let microseconds = part(intern!(py, "microseconds"))?;
    Ok(seconds.checked_mul(1_000_000).and_then(|whole| whole.checked_add(microseconds)))
}

/// A scalar as seconds since 1970. Errors show the `object` that it was read from.
fn one_time(
    argument: &str,
    row: usize,
    scalar: &Scalar,
    object: &Bound<PyAny>,
) -> PyResult<(f64, Ticks)> {
    match *scalar {
        Scalar::Time(nanoseconds, zoned) => {
            Ok((nanoseconds as f64 / SECOND as f64, datetime((SECOND, zoned))))
        }
        Scalar::Integer(seconds) => Ok((seconds as f64, Ticks::EpochSeconds)),
        Scalar::Float(seconds, _) if !seconds.is_nan() => Ok((seconds, Ticks::EpochSeconds)),
        Scalar::Missing | Scalar::Float(..) => Err(missing_time(argument, row)),
        _ => Err(bad_type(argument, row, object, &format!("times must be {TIME_TYPES}"))),
    }
}

/// Refuses a column of `time` that every calibrator would.
#[pyfunction]
#[pyo3(signature = (time, /))]
pub fn require_plausible(time: &Bound<PyAny>) -> PyResult<()> {
    TimeColumn::new("time", time)?.times().require_plausible().map_err(raise)
}

/// A `timedelta` or text such as "24h", to the microsecond. A bare number has no unit, and is
/// refused.
pub fn duration(argument: &str, given: &Bound<PyAny>) -> PyResult<Duration> {
    let py = given.py();
    let microseconds: i128 = match given.cast::<PyString>() {
        Ok(text) => parse_duration(argument, text.to_str()?).map_err(raise)?.as_micros() as i128,
        Err(_) => adapters(py)?
            .call_method1(intern!(py, "microseconds"), (given, argument))?
            .extract::<Option<i128>>()?
            .ok_or_else(|| wrong_type(argument, "a timedelta, or text such as \"24h\"", given))?,
    };
    let positive = i64::try_from(microseconds).ok().filter(|&count| count > 0);
    positive.map(|count| Duration::from_micros(count as u64)).ok_or_else(|| {
        let shown = shown(given);
        PyValueError::new_err(format!(
            "{argument} must lie between a microsecond and 290,000 years; got {shown}"
        ))
    })
}

/// [`duration`] as a count, by which Python compares and saves durations.
#[pyfunction]
#[pyo3(signature = (argument, given, /))]
pub fn duration_in_microseconds(argument: &str, given: &Bound<PyAny>) -> PyResult<u128> {
    duration(argument, given).map(|duration| duration.as_micros())
}

/// The same for text, which may say zero: an age can.
#[pyfunction]
#[pyo3(signature = (argument, text, /))]
pub fn text_in_microseconds(argument: &str, text: &str) -> PyResult<u128> {
    parse_duration(argument, text).map(|duration| duration.as_micros()).map_err(raise)
}

/// A column of durations, kept alive for the length of a call.
pub struct DurationColumn<'py> {
    ticks: Numbers<'py>,
    nanoseconds: i64,
}

impl<'py> DurationColumn<'py> {
    pub fn new(argument: &'static str, given: &Bound<'py, PyAny>) -> PyResult<Self> {
        if let Some((array, nanoseconds)) = ticks_in_place(given, b'm')? {
            return Ok(Self { ticks: Numbers::of(argument, Storage::Array(array)), nanoseconds });
        }
        let py = given.py();
        if let Some(Source::Objects(objects)) = Source::plain(given) {
            return Self::of_objects(py, argument, &objects);
        }
        let (values, nanoseconds): (Bound<PyAny>, _) = adapters(py)?
            .call_method1(intern!(py, "duration_ticks"), (given, argument))?
            .extract()?;
        match nanoseconds {
            Some(nanoseconds) => Ok(Self { ticks: Numbers::new(argument, &values)?, nanoseconds }),
            None => match Objects::of_sequence(&values) {
                Some(objects) => Self::of_objects(py, argument, &objects),
                None => Self::of_arrow(argument, Chunks::import(argument, &values)?),
            },
        }
    }

    fn of_arrow(argument: &'static str, chunks: Chunks) -> PyResult<Self> {
        let nanoseconds = match value_type(chunks.data_type()) {
            DataType::Duration(TimeUnit::Second) => SECOND,
            DataType::Duration(TimeUnit::Millisecond) => SECOND / 1000,
            DataType::Duration(TimeUnit::Microsecond) => 1000,
            DataType::Duration(TimeUnit::Nanosecond) => 1,
            other => {
                return Err(PyTypeError::new_err(format!(
                    "{argument} must hold durations, not {other}"
                )));
            }
        };
        if let Some(row) = chunks.null_rows().next() {
            return Err(missing_number(argument, row));
        }
        let ticks = match chunks.data_type() {
            DataType::Dictionary(..) => Storage::Signed(integers(argument, &chunks)?),
            _ => Storage::Arrow(Chunks::new(
                chunks.arrays.iter().map(|own| arrow::ticks(own)).collect(),
            )),
        };
        Ok(Self { ticks: Numbers::of(argument, ticks), nanoseconds })
    }

    fn of_objects(
        py: Python<'py>,
        argument: &'static str,
        objects: &Objects<'py>,
    ) -> PyResult<Self> {
        let timedelta =
            adapters(py)?.getattr(intern!(py, "dt"))?.getattr(intern!(py, "timedelta"))?;
        let ticks = (0..objects.len()).map(|row| {
            let object = objects.get(row)?;
            breathe(py, row)?;
            if object.get_type().is(&timedelta)
                && let Some(ticks) = timedelta_ticks(&object)?
            {
                return Ok(ticks);
            }
            adapters(py)?.call_method1(intern!(py, "_ticks"), (object, argument, row))?.extract()
        });
        let ticks = Storage::Signed(ticks.collect::<PyResult<_>>()?);
        Ok(Self { ticks: Numbers::of(argument, ticks), nanoseconds: 1000 })
    }

    pub fn durations(&self) -> Durations<'_> {
        Durations { column: self.ticks.column(), nanoseconds: self.nanoseconds }
    }
}
