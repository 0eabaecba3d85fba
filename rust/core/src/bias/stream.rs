//! Labels and weights for learning from clicks before their conversions are in.

use crate::Result;
use crate::columns::{Domain, Operand, Operands, Output};
use crate::simd::math::at_most;

/// The rates behind the `scores` of a model that saw every click as a negative, and each conversion
/// again as a positive (Ktena et al. 2019): b / (1 − b), and at most 1.
pub fn fake_negative_correction(scores: &Operand, output: Output) -> Result<()> {
    Operands([(scores, Domain::Probability)])
        .map(output, |[score]| at_most(score / (1.0 - score), 1.0))
}

/// The weights that make such a stream's loss that of the true labels, given the model's own
/// `scores`: 1 + p for a positive, and (1 − p)(1 + p) for a negative.
pub fn fake_negative_weights(labels: &Operand, scores: &Operand, output: Output) -> Result<()> {
    Operands([(labels, Domain::Label), (scores, Domain::Probability)])
        .map(output, |[label, score]| (1.0 + score) * (1.0 - (1.0 - label) * score))
}

/// The chance that each click converts in the end, given its label so far, its `scores` before that
/// was known, and the share of conversions that would have come by now (Chapelle 2014).
pub fn expected_labels(
    labels: &Operand,
    scores: &Operand,
    exposure: &Operand,
    output: Output,
) -> Result<()> {
    Operands([
        (labels, Domain::Label),
        (scores, Domain::Probability),
        (exposure, Domain::Probability),
    ])
    .map(output, |[label, score, exposure]| {
        let (late, never) = (score * (1.0 - exposure), 1.0 - score);
        label + (1.0 - label) * if late > 0.0 { late / (late + never) } else { 0.0 }
    })
}
