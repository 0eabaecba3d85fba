//! Only an auction's winners get labels. Weighing each by the inverse of its chance to be shown
//! makes them stand for all candidates.

use crate::columns::{Domain, Operand, Operands, Output};
use crate::simd::math::at_most;
use crate::{Error, Result};

/// Each candidate's chance to be shown, where a share `epsilon` of requests fill their `slots` at
/// random among their `candidates`. `is_greedy` says whether it would win one in the others.
pub fn epsilon_greedy_propensity(
    is_greedy: &Operand,
    candidates: &Operand,
    epsilon: &Operand,
    slots: &Operand,
    output: Output,
) -> Result<()> {
    Operands([
        (is_greedy, Domain::Label),
        (candidates, Domain::Size),
        (epsilon, Domain::Probability),
        (slots, Domain::Size),
    ])
    .map(output, |[is_greedy, candidates, epsilon, slots]| {
        at_most((1.0 - epsilon) * is_greedy + epsilon * at_most(slots / candidates, 1.0), 1.0)
    })
}

/// Writes `target` / `propensity`, cut off at `clip`, and returns the weights' effective size,
/// (Σw)² / Σw². They are scaled to add up to that, so whatever reads them as counts finds no more
/// evidence than there is.
pub fn propensity_weights(
    propensity: &Operand,
    target: &Operand,
    clip: f64,
    output: &mut [f64],
) -> Result<f64> {
    if clip.is_nan() || clip <= 0.0 {
        return Err(Error::Invalid(format!("clip must be above 0; got {clip:?}")));
    }
    let operands = Operands([(propensity, Domain::Propensity), (target, Domain::Probability)]);
    let weight = move |[propensity, target]: [f64; 2]| at_most(target / propensity, clip);
    let [sum, squares] = operands.moments(output.len(), weight)?;
    let scale = sum / squares;
    if !scale.is_finite() {
        let reason = if output.is_empty() {
            "propensity has no rows"
        } else {
            "target is zero in every row"
        };
        return Err(Error::Empty(reason.into()));
    }
    operands.map(Output::F64(output), move |row| scale * weight(row))?;
    Ok(scale * sum)
}
