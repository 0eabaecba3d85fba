//! `evaluate`, on columns that Python has picked from a frame.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use truerate::report::Figures;

use crate::Any;
use crate::input::{KeyColumn, Log, Segments};
use crate::output::{key_array, put, put_array};

type Figure = (&'static str, fn(&Figures) -> Option<f64>);

/// Each figure of a report, in order; those of groups are absent without groups.
const FIGURES: [Figure; 14] = [
    ("rows", |figures| Some(figures.estimate.weight)),
    ("positives", |figures| Some(figures.estimate.positives)),
    ("predicted", |figures| Some(figures.estimate.predicted)),
    ("observed", |figures| Some(figures.estimate.observed)),
    ("auc", |figures| Some(figures.auc)),
    ("gauc", |figures| figures.gauc.map(|gauc| gauc.value)),
    ("gauc_coverage", |figures| figures.gauc.map(|gauc| gauc.coverage)),
    ("pcoc", |figures| Some(figures.estimate.pcoc)),
    ("pcoc_low", |figures| Some(figures.estimate.pcoc_interval().0)),
    ("pcoc_high", |figures| Some(figures.estimate.pcoc_interval().1)),
    ("ece", |figures| Some(figures.ece)),
    ("log_loss", |figures| Some(figures.log_loss)),
    ("normalized_entropy", |figures| Some(figures.normalized_entropy)),
    ("brier", |figures| Some(figures.brier)),
];

/// The overall figures, and the segment table's columns of keys and of figures.
#[pyfunction]
#[pyo3(signature = (label, score, weight, group, segments, impressions, log_negative_rate, /))]
pub fn evaluate<'py>(
    label: &Any<'py>,
    score: &Any<'py>,
    weight: Option<&Any<'py>>,
    group: Option<&Any<'py>>,
    segments: &Any<'py>,
    impressions: Option<&Any<'py>>,
    log_negative_rate: Option<&Any<'py>>,
) -> PyResult<(Bound<'py, PyDict>, Bound<'py, PyDict>, Bound<'py, PyDict>)> {
    let py = label.py();
    let mut log = Log::named(["label", "score", "weight"], label, score, weight)?;
    log.adjust(impressions, log_negative_rate)?;
    let (group, segments) = (
        group.map(|group| KeyColumn::new("group", group)).transpose()?,
        Segments::all(Some(segments))?,
    );
    let (group, segments) =
        (group.as_ref().map(|group| group.keys("group")).transpose()?, segments.keys()?);
    let report = log.measure(|rows| truerate::report::evaluate(rows, group.as_ref(), &segments))?;

    let (overall, keys, by_segment) = (PyDict::new(py), PyDict::new(py), PyDict::new(py));
    for (field, column) in segments.iter().enumerate() {
        let (kind, values) = report.keys(field);
        put_array(&keys, &PyString::new(py, column.name), &key_array(py, kind, values)?)?;
    }
    for (name, figure) in FIGURES {
        if let Some(value) = figure(&report.overall) {
            let name = PyString::new(py, name);
            overall.set_item(&name, value)?;
            put(
                &by_segment,
                &name,
                report.segments().map(|figures| figure(figures).unwrap_or(f64::NAN)),
            )?;
        }
    }
    Ok((overall, keys, by_segment))
}
