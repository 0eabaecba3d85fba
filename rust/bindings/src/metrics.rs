//! The functions on columns. Python supplies their defaults and warnings.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use truerate::bins::Binning;
use truerate::metrics::{self, Bin, Weighting};

use crate::Any;
use crate::call::run;
use crate::errors::{choose, raise, wrong_type};
use crate::input::numpy::filled;
use crate::input::{KeyColumn, Log, Numbers, Scalar};
use crate::output::{key_array, put, put_array};

#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, /))]
pub fn auc<'py>(y_true: &Any<'py>, y_score: &Any<'py>, weight: Option<&Any<'py>>) -> PyResult<f64> {
    Log::new(y_true, y_score, weight)?.measure(metrics::auc)
}

#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, exposure, /))]
pub fn pcoc<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    exposure: Option<&Any<'py>>,
) -> PyResult<f64> {
    let mut log = Log::new(y_true, y_score, weight)?;
    log.adjust(None, None, exposure)?;
    log.measure(metrics::pcoc)
}

#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, /))]
pub fn brier<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
) -> PyResult<f64> {
    Log::new(y_true, y_score, weight)?.measure(metrics::brier)
}

#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, eps, /))]
pub fn log_loss<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    eps: &Any<'py>,
) -> PyResult<f64> {
    let eps = Scalar::number("eps", eps)?;
    Log::new(y_true, y_score, weight)?.measure(|rows| metrics::log_loss(rows, eps))
}

#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, eps, /))]
pub fn normalized_entropy<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    eps: &Any<'py>,
) -> PyResult<f64> {
    let eps = Scalar::number("eps", eps)?;
    Log::new(y_true, y_score, weight)?.measure(|rows| metrics::normalized_entropy(rows, eps))
}

/// The figure, and how many rows have no group.
#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, groups, weighting, /))]
pub fn gauc<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    groups: &Any<'py>,
    weighting: &Any<'py>,
) -> PyResult<(f64, usize)> {
    use Weighting::*;
    let weighting = choose(
        "weighting",
        weighting,
        &[("rows", Rows), ("positives", Positives), ("equal", Equal), ("pairs", Pairs)],
    )?;
    let (log, groups) = (Log::new(y_true, y_score, weight)?, KeyColumn::new("groups", groups)?);
    let groups = groups.keys("groups")?;
    let gauc = log.measure(|rows| metrics::gauc(rows, &groups, weighting))?;
    Ok((gauc.value, gauc.ungrouped_rows))
}

/// The table's columns, whether any group has an AUC, and how many rows have no group.
#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, groups, /))]
pub fn auc_by_group<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    groups: &Any<'py>,
) -> PyResult<(Bound<'py, PyDict>, bool, usize)> {
    let py = y_true.py();
    let (log, groups) = (Log::new(y_true, y_score, weight)?, KeyColumn::new("groups", groups)?);
    let groups = groups.keys("groups")?;
    let result = log.measure(|rows| metrics::auc_by_group(rows, &groups))?;
    let (table, groups) = (PyDict::new(py), result.groups.iter());
    put_array(&table, intern!(py, "group"), &key_array(py, result.kind(), result.keys())?)?;
    put(&table, intern!(py, "rows"), groups.clone().map(|group| group.rows))?;
    put(&table, intern!(py, "positives"), groups.clone().map(|group| group.positives))?;
    put(&table, intern!(py, "auc"), groups.clone().map(|group| group.auc))?;
    Ok((table, groups.into_iter().any(|group| !group.auc.is_nan()), result.ungrouped_rows))
}

pub fn binning(bins: &Any, strategy: &Any) -> PyResult<Binning> {
    type OfCount = fn(usize) -> Binning;
    let strategies: [(_, OfCount); 3] =
        [("quantile", Binning::Quantile), ("uniform", Binning::Uniform), ("logit", Binning::Logit)];
    let strategy = choose("strategy", strategy, &strategies)?;
    match Scalar::new(bins.clone())? {
        // The core refuses a count of zero, and says which it takes.
        Scalar::Integer(count) => Ok(strategy(count.try_into().unwrap_or(0))),
        Scalar::Float(..) | Scalar::Text(_) | Scalar::Missing | Scalar::Bool(_) => {
            Err(wrong_type("bins", "an integer or a column of edges", bins))
        }
        _ => Ok(Binning::Edges(Numbers::new("bins", bins)?.column().to_doubles().map_err(raise)?)),
    }
}

#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, bins, strategy, /))]
pub fn ece<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    bins: &Any<'py>,
    strategy: &Any<'py>,
) -> PyResult<f64> {
    let binning = binning(bins, strategy)?;
    Log::new(y_true, y_score, weight)?.measure(|rows| metrics::ece(rows, &binning))
}

#[pyfunction]
#[pyo3(signature = (
    y_true, y_score, weight, bins, strategy, impressions, log_negative_rate, exposure, /
))]
#[allow(clippy::too_many_arguments)]
pub fn reliability<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    bins: &Any<'py>,
    strategy: &Any<'py>,
    impressions: Option<&Any<'py>>,
    log_negative_rate: Option<&Any<'py>>,
    exposure: Option<&Any<'py>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, binning) = (y_true.py(), binning(bins, strategy)?);
    let mut log = Log::new(y_true, y_score, weight)?;
    log.adjust(impressions, log_negative_rate, exposure)?;
    reliability_table(py, &log.measure(|rows| metrics::reliability(rows, &binning))?)
}

pub fn reliability_table<'py>(py: Python<'py>, bins: &[Bin]) -> PyResult<Bound<'py, PyDict>> {
    let table = PyDict::new(py);
    let column = |name, value: fn(&Bin) -> f64| put(&table, name, bins.iter().map(value));
    column(intern!(py, "lower"), |bin| bin.edges.0)?;
    column(intern!(py, "upper"), |bin| bin.edges.1)?;
    column(intern!(py, "weight"), |bin| bin.estimate.weight)?;
    column(intern!(py, "predicted"), |bin| bin.estimate.predicted)?;
    column(intern!(py, "observed"), |bin| bin.estimate.observed)?;
    column(intern!(py, "observed_low"), |bin| bin.estimate.interval.0)?;
    column(intern!(py, "observed_high"), |bin| bin.estimate.interval.1)?;
    column(intern!(py, "pcoc"), |bin| bin.estimate.pcoc)?;
    Ok(table)
}

#[pyfunction]
#[pyo3(signature = (y, weight, increasing, /))]
pub fn pava<'py>(
    y: &Any<'py>,
    weight: Option<&Any<'py>>,
    increasing: &Any<'py>,
) -> PyResult<Any<'py>> {
    use truerate::pava::pava;
    let (py, increasing) = (y.py(), Scalar::flag("increasing", increasing)?);
    let (y, weight) = (Numbers::new("y", y)?, Numbers::optional("sample_weight", weight)?);
    let (y, weight) = (y.column(), weight.as_ref().map(Numbers::column));
    if y.is_float32() {
        filled::<f32>(py, y.len(), |output| {
            run(py, y.len(), || pava(&y, weight.as_ref(), increasing, output))
        })
    } else {
        filled::<f64>(py, y.len(), |output| {
            run(py, y.len(), || pava(&y, weight.as_ref(), increasing, output))
        })
    }
}
