//! The metrics that say where and why scores are wrong. Python supplies defaults and warnings.

use pyo3::prelude::*;
use truerate::metrics::{self, Loss};

use crate::Any;
use crate::errors::{choose, raise};
use crate::input::{KeyColumn, Log, Scalar, Segments};
use crate::metrics::binning;

#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, bins, /))]
pub fn cal_n<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    bins: &Any<'py>,
) -> PyResult<f64> {
    let bins = Scalar::count("bins", bins)?;
    Log::new(y_true, y_score, weight)?.measure(|rows| metrics::cal_n(rows, bins))
}

/// The figure, and how many rows have no group.
#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, groups, bins, /))]
pub fn gc_n<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    groups: &Any<'py>,
    bins: &Any<'py>,
) -> PyResult<(f64, usize)> {
    let bins = Scalar::count("bins", bins)?;
    let (log, groups) = (Log::new(y_true, y_score, weight)?, KeyColumn::new("groups", groups)?);
    let groups = groups.keys("groups")?;
    let (gc_n, ungrouped) = log.measure(|rows| metrics::gc_n(rows, &groups, bins))?;
    Ok((gc_n.value, ungrouped))
}

#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, segments, /))]
pub fn field_ece<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    segments: &Any<'py>,
) -> PyResult<f64> {
    let (log, segments) = (Log::new(y_true, y_score, weight)?, Segments::all(Some(segments))?);
    let segments = segments.keys()?;
    log.measure(|rows| metrics::field_ece(rows, &segments))
}

#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, segments, eps, /))]
pub fn field_rce<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    segments: &Any<'py>,
    eps: &Any<'py>,
) -> PyResult<f64> {
    let eps = Scalar::number("eps", eps)?;
    let (log, segments) = (Log::new(y_true, y_score, weight)?, Segments::all(Some(segments))?);
    let segments = segments.keys()?;
    Ok(log.measure(|rows| metrics::field_errors(rows, &segments, eps))?.rce)
}

#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, bins, strategy, impressions, log_negative_rate, /))]
pub fn ece_noise_floor<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    bins: &Any<'py>,
    strategy: &Any<'py>,
    impressions: Option<&Any<'py>>,
    log_negative_rate: Option<&Any<'py>>,
) -> PyResult<f64> {
    let binning = binning(bins, strategy)?;
    let mut log = Log::new(y_true, y_score, weight)?;
    log.adjust(impressions, log_negative_rate, None)?;
    log.measure(|rows| metrics::ece_noise_floor(rows, &binning))
}

/// The statistic, its p-value and its sigma.
#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, /))]
pub fn ecce<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
) -> PyResult<(f64, f64, f64)> {
    let test = Log::new(y_true, y_score, weight)?.measure(metrics::ecce)?;
    Ok((test.statistic, test.p_value, test.sigma))
}

/// The loss, miscalibration, discrimination and uncertainty.
#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, loss, /))]
pub fn decompose<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    loss: &Any<'py>,
) -> PyResult<(f64, f64, f64, f64)> {
    let loss = choose("loss", loss, &[("brier", Loss::Brier), ("log_loss", Loss::Log)])?;
    let parts =
        Log::new(y_true, y_score, weight)?.measure(|rows| metrics::decompose(rows, loss))?;
    Ok((parts.loss, parts.miscalibration, parts.discrimination, parts.uncertainty))
}

#[pyfunction]
#[pyo3(signature = (auc, base_auc, /))]
pub fn relative_improvement(auc: &Any, base_auc: &Any) -> PyResult<f64> {
    let (auc, base_auc) = (Scalar::number("auc", auc)?, Scalar::number("base_auc", base_auc)?);
    metrics::relative_improvement(auc, base_auc).map_err(raise)
}
