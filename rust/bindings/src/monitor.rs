//! What a `Monitor` has seen.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use truerate::monitor::{self, Alert, Batch, Place, Settings};

use crate::Any;
use crate::call::{SHORT_CALL_ROWS, run, run_long};
use crate::errors::raise;
use crate::input::{Log, Scalar, Segments, TimeColumn, duration};
use crate::output::key_object;
use crate::shared::Shared;

/// The arguments of `Monitor.update`.
#[derive(FromPyObject)]
struct Rows<'py>(
    Any<'py>,
    Any<'py>,
    Any<'py>,
    Option<Any<'py>>,
    Option<Any<'py>>,
    Option<Any<'py>>,
    Option<Any<'py>>,
    Option<Any<'py>>,
);

/// Its keys; whether it is over; predicted, observed and the interval; since, raised, and their
/// zone.
type Described<'py> = (Bound<'py, PyDict>, bool, (f64, f64, f64, f64), (f64, f64, bool));

impl Rows<'_> {
    fn batch(&self, settings: Settings) -> PyResult<Batch> {
        let Self(y_true, y_score, time, segments, weight, exposure, impressions, negative_rate) =
            self;
        let mut log = Log::new(y_true, y_score, weight.as_ref())?;
        log.adjust(impressions.as_ref(), negative_rate.as_ref(), exposure.as_ref())?;
        let (segments, time) = (Segments::all(segments.as_ref())?, TimeColumn::new("time", time)?);
        let (segments, times) = (segments.keys()?, time.times());
        log.measure(|rows| Batch::of_rows(settings, &rows.with_times(Some(&times)), &segments))
    }
}

fn keys<'py>(
    py: Python<'py>,
    state: &monitor::Monitor,
    place: Place,
) -> PyResult<Bound<'py, PyDict>> {
    let keys = PyDict::new(py);
    state
        .keys(place)
        .try_for_each(|(name, kind, key)| keys.set_item(name, key_object(py, kind, key)?))?;
    Ok(keys)
}

fn describe<'py>(
    py: Python<'py>,
    state: &monitor::Monitor,
    alerts: Vec<Alert>,
) -> PyResult<Vec<Described<'py>>> {
    let describe = |Alert {
                        place,
                        is_over,
                        since,
                        raised,
                        predicted,
                        observed,
                        pcoc_interval: (low, high),
                    }| {
        Ok((
            keys(py, state, place)?,
            is_over,
            (predicted, observed, low, high),
            (since, raised, state.is_zoned()),
        ))
    };
    alerts.into_iter().map(describe).collect()
}

#[pyclass(frozen, module = "truerate._native")]
pub struct Monitor {
    settings: Settings,
    state: Shared<Arc<monitor::Monitor>>,
}

impl Monitor {
    fn of(state: monitor::Monitor) -> Self {
        Self { settings: state.settings(), state: Shared::new(state.into()) }
    }
}

#[pymethods]
impl Monitor {
    #[new]
    #[pyo3(signature = (tolerance, false_alarms_per_day, period, /))]
    fn new(tolerance: &Any, false_alarms_per_day: &Any, period: &Any) -> PyResult<Self> {
        let settings = Settings {
            tolerance: Scalar::number("tolerance", tolerance)?,
            false_alarms_per_day: Scalar::number("false_alarms_per_day", false_alarms_per_day)?,
            period: duration("period", period)?,
        };
        monitor::Monitor::new(settings).map(Self::of).map_err(raise)
    }

    /// One update from all of `batches`, and the alerts that it raises.
    #[pyo3(signature = (batches, /))]
    fn update<'py>(&self, batches: &Any<'py>) -> PyResult<Vec<Described<'py>>> {
        let (py, mut all) = (batches.py(), Batch::new(self.settings).map_err(raise)?);
        for rows in batches.try_iter()? {
            let batch = rows?.extract::<Rows>()?.batch(self.settings)?;
            run(py, batch.rows(), || all.append(batch))?;
        }
        let updated = self.state.locked(py, all.rows() <= SHORT_CALL_ROWS, |state| {
            Arc::make_mut(state).update(&all).map(|alerts| (alerts, Arc::clone(state)))
        });
        let (alerts, state) = updated.map_err(raise)?;
        describe(py, &state, alerts)
    }

    fn active<'py>(&self, py: Python<'py>) -> PyResult<Vec<Described<'py>>> {
        let state = self.state.snapshot(py);
        describe(py, &state, py.detach(|| state.active()))
    }

    /// The keys of each narrow series, and its predicted and observed positives of late.
    fn recent<'py>(&self, py: Python<'py>) -> PyResult<Vec<(Bound<'py, PyDict>, [f64; 2])>> {
        let state = self.state.snapshot(py);
        state
            .recent()
            .into_iter()
            .map(|(place, sums)| Ok((keys(py, &state, place)?, sums)))
            .collect()
    }

    /// The tolerance, the budget, and the period in microseconds.
    fn settings(&self) -> (f64, f64, u128) {
        (
            self.settings.tolerance,
            self.settings.false_alarms_per_day,
            self.settings.period.as_micros(),
        )
    }

    #[getter]
    fn rows_seen(&self, py: Python) -> u64 {
        self.state.locked(py, true, |state| state.rows_seen())
    }

    #[getter]
    fn alerts_raised(&self, py: Python) -> u64 {
        self.state.locked(py, true, |state| state.alerts_raised())
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        let state = self.state.snapshot(py);
        PyBytes::new(py, &py.detach(|| state.to_bytes()))
    }

    #[staticmethod]
    #[pyo3(signature = (content, /))]
    fn from_bytes(py: Python, content: &[u8]) -> PyResult<Self> {
        run_long(py, || monitor::Monitor::from_bytes(content)).map(Self::of)
    }
}
