//! `segments=`: one key column, or a mapping or frame of named ones.

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::critical_section::with_critical_section;
use pyo3::types::{PyDict, PyString};
use truerate::Keys;

use super::{KeyColumn, Source, adapters, is_column};
use crate::errors::shown;

/// The field that a bare column stands for.
const BARE_FIELD: &str = "segment";

pub struct Segments<'py> {
    bare_field: &'static str,
    fields: Vec<(Option<Bound<'py, PyString>>, KeyColumn<'py>)>,
}

impl<'py> Segments<'py> {
    /// Every field of `keys`, which errors call `argument`. A bare column is the one `field`.
    pub fn called(
        argument: &'static str,
        field: &'static str,
        keys: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Self> {
        Ok(Self { bare_field: field, ..Self::new(argument, keys, None)? })
    }

    /// Every field of `segments`, for a fit.
    pub fn all(segments: Option<&Bound<'py, PyAny>>) -> PyResult<Self> {
        Self::new("segments", segments, None)
    }

    /// The fields of `segments` that are among `wanted`, for a prediction.
    #[inline]
    pub fn among(segments: Option<&Bound<'py, PyAny>>, wanted: &[String]) -> PyResult<Self> {
        Self::new("segments", segments.filter(|_| !wanted.is_empty()), Some(wanted))
    }

    fn new(
        argument: &'static str,
        segments: Option<&Bound<'py, PyAny>>,
        wanted: Option<&[String]>,
    ) -> PyResult<Self> {
        let Some(segments) = segments else {
            return Ok(Self { bare_field: BARE_FIELD, fields: Vec::new() });
        };
        let Some(columns) = Self::named(segments, wanted)? else {
            // In a fit, a lone string is a column's name given by mistake, not a key for every row.
            let column = match wanted {
                Some(_) => KeyColumn::or_constant(argument.into(), segments)?,
                None => KeyColumn::new(argument, segments)?,
            };
            // A model of one field leaves no doubt which is meant.
            let name = match wanted {
                Some([only]) if only != BARE_FIELD => Some(PyString::new(segments.py(), only)),
                _ => None,
            };
            return Ok(Self { bare_field: BARE_FIELD, fields: vec![(name, column)] });
        };
        // Reading a column may let other threads in, so the dict is not walked meanwhile.
        let entries: Vec<_> = with_critical_section(&columns, || columns.iter().collect());
        let mut fields = Vec::with_capacity(wanted.map_or(0, <[String]>::len));
        for (name, column) in entries {
            match (name.cast_into::<PyString>(), wanted) {
                (Ok(name), _) => {
                    let text = name.to_str()?;
                    if wanted.is_none_or(|wanted| wanted.iter().any(|field| field == text)) {
                        let column = KeyColumn::or_constant(
                            [argument, "['", text, "']"].concat().into(),
                            &column,
                        )?;
                        fields.push((Some(name), column));
                    }
                }
                (Err(name), None) => {
                    let name = shown(&name.into_inner());
                    return Err(PyTypeError::new_err(format!(
                        "{argument}: the names of fields must be strings; got {name}"
                    )));
                }
                (Err(_), Some(_)) => {}
            }
        }
        Ok(Self { bare_field: BARE_FIELD, fields })
    }

    /// The columns of a mapping or a frame, or `None` if `segments` is neither.
    pub fn named(
        segments: &Bound<'py, PyAny>,
        wanted: Option<&[String]>,
    ) -> PyResult<Option<Bound<'py, PyDict>>> {
        if let Ok(columns) = segments.cast_exact::<PyDict>() {
            return Ok(Some(columns.clone()));
        }
        if Source::plain(segments).is_some() || is_column(segments)? {
            return Ok(None);
        }
        let py = segments.py();
        Ok(adapters(py)?
            .call_method1(intern!(py, "named_columns"), (segments, wanted))?
            .extract()?)
    }

    pub fn keys(&self) -> PyResult<Vec<Keys<'_>>> {
        let mut keys = Vec::with_capacity(self.fields.len());
        for (name, column) in &self.fields {
            keys.push(
                column.keys(name.as_ref().map_or(Ok(self.bare_field), |name| name.to_str())?)?,
            );
        }
        Ok(keys)
    }
}
