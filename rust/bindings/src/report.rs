//! `evaluate`, on columns that Python has picked from a frame.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use truerate::report::{self, Figures, Report};
use truerate::uncertainty::Uncertain;

use crate::call::run;
use crate::input::Picked;
use crate::metrics::reliability_table;
use crate::output::{key_array, put, put_array, table};

type Figure = (&'static str, fn(&Figures) -> Option<f64>);

/// The figures that a segment shares with the whole log, in order. Some may be absent.
const FIGURES: [Figure; 15] = [
    ("rows", |figures| Some(figures.estimate.weight)),
    ("positives", |figures| Some(figures.estimate.positives)),
    ("predicted", |figures| Some(figures.estimate.predicted)),
    ("observed", |figures| Some(figures.estimate.observed)),
    ("pcoc", |figures| Some(figures.estimate.pcoc)),
    ("pcoc_low", |figures| Some(figures.estimate.pcoc_interval().0)),
    ("pcoc_high", |figures| Some(figures.estimate.pcoc_interval().1)),
    ("auc", |figures| Some(figures.auc)),
    ("auc_bound", |figures| figures.auc_bound),
    ("gauc", |figures| figures.gauc.map(|gauc| gauc.value)),
    ("gauc_coverage", |figures| figures.gauc.map(|gauc| gauc.coverage)),
    ("ece", |figures| Some(figures.ece)),
    ("log_loss", |figures| Some(figures.log_loss)),
    ("normalized_entropy", |figures| Some(figures.normalized_entropy)),
    ("brier", |figures| Some(figures.brier)),
];

/// The figures of the whole log.
pub fn overall<'py>(py: Python<'py>, report: &Report) -> PyResult<Bound<'py, PyDict>> {
    let (overall, figures) = (PyDict::new(py), &report.overall);
    let set = |name: &str, value: Option<f64>| value.map_or(Ok(()), |v| overall.set_item(name, v));
    let set_interval = |name: &str, share: Option<Uncertain>| {
        let (low, high) = share.map(|share| share.share_interval()).unzip();
        set(&format!("{name}_low"), low).and_then(|()| set(&format!("{name}_high"), high))
    };
    for (name, figure) in FIGURES {
        set(name, figure(figures))?;
        // What only the whole log has follows the figure that it belongs to.
        match name {
            "auc" => {
                set_interval(name, Some(report.auc))?;
                set("auc_se", Some(report.auc.error))?;
                set("auc_degrees", report.gauc.map(|_| report.auc.degrees))?;
            }
            "gauc" => set_interval(name, report.gauc)?,
            "gauc_coverage" => set("gauc_group_coverage", report.gauc_group_coverage)?,
            "ece" => {
                set("ece_noise_floor", Some(report.ece_noise_floor))?;
                set("cal_n", Some(report.cal_n))?;
            }
            _ => {}
        }
    }
    set("base_auc", report.base_auc.map(|base| base.value))?;
    set_interval("base_auc", report.base_auc)?;
    set("base_auc_bound", report.base_auc_bound)?;
    set("auc_gain", report.base_auc.map(|base| figures.auc - base.value))?;
    Ok(overall)
}

/// The overall figures; the segments' keys and their figures; the fields; and the bins.
pub type Parts<'py> = [Bound<'py, PyDict>; 5];

pub fn parts<'py>(py: Python<'py>, report: &Report) -> PyResult<Parts<'py>> {
    let (keys, segments) = (PyDict::new(py), PyDict::new(py));
    for (i, field) in report.fields.iter().enumerate() {
        let (kind, values) = report.keys(i);
        put_array(&keys, &PyString::new(py, &field.name), &key_array(py, kind, values)?)?;
    }
    let rows = report.segments.iter();
    for (name, figure) in FIGURES.iter().filter(|(_, figure)| figure(&report.overall).is_some()) {
        let values = rows.clone().map(|segment| figure(&segment.figures).unwrap_or(f64::NAN));
        put(&segments, &PyString::new(py, name), values)?;
        if *name == "pcoc_high" {
            put(&segments, &PyString::new(py, "excess"), rows.clone().map(|own| own.excess))?;
            put(&segments, &PyString::new(py, "p_value"), rows.clone().map(|own| own.p_value))?;
        }
    }
    let fields = table(
        py,
        report.fields.iter(),
        &[
            ("values", |field| field.values as f64),
            ("field_ece", |field| field.errors.ece),
            ("field_rce", |field| field.errors.rce),
            ("gc_n", |field| field.gc_n.value),
            ("gc_n_coverage", |field| field.gc_n.coverage),
        ],
    )?;
    Ok([overall(py, report)?, keys, segments, fields, reliability_table(py, &report.reliability)?])
}

#[pyfunction]
#[pyo3(signature = (log, /))]
pub fn evaluate<'py>(py: Python<'py>, log: Picked<'py>) -> PyResult<Parts<'py>> {
    parts(py, &log.with_log("score", |log| run(py, log.rows.len(), || report::evaluate(log)))?)
}
