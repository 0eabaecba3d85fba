//! Damped Newton steps on a log loss.

use crate::Result;
use crate::simd::math::{exp, ln};

const MAX_PASSES: usize = 300;
/// A step that promises less than this share of the loss is the last; it squares the error.
const LAST_GAIN: f64 = 1e-11;
/// The share of its promised gain that a step must deliver.
const SUFFICIENT_GAIN: f64 = 1e-4;

/// The parameters of a fit.
pub(super) trait Point {
    /// These plus `share` × `change`.
    fn moved(&self, change: &Self, share: f64) -> Self;
}

/// The loss at a point, and Newton's step from it.
pub(super) struct NewtonStep<P> {
    pub loss: f64,
    pub from: P,
    pub change: P,
    /// How fast the loss falls at the start of the step.
    pub gain: f64,
    /// The greatest share of the step that may be taken, at most 1.
    pub room: f64,
}

/// The best point found from `start`, and whether it is the best of all.
pub(super) fn minimise<P: Point>(
    start: P,
    step_from: impl Fn(P) -> Result<NewtonStep<P>>,
) -> Result<(P, bool)> {
    let mut step = step_from(start)?;
    let mut share = step.room;
    for _ in 0..MAX_PASSES {
        if step.gain <= LAST_GAIN * step.loss {
            return Ok((step.from.moved(&step.change, step.room), true));
        }
        let next = step_from(step.from.moved(&step.change, share))?;
        if next.loss <= step.loss - SUFFICIENT_GAIN * share * step.gain && next.gain.is_finite() {
            (share, step) = (next.room, next);
        } else {
            share /= 4.0;
        }
    }
    Ok((step.from, false))
}

/// The log loss of `logit` against the rate `target`, and its first and second derivatives. All
/// keep their digits where the rate is near 0 or 1.
#[inline(always)]
pub(super) fn loss_terms(logit: f64, target: f64) -> [f64; 3] {
    let odds = exp(-logit.abs());
    let (total, likelier) = (1.0 + odds, 1.0 / (1.0 + odds));
    let rarer_target = if logit > 0.0 { 1.0 - target } else { target };
    let excess = odds * likelier - rarer_target;
    [
        rarer_target * logit.abs() + ln(total) + (odds - (total - 1.0)) * likelier,
        if logit > 0.0 { -excess } else { excess },
        odds * likelier * likelier,
    ]
}
