//! Position bias.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};
use truerate::bias::{self, PositionMethod};

use crate::Any;
use crate::call::{run, run_long};
use crate::errors::{choose, name_of};
use crate::input::numpy::{Fresh, filled};
use crate::input::{Log, Numbers, Segments};
use crate::output::{Columns, key_array, put_array, table};

const METHODS: [(&str, PositionMethod); 4] = [
    ("em", PositionMethod::Em),
    ("randomized", PositionMethod::Randomized),
    ("harvesting", PositionMethod::Harvesting),
    ("cascade", PositionMethod::Cascade),
];
const NAMES: [&str; 3] = ["clicks", "positions", "sample_weight"];

#[pyfunction]
#[pyo3(signature = (clicks, positions, sessions, /))]
pub fn examined<'py>(
    clicks: &Any<'py>,
    positions: &Any<'py>,
    sessions: &Any<'py>,
) -> PyResult<Any<'py>> {
    let (log, sessions) = (
        Log::named(NAMES, clicks, positions, None)?,
        Segments::called("sessions", "session", Some(sessions))?,
    );
    let (mut flags, sessions) =
        (Fresh::<bool>::zeros(clicks.py(), log.scores().len()), sessions.keys()?);
    let output = flags.items();
    log.measure(|rows| bias::examined(rows, &sessions, output))?;
    Ok(flags.finish())
}

#[pyclass(frozen, module = "truerate._native")]
pub struct PositionBias(bias::PositionBias);

#[pymethods]
impl PositionBias {
    #[new]
    #[pyo3(signature = (method, clicks, positions, items, weight, sessions, impressions, /))]
    fn new<'py>(
        method: &Any<'py>,
        clicks: &Any<'py>,
        positions: &Any<'py>,
        items: Option<&Any<'py>>,
        weight: Option<&Any<'py>>,
        sessions: Option<&Any<'py>>,
        impressions: Option<&Any<'py>>,
    ) -> PyResult<Self> {
        let method = choose("method", method, &METHODS)?;
        let mut log = Log::named(NAMES, clicks, positions, weight)?;
        log.adjust(impressions, None, None)?;
        let (items, sessions) = (
            Segments::called("items", "item", items)?,
            Segments::called("sessions", "session", sessions)?,
        );
        let (items, sessions) = (items.keys()?, sessions.keys()?);
        log.measure(|rows| bias::PositionBias::fit(method, rows, &items, &sessions)).map(Self)
    }

    /// The exposures, and the first position that has none.
    #[pyo3(signature = (positions, /))]
    fn exposure<'py>(&self, positions: &Any<'py>) -> PyResult<(Any<'py>, Option<usize>)> {
        let (py, positions, mut unknown) =
            (positions.py(), Numbers::new("positions", positions)?, None);
        let positions = positions.column();
        let exposures = filled(py, positions.len(), |output| {
            run(py, output.len(), || self.0.exposure(&positions, output))
                .map(|found| unknown = found)
        })?;
        Ok((exposures, unknown))
    }

    #[getter]
    fn method(&self) -> &'static str {
        name_of(self.0.method(), &METHODS)
    }

    /// The positions that had rows but have no exposure.
    fn unlinked(&self) -> Vec<usize> {
        self.0
            .positions()
            .filter(|(_, effect)| effect.exposure.is_nan())
            .map(|(position, _)| position)
            .collect()
    }

    fn positions<'py>(&self, py: Python<'py>) -> PyResult<Columns<'py>> {
        let rows: Vec<_> = self.0.positions().collect();
        table(
            py,
            rows.iter(),
            &[
                ("position", |row| row.0 as f64),
                ("rows", |row| row.1.rows),
                ("clicks", |row| row.1.clicks),
                ("exposure", |row| row.1.exposure),
                ("exposure_low", |row| row.1.interval[0]),
                ("exposure_high", |row| row.1.interval[1]),
            ],
        )
    }

    /// The items' keys, and their figures.
    fn items<'py>(&self, py: Python<'py>) -> PyResult<(Columns<'py>, Columns<'py>)> {
        let (keys, items) = (PyDict::new(py), py.detach(|| self.0.items()));
        for (field, (name, kind)) in self.0.item_fields().enumerate() {
            let column =
                key_array(py, kind, items.iter().map(|item| self.0.key(item.number, field)))?;
            put_array(&keys, &PyString::new(py, name), &column)?;
        }
        let figures = table(
            py,
            items.iter(),
            &[
                ("seen", |item| item.seen),
                ("clicks", |item| item.clicks),
                ("relevance", bias::Item::relevance),
            ],
        )?;
        Ok((keys, figures))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &py.detach(|| self.0.to_bytes()))
    }

    #[staticmethod]
    #[pyo3(signature = (content, /))]
    fn from_bytes(py: Python, content: &[u8]) -> PyResult<Self> {
        run_long(py, || bias::PositionBias::from_bytes(content)).map(Self)
    }
}
