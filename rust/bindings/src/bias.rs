//! The functions of `truerate.bias` that work row by row.

use pyo3::prelude::*;
use truerate::{Operand, Output, bias, row_count};

use crate::Any;
use crate::call::run;
use crate::errors::raise;
use crate::input::numpy::filled;
use crate::input::{NumberOrColumn, Numbers, Scalar};
use crate::output::by_row;

/// What `formula` makes of the named inputs. The result is float32 if the one at `like` is.
fn apply<'py, const N: usize>(
    inputs: [(&'static str, &Any<'py>); N],
    like: Option<usize>,
    formula: impl FnOnce([&Operand; N], Output) -> truerate::Result<()> + Send,
) -> PyResult<Any<'py>> {
    let read = inputs.iter().map(|(argument, given)| NumberOrColumn::new(argument, given));
    let read = read.collect::<PyResult<smallvec::SmallVec<[_; 4]>>>()?;
    let operands: [Operand; N] = std::array::from_fn(|i| read[i].operand());
    let rows = row_count(&operands).map_err(raise)?;
    by_row(inputs[0].1.py(), rows, like.map(|i| &operands[i]), |output| {
        formula(operands.each_ref(), output)
    })
}

#[pyfunction]
#[pyo3(signature = (y_score, /))]
pub fn fake_negative_correction<'py>(y_score: &Any<'py>) -> PyResult<Any<'py>> {
    apply([("y_score", y_score)], Some(0), |[scores], output| {
        bias::fake_negative_correction(scores, output)
    })
}

#[pyfunction]
#[pyo3(signature = (y_true, y_score, /))]
pub fn fake_negative_weights<'py>(y_true: &Any<'py>, y_score: &Any<'py>) -> PyResult<Any<'py>> {
    apply([("y_true", y_true), ("y_score", y_score)], Some(1), |[labels, scores], output| {
        bias::fake_negative_weights(labels, scores, output)
    })
}

#[pyfunction]
#[pyo3(signature = (y_true, chances, exposure, /))]
pub fn expected_labels<'py>(
    y_true: &Any<'py>,
    chances: &Any<'py>,
    exposure: &Any<'py>,
) -> PyResult<Any<'py>> {
    let inputs = [("y_true", y_true), ("the classifier's output", chances), ("exposure", exposure)];
    apply(inputs, Some(1), |[labels, scores, exposure], output| {
        bias::expected_labels(labels, scores, exposure, output)
    })
}

#[pyfunction]
#[pyo3(signature = (is_greedy, candidates, epsilon, slots, /))]
pub fn epsilon_greedy_propensity<'py>(
    is_greedy: &Any<'py>,
    candidates: &Any<'py>,
    epsilon: &Any<'py>,
    slots: &Any<'py>,
) -> PyResult<Any<'py>> {
    let inputs = [
        ("is_greedy", is_greedy),
        ("candidates", candidates),
        ("epsilon", epsilon),
        ("slots", slots),
    ];
    apply(inputs, None, |[is_greedy, candidates, epsilon, slots], output| {
        bias::epsilon_greedy_propensity(is_greedy, candidates, epsilon, slots, output)
    })
}

/// The weights, and their effective size.
#[pyfunction]
#[pyo3(signature = (propensity, target, clip, /))]
pub fn propensity_weights<'py>(
    propensity: &Any<'py>,
    target: &Any<'py>,
    clip: Option<&Any<'py>>,
) -> PyResult<(Any<'py>, f64)> {
    let (py, clip) = (propensity.py(), Scalar::number_or("clip", clip, f64::INFINITY)?);
    let (propensity, target) =
        (Numbers::new("propensity", propensity)?, NumberOrColumn::new("target", target)?);
    let (rows, mut size) = (propensity.column().len(), 0.0);
    let (propensity, target) = (propensity.column().into(), target.operand());
    let weights = filled(py, rows, |output| {
        run(py, rows, || bias::propensity_weights(&propensity, &target, clip, output))
            .map(|found| size = found)
    })?;
    Ok((weights, size))
}
