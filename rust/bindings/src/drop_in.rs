//! The kernels behind `truerate.sklearn`, which hands whatever they refuse to scikit-learn.

use bytemuck::Pod;
use numpy::{Element, PyArray1};
use pyo3::prelude::*;
use truerate::calibrators::{Isotonic, Sigmoid};
use truerate::metrics::{self, Points};

use truerate::{Column, Float, compat};

use crate::Any;
use crate::call::run;
use crate::errors::raise;
use crate::input::numpy::filled;
use crate::input::{Log, Numbers};
use crate::model::{Model, parse_out_of_bounds};

type Pair<'py> = (Any<'py>, Any<'py>);
type Curve<'py> = Option<(Any<'py>, Any<'py>, Any<'py>)>;

fn array<T: Element>(py: Python, values: Vec<T>) -> Any {
    PyArray1::from_vec(py, values).into_any()
}

fn curve<T: Element>(py: Python, points: Option<Points<T>>) -> Curve {
    points.map(|Points { x, y, thresholds }| (array(py, x), array(py, y), array(py, thresholds)))
}

fn doubles(argument: &'static str, column: &Any) -> PyResult<Vec<f64>> {
    Numbers::new(argument, column)?.column().to_doubles().map_err(raise)
}

#[pyfunction]
#[pyo3(signature = (y_true, /))]
pub fn two_classes(y_true: &Any) -> PyResult<Option<(i64, i64)>> {
    let labels = Numbers::new("y_true", y_true)?;
    let labels = labels.column();
    run(y_true.py(), labels.len(), || compat::two_classes(&labels))
}

#[pyfunction]
#[pyo3(signature = (y_true, pairs, tolerance, /))]
pub fn split_by_label<'py>(
    y_true: &Any<'py>,
    pairs: &Any<'py>,
    tolerance: f64,
) -> PyResult<Pair<'py>> {
    fn split<'py, T: Float + Element + Pod>(
        py: Python<'py>,
        (labels, pairs): (&Column, &Column),
        tolerance: f64,
    ) -> PyResult<Pair<'py>> {
        let (len, mut other) = (labels.len(), None);
        let own = filled::<T>(py, len, |own| {
            other = Some(filled(py, len, |other| {
                run(py, len, || compat::split_by_label(labels, pairs, tolerance, [own, other]))
            })?);
            Ok(())
        })?;
        Ok((own, other.expect("both were filled")))
    }
    let (labels, pairs) = (Numbers::new("y_true", y_true)?, Numbers::new("y_proba", pairs)?);
    let (labels, pairs) = (labels.column(), pairs.column());
    let split = if pairs.is_float32() { split::<f32> } else { split::<f64> };
    split(y_true.py(), (&labels, &pairs), tolerance)
}

#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, max_fpr, /))]
pub fn partial_auc<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    max_fpr: f64,
) -> PyResult<f64> {
    Log::new(y_true, y_score, weight)?.measure(|rows| metrics::partial_auc(rows, max_fpr))
}

#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, /))]
pub fn average_precision<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
) -> PyResult<f64> {
    Log::new(y_true, y_score, weight)?.measure(metrics::average_precision)
}

#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, corners_only, /))]
pub fn roc_curve<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    corners_only: bool,
) -> PyResult<Curve<'py>> {
    let log = Log::new(y_true, y_score, weight)?;
    Ok(curve(y_true.py(), log.measure(|rows| metrics::roc_curve(rows, corners_only))?))
}

#[pyfunction]
#[pyo3(signature = (y_true, y_score, weight, corners_only, /))]
pub fn precision_recall_curve<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    weight: Option<&Any<'py>>,
    corners_only: bool,
) -> PyResult<Curve<'py>> {
    use metrics::precision_recall_curve as points;
    let (py, log) = (y_true.py(), Log::new(y_true, y_score, weight)?);
    Ok(if log.scores().is_float32() {
        curve(py, log.measure(|rows| points::<f32>(rows, corners_only))?)
    } else {
        curve(py, log.measure(|rows| points::<f64>(rows, corners_only))?)
    })
}

/// The observed and the predicted rate in each occupied bin. `cuts` are the edges between bins, or
/// if `by_rank` the shares of the rows that lie below those.
#[pyfunction]
#[pyo3(signature = (y_true, y_score, cuts, by_rank, /))]
pub fn calibration_curve<'py>(
    y_true: &Any<'py>,
    y_score: &Any<'py>,
    cuts: &Any<'py>,
    by_rank: bool,
) -> PyResult<Pair<'py>> {
    let (py, cuts) = (y_true.py(), doubles("cuts", cuts)?);
    let log = Log::new(y_true, y_score, None)?;
    let scores = log.scores();
    let bins = log.measure(|rows| {
        let edges = if by_rank { compat::percentiles(&scores, &cuts)? } else { cuts };
        compat::reliability_between(rows, &edges)
    })?;
    let rates = bins.iter().map(|bin| (bin.estimate.observed, bin.estimate.predicted));
    let (observed, predicted) = rates.unzip();
    Ok((array::<f64>(py, observed), array::<f64>(py, predicted)))
}

/// The scores and the values of the knots, in the scores' type.
#[pyfunction]
#[pyo3(signature = (y_score, y_true, weight, increasing, y_min, y_max, /))]
pub fn isotonic_knots<'py>(
    y_score: &Any<'py>,
    y_true: &Any<'py>,
    weight: Option<&Any<'py>>,
    increasing: bool,
    y_min: f64,
    y_max: f64,
) -> PyResult<Pair<'py>> {
    fn knots<'py, T: Float + Element + PartialEq>(
        py: Python<'py>,
        log: &Log,
        settings: Isotonic,
    ) -> PyResult<Pair<'py>> {
        let (scores, values) = log.measure(|rows| compat::isotonic_knots::<T>(&settings, rows))?;
        Ok((array(py, scores), array(py, values)))
    }
    let settings = Isotonic { increasing, y_min, y_max, ..Isotonic::default() };
    let log = Log::new(y_true, y_score, weight)?;
    let knots = if log.scores().is_float32() { knots::<f32> } else { knots::<f64> };
    knots(y_score.py(), &log, settings)
}

#[pyfunction]
#[pyo3(signature = (scores, values, out_of_bounds, /))]
pub fn model_of_knots(scores: &Any, values: &Any, out_of_bounds: &Any) -> PyResult<Model> {
    let policy = parse_out_of_bounds(out_of_bounds)?;
    let knots = doubles("scores", scores)?.into_iter().zip(doubles("values", values)?);
    let knots: Vec<[f64; 2]> = knots.map(Into::into).collect();
    let model = run(scores.py(), knots.len(), || truerate::Model::from_knots(&knots, policy))?;
    Ok(Model::new(model.into()))
}

/// The slope, the intercept, and whether the fit converged.
#[pyfunction]
#[pyo3(signature = (y_score, y_true, weight, /))]
pub fn fit_sigmoid<'py>(
    y_score: &Any<'py>,
    y_true: &Any<'py>,
    weight: Option<&Any<'py>>,
) -> PyResult<(f64, f64, bool)> {
    let fit = Log::new(y_true, y_score, weight)?.measure(Sigmoid::fit)?;
    Ok((fit.slope, fit.intercept, fit.converged))
}
