//! Proper scores: log loss, normalised entropy and the Brier score.

use std::f64::consts::LN_2;

use super::{on_probabilities, totals};
use crate::columns::{BLOCK, Block, Rows};
use crate::simd::math::{at_least, at_most, ln, power_of_two};
use crate::simd::{self, vectorized};
use crate::{Error, Result};

/// The usual clip for [`log_loss`].
pub const DEFAULT_EPS: f64 = 1e-15;

/// The least and the greatest loss that a clip allows.
#[derive(Clone, Copy)]
struct Clip {
    least: f64,
    greatest: f64,
}

impl Clip {
    fn new(eps: f64) -> Result<Self> {
        if !(0.0..=0.5).contains(&eps) {
            return Err(Error::Invalid(format!("eps must lie in [0, 0.5]; got {eps:?}")));
        }
        Ok(Self { least: -(-eps).ln_1p(), greatest: -eps.ln() })
    }

    /// −ln of the probability that `score` gives to one class.
    #[inline(always)]
    fn loss(self, score: f64, positive: bool) -> f64 {
        const LIFT: i32 = 64;
        let complement = 1.0 - score;
        // What rounding took from 1 − score; without it a tiny score would lose its digits.
        let residue = (1.0 - complement) - score;
        let (given, residue) = if positive { (score, 0.0) } else { (complement, residue) };
        let subnormal = given < f64::MIN_POSITIVE;
        let lifted = if subnormal { given * power_of_two(LIFT) } else { given };
        let offset = if subnormal { -f64::from(LIFT) * LN_2 } else { residue };
        let loss = if given > 0.0 { -(ln(lifted) + offset) } else { f64::INFINITY };
        at_most(at_least(loss, self.least), self.greatest)
    }

    fn sum(self, block: &Block) -> f64 {
        /// No share of an infinite loss is no loss.
        #[inline(always)]
        fn part(share: f64, loss: f64) -> f64 {
            if share > 0.0 { share * loss } else { 0.0 }
        }
        let losses = &mut [0.0; BLOCK][..block.len];
        let rows = losses.iter_mut().zip(block.scores()).zip(block.labels()).zip(block.weights());
        if simd::all_binary(block.labels()) {
            vectorized!({
                for (((loss, &score), &label), &weight) in rows {
                    *loss = part(weight, self.loss(score, label > 0.0));
                }
            });
        } else {
            vectorized!({
                for (((loss, &score), &label), &weight) in rows {
                    *loss = part(weight * label, self.loss(score, true))
                        + part(weight * (1.0 - label), self.loss(score, false));
                }
            });
        }
        simd::sum(losses)
    }
}

const LOG_GRAIN: usize = 1 << 16;

/// The mean of −ln(the probability given to the label), with that probability clipped to
/// [`eps`, 1 − `eps`].
pub fn log_loss(rows: &Rows, eps: f64) -> Result<f64> {
    let clip = Clip::new(eps)?;
    let [weight, loss] = on_probabilities(rows, |rows| {
        totals(rows, LOG_GRAIN, |block| [block.total_weight(), clip.sum(block)])
    })?;
    Ok(loss / weight)
}

/// [`log_loss`] over that of always predicting these rows' base rate; NaN with one class.
pub fn normalized_entropy(rows: &Rows, eps: f64) -> Result<f64> {
    let clip = Clip::new(eps)?;
    let sum_block = |block: &Block| {
        let negatives = simd::sum(block.class_weights(false, &mut [0.0; BLOCK]));
        [block.total_weight(), block.weigh(block.labels()), negatives, clip.sum(block)]
    };
    let [weight, positives, negatives, loss] =
        on_probabilities(rows, |rows| totals(rows, LOG_GRAIN, sum_block))?;
    Ok(loss / weight / base_entropy(positives.min(negatives) / weight))
}

/// The log loss of always predicting the base rate; NaN with one class. `share` is the rarer class's,
/// since a share near 1 has lost the other's digits.
pub(crate) fn base_entropy(share: f64) -> f64 {
    if share > 0.0 { -share * share.ln() - (1.0 - share) * (-share).ln_1p() } else { f64::NAN }
}

/// The mean squared error. A soft label counts as its shares of a positive and of a negative.
pub fn brier(rows: &Rows) -> Result<f64> {
    let sum_block = |block: &Block| {
        let errors = &mut [0.0; BLOCK][..block.len];
        vectorized!({
            for ((error, &score), &label) in
                errors.iter_mut().zip(block.scores()).zip(block.labels())
            {
                *error = (score - label) * (score - label) + label * (1.0 - label);
            }
        });
        [block.total_weight(), block.weigh(errors)]
    };
    let [weight, error] = on_probabilities(rows, |rows| totals(rows, 1 << 17, sum_block))?;
    Ok(error / weight)
}
