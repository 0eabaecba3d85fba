//! One Python object as a number or a key.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyString};
use truerate::keys::{Key, KeyKind, TypedKey, whole_key};

use super::numpy::Array;
use super::{adapters, is_column};
use crate::errors::{bad_type, bad_value, shown, wrong_type};

pub const KEY_TYPES: &str = "keys must be integers, strings, bytes, bools or dates";

pub enum Scalar<'py> {
    Missing,
    Bool(bool),
    Integer(i128),
    /// The value, and the bits of precision that its type has.
    Float(f64, u32),
    Text(Bound<'py, PyString>),
    Bytes(Bound<'py, PyBytes>),
    /// Nanoseconds since 1970, and whether it has a zone.
    Time(i128, bool),
    Other(Bound<'py, PyAny>),
}

impl<'py> Scalar<'py> {
    #[inline(always)]
    pub fn new(object: Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(match object.cast_into_exact::<PyString>().map_err(|other| other.into_inner()) {
            Ok(text) => Self::Text(text),
            Err(object) if object.is_exact_instance_of::<PyInt>() => Self::integer(object),
            Err(object) => match object.cast_exact::<PyFloat>() {
                Ok(float) => Self::Float(float.value(), f64::MANTISSA_DIGITS),
                Err(_) => Self::less_common(object)?,
            },
        })
    }

    #[inline(always)]
    fn integer(object: Bound<'py, PyAny>) -> Self {
        let small = object.extract::<i64>().map(i128::from);
        small.or_else(|_| object.extract::<i128>()).map_or(Self::Other(object), Self::Integer)
    }

    fn less_common(object: Bound<'py, PyAny>) -> PyResult<Self> {
        static NUMPY_TYPES: PyOnceLock<[Py<PyAny>; 4]> = PyOnceLock::new();
        let (py, class) = (object.py(), object.get_type());
        let [float32, int32, int64, datetime64] = NUMPY_TYPES
            .get_or_try_init(py, || adapters(py)?.getattr("USUAL_SCALARS")?.extract())?;
        Ok(if object.is_none() {
            Self::Missing
        } else if class.is(float32) {
            Self::Float(object.extract()?, f32::MANTISSA_DIGITS)
        } else if class.is(int32) || class.is(int64) {
            Self::integer(object)
        } else if class.is(datetime64)
            && let Some(time) = Self::usual_time(&object)?
        {
            time
        } else if let Ok(flag) = object.cast::<PyBool>() {
            Self::Bool(flag.is_true())
        } else if let Ok(text) = object.cast::<PyString>() {
            Self::Text(text.clone())
        } else if let Ok(bytes) = object.cast::<PyBytes>() {
            Self::Bytes(bytes.clone())
        } else if let Ok(float) = object.cast::<PyFloat>() {
            Self::Float(float.value(), f64::MANTISSA_DIGITS)
        } else if is_column(&object)? {
            Self::Other(object)
        } else {
            let described = adapters(py)?.call_method1(intern!(py, "describe"), (&object,))?;
            let (kind, value): (Bound<PyString>, Bound<PyAny>) = described.extract()?;
            match kind.to_str()? {
                "builtin" => Self::new(value)?,
                "float32" => Self::Float(value.extract()?, f32::MANTISSA_DIGITS),
                "float16" => Self::Float(value.extract()?, 11),
                "date" => Self::Time(value.extract()?, false),
                "instant" => Self::Time(value.extract()?, true),
                _ => Self::Other(object),
            }
        })
    }

    /// A `numpy.datetime64`, if it has one of the usual units.
    fn usual_time(object: &Bound<'py, PyAny>) -> PyResult<Option<Self>> {
        let array = object.call_method1(intern!(object.py(), "reshape"), (1,))?;
        Ok(Array::borrow_ticks(&array, b'M').map(|(ticks, length)| match ticks.items::<i64>()[0] {
            i64::MIN => Self::Missing,
            ticks => Self::Time(i128::from(ticks) * i128::from(length), false),
        }))
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Missing) || matches!(self, Self::Float(value, _) if value.is_nan())
    }

    /// The number that `object` is, such as one score.
    #[inline]
    pub fn number(argument: &str, object: &Bound<'py, PyAny>) -> PyResult<f64> {
        match Self::new(object.clone())? {
            Self::Float(value, _) => Ok(value),
            Self::Bool(flag) => Ok(flag.into()),
            Self::Integer(value) => exact_double(argument, 0, value),
            _ => Err(wrong_type(argument, "a number", object)),
        }
    }

    /// [`Self::number`] of an option that may be `None`.
    pub fn number_or(
        argument: &str,
        object: Option<&Bound<'py, PyAny>>,
        default: f64,
    ) -> PyResult<f64> {
        object.map_or(Ok(default), |object| Self::number(argument, object))
    }

    /// A count, such as of bins. One that is out of range becomes 0, which the core refuses by
    /// saying which counts it takes.
    pub fn count(argument: &str, object: &Bound<'py, PyAny>) -> PyResult<usize> {
        match Self::new(object.clone())? {
            Self::Integer(count) => Ok(count.try_into().unwrap_or(0)),
            _ => Err(wrong_type(argument, "an integer", object)),
        }
    }

    pub fn flag(argument: &str, object: &Bound<'py, PyAny>) -> PyResult<bool> {
        object.extract().map_err(|_| wrong_type(argument, "True or False", object))
    }

    /// The key that this is; errors place it in `row` of `argument`.
    #[inline(always)]
    pub fn key(&self, argument: &str, row: usize) -> PyResult<TypedKey<'_>> {
        const INTEGERS: std::ops::RangeInclusive<i128> = i64::MIN as i128..=u64::MAX as i128;
        let (kind, key) = match self {
            Self::Text(text) => match text.to_str() {
                Ok(text) => (KeyKind::Text, Key::Text(text.as_bytes())),
                Err(_) => return Err(bad_value(argument, row, shown(text), INVALID_TEXT)),
            },
            Self::Integer(value) if INTEGERS.contains(value) => {
                (KeyKind::Integer, Key::Integer(*value))
            }
            Self::Integer(value) => {
                return Err(bad_value(argument, row, value, "integer keys must fit in 64 bits"));
            }
            Self::Missing => return Ok(TypedKey::MISSING),
            Self::Bool(flag) => (KeyKind::Bool, Key::Integer((*flag).into())),
            Self::Bytes(bytes) => (KeyKind::Bytes, Key::Text(bytes.as_bytes())),
            Self::Float(value, digits) => {
                let whole = whole_key(*value, *digits)
                    .map_err(|rule| bad_value(argument, row, format!("{value:?}"), rule))?;
                return Ok(whole.map_or(TypedKey::MISSING, TypedKey::from));
            }
            Self::Time(nanoseconds, zoned) => {
                (time_kind(*zoned), Key::Integer(microseconds(argument, row, *nanoseconds)?.into()))
            }
            Self::Other(object) => return Err(bad_type(argument, row, object, KEY_TYPES)),
        };
        Ok(TypedKey { kind: Some(kind), key })
    }
}

pub const INVALID_TEXT: &str = "strings must be valid Unicode, without lone surrogates";

pub fn time_kind(zoned: bool) -> KeyKind {
    if zoned { KeyKind::Instant } else { KeyKind::Date }
}

/// A time as a key holds it. Rounding would merge distinct keys.
#[inline]
pub fn microseconds(argument: &str, row: usize, nanoseconds: i128) -> PyResult<i64> {
    // Dividing 128 bits is slow, and most times need only 64.
    let whole = i64::try_from(nanoseconds)
        .map_or_else(|_| nanoseconds / 1000, |small| (small / 1000).into());
    i64::try_from(whole)
        .ok()
        .filter(|&key| whole * 1000 == nanoseconds && key != i64::MIN)
        .ok_or_else(|| {
            let rule =
                "a time used as a key must be a whole number of microseconds that fits in 64 bits";
            bad_value(argument, row, format_args!("{nanoseconds} ns after 1970"), rule)
        })
}

pub fn exact_double(argument: &str, row: usize, value: i128) -> PyResult<f64> {
    let double = value as f64;
    if double as i128 == value {
        Ok(double)
    } else {
        Err(bad_value(argument, row, value, "a float64 cannot hold this integer exactly"))
    }
}
