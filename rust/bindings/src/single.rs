//! Fitting the calibrators that keep no tally, to all rows or to each segment.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use truerate::calibrators::{self, Crosses, Isotonic, Method, PerSegment, Single};

use crate::Any;
use crate::call::run_long;
use crate::errors::{choose, raise};
use crate::fit::Fit;
use crate::input::{Log, Scalar, Segments};
use crate::model::{Model, parse_out_of_bounds};

/// The calibrator of the Python class `kind`. It empties `parameters` of those that it reads.
pub fn parse(kind: &str, parameters: &Bound<PyDict>) -> PyResult<Single> {
    let take = |name: &str| parameters.call_method1("pop", (name,));
    let optional = |name: &str| {
        let value = take(name)?;
        (!value.is_none()).then(|| Scalar::number(name, &value)).transpose()
    };
    let calibrator = match kind {
        "Isotonic" => Single::Isotonic(Isotonic {
            increasing: Scalar::flag("increasing", &take("increasing")?)?,
            y_min: optional("y_min")?.unwrap_or(f64::NEG_INFINITY),
            y_max: optional("y_max")?.unwrap_or(f64::INFINITY),
            out_of_bounds: parse_out_of_bounds(&take("out_of_bounds")?)?,
        }),
        "StreamingIsotonic" if take("presorted")?.is_truthy()? => {
            Single::Learned(Method::Presorted)
        }
        "StreamingIsotonic" => Single::Learned(Method::Streaming),
        "SmoothIsotonic" => Single::Learned(Method::Pooled(Crosses::Auto)),
        "Platt" => {
            let inputs = [("probability", Single::Platt), ("score", Single::PlattOnScore)];
            choose("input", &take("input")?, &inputs)?
        }
        "Beta" => Single::Beta,
        "PriorCorrection" => Single::PriorCorrection(optional("negative_rate")?),
        "SIR" => Single::Sir { bin_size: Scalar::number("bin_size", &take("bin_size")?)? },
        "ILPS" => Single::Ilps,
        _ => {
            return Err(PyTypeError::new_err(format!(
                "calibrator must be one that takes no segments, such as Platt(); \
                 {kind} takes them itself, so use it without PerSegment"
            )));
        }
    };
    match parameters.iter().find(|(_, value)| !value.is_none()) {
        Some((name, _)) => {
            Err(PyValueError::new_err(format!("PerSegment cannot fit a {kind} that has {name}")))
        }
        None => Ok(calibrator),
    }
}

#[pyfunction]
#[pyo3(signature = (fit, kind, parameters, y_score, y_true, weight, /))]
pub fn fit_single<'py>(
    fit: &Fit,
    kind: &str,
    parameters: &Bound<'py, PyDict>,
    y_score: &Any<'py>,
    y_true: &Any<'py>,
    weight: Option<&Any<'py>>,
) -> PyResult<()> {
    let calibrator = parse(kind, parameters)?;
    let (model, rows) = Log::new(y_true, y_score, weight)?
        .measure(|rows| Ok((calibrator.fit(rows)?, rows.len())))?;
    fit.install(y_score.py(), model, rows)
}

#[pyfunction]
#[pyo3(signature = (fit, kind, parameters, min_positives, y_score, y_true, weight, segments, /))]
#[allow(clippy::too_many_arguments)]
pub fn fit_per_segment<'py>(
    fit: &Fit,
    kind: &str,
    parameters: &Bound<'py, PyDict>,
    min_positives: &Any<'py>,
    y_score: &Any<'py>,
    y_true: &Any<'py>,
    weight: Option<&Any<'py>>,
    segments: Option<&Any<'py>>,
) -> PyResult<()> {
    let (py, calibrator) = (y_score.py(), parse(kind, parameters)?);
    let min_positives = Scalar::number("min_positives", min_positives)?;
    let (log, segments) = (Log::new(y_true, y_score, weight)?, Segments::all(segments)?);
    let (settings, segments) = (PerSegment { calibrator, min_positives }, &segments.keys()?);
    log.with_rows(|rows| {
        fit.install(py, run_long(py, || settings.fit(rows, segments))?, rows.len())
    })
}

#[pyfunction]
#[pyo3(signature = (negative_rate, inverse, /))]
pub fn prior_correction(negative_rate: &Any, inverse: bool) -> PyResult<Model> {
    let negative_rate = Scalar::number("negative_rate", negative_rate)?;
    Ok(Model::new(calibrators::prior_correction(negative_rate, inverse).map_err(raise)?.into()))
}
