//! Late conversions: labels as of some time, and the curve of delays.

use numpy::datetime::{Timedelta, units::Microseconds};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use truerate::bias::{self, Clicks, DelayMethod, WindowLabels};
use truerate::time::Durations;
use truerate::{Column, Keys};

use crate::Any;
use crate::call::{run, run_long};
use crate::errors::{choose, name_of, raise};
use crate::input::numpy::{Fresh, filled};
use crate::input::{DurationColumn, Numbers, Segments, TimeColumn, duration};
use crate::output::put_array;

const METHODS: [(&str, DelayMethod); 2] =
    [("nonparametric", DelayMethod::Nonparametric), ("exponential", DelayMethod::Exponential)];

/// The times of the clicks and of the conversions, the time now, and the window.
type Given<'py> = (Any<'py>, Any<'py>, Any<'py>, Any<'py>);

/// Runs `job` on the clicks and their number.
fn with_clicks<T>(
    (clicked, converted, now, window): &Given,
    job: impl FnOnce(&Clicks, usize) -> PyResult<T>,
) -> PyResult<T> {
    let window = duration("window", window)?;
    let (clicked, now) = (TimeColumn::new("click_time", clicked)?, TimeColumn::new("now", now)?);
    let converted = TimeColumn::with_gaps("conversion_time", converted)?;
    let clicks = Clicks {
        click_time: &clicked.times(),
        conversion_time: &converted.times(),
        now: &now.times(),
        window,
    };
    job(&clicks, clicks.column().map_err(raise)?.len())
}

#[pyfunction]
#[pyo3(signature = (clicks, since, /))]
pub fn label_window<'py>(
    py: Python<'py>,
    clicks: Given<'py>,
    since: Option<&Any<'py>>,
) -> PyResult<Bound<'py, PyDict>> {
    let since = since.map(|since| TimeColumn::new("since", since)).transpose()?;
    let since = since.as_ref().map(TimeColumn::times);
    with_clicks(&clicks, |clicks, rows| {
        let (mut label, mut mature) =
            (Fresh::<i8>::zeros(py, rows), Fresh::<bool>::zeros(py, rows));
        let ages = |rows| Fresh::<Timedelta<Microseconds>>::zeros(py, rows);
        let (mut age, mut earlier_age) = (ages(rows), ages(if since.is_some() { rows } else { 0 }));
        let output = WindowLabels {
            label: label.items(),
            age: age.items(),
            mature: mature.items(),
            earlier_age: earlier_age.items(),
        };
        run(py, rows, || clicks.label(since.as_ref(), output))?;
        let table = PyDict::new(py);
        put_array(&table, intern!(py, "label"), &label.finish())?;
        put_array(&table, intern!(py, "age"), &age.finish())?;
        put_array(&table, intern!(py, "mature"), &mature.finish())?;
        if since.is_some() {
            put_array(&table, intern!(py, "earlier_age"), &earlier_age.finish())?;
        }
        Ok(table)
    })
}

#[pyclass(frozen, module = "truerate._native")]
pub struct DelayCurve(bias::DelayCurve);

impl DelayCurve {
    fn exposures<'py>(
        &self,
        py: Python<'py>,
        ages: &Durations,
        keys: &[Keys],
    ) -> PyResult<Any<'py>> {
        filled(py, ages.column.len(), |output| {
            run(py, output.len(), || self.0.exposure(ages, keys, output))
        })
    }
}

#[pymethods]
impl DelayCurve {
    #[new]
    #[pyo3(signature = (method, clicks, weight, segments, /))]
    fn new<'py>(
        method: &Any<'py>,
        clicks: Given<'py>,
        weight: Option<&Any<'py>>,
        segments: Option<&Any<'py>>,
    ) -> PyResult<Self> {
        let (py, method) = (method.py(), choose("method", method, &METHODS)?);
        let (weight, segments) =
            (Numbers::optional("sample_weight", weight)?, Segments::all(segments)?);
        let (weight, segments) = (weight.as_ref().map(Numbers::column), segments.keys()?);
        with_clicks(&clicks, |clicks, rows| {
            run(py, rows, || bias::DelayCurve::fit(method, clicks, weight.as_ref(), &segments))
        })
        .map(Self)
    }

    #[pyo3(signature = (age, segments, /))]
    fn exposure<'py>(&self, age: &Any<'py>, segments: Option<&Any<'py>>) -> PyResult<Any<'py>> {
        let (py, ages) = (age.py(), DurationColumn::new("age", age)?);
        let segments = Segments::among(segments, self.0.field_names())?;
        self.exposures(py, &ages.durations(), &segments.keys()?)
    }

    /// The exposure at the one age in a list: for each row of `segments`, or as a float if they are
    /// one key.
    #[pyo3(signature = (age, segments, /))]
    fn exposure_at<'py>(&self, age: &Any<'py>, segments: Option<&Any<'py>>) -> PyResult<Any<'py>> {
        let (py, age) = (age.py(), DurationColumn::new("age", age)?);
        let segments = Segments::among(segments, self.0.field_names())?;
        let (age, segments) = (age.durations(), segments.keys()?);
        let Some(rows) = segments.iter().find_map(Keys::rows) else {
            return self.exposures(py, &age, &segments)?.call_method0(intern!(py, "item"));
        };
        let ticks = age.column.to_doubles().map_err(raise)?.repeat(rows);
        self.exposures(py, &Durations { column: Column::new("age", &ticks[..]), ..age }, &segments)
    }

    /// Its window in microseconds, and its method.
    fn settings(&self) -> (u128, &'static str) {
        (self.0.window().as_micros(), name_of(self.0.method(), &METHODS))
    }

    #[getter]
    fn fields(&self) -> Vec<String> {
        self.0.field_names().to_vec()
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &py.detach(|| self.0.to_bytes()))
    }

    #[staticmethod]
    #[pyo3(signature = (content, /))]
    fn from_bytes(py: Python, content: &[u8]) -> PyResult<Self> {
        run_long(py, || bias::DelayCurve::from_bytes(content)).map(Self)
    }
}
