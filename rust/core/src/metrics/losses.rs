//! Proper scores: log loss, normalised entropy and the Brier score.

use std::f64::consts::LN_2;

use fearless_simd::{f64x8, prelude::*};

use super::{on_probabilities, sweep, totals};
use crate::columns::{BLOCK, Block, Rows, Term, Vectors};
use crate::simd::math::{at_least, at_most, ln, power_of_two};
use crate::simd::{self, LANES, vectorized};
use crate::{Error, Result};

/// The usual clip for [`log_loss`].
pub const DEFAULT_EPS: f64 = 1e-15;

/// The least and the greatest loss that a clip allows.
#[derive(Clone, Copy)]
struct Clip {
    eps: f64,
    least: f64,
    greatest: f64,
}

impl Clip {
    /// This many probabilities, none under `LEAST_FACTOR`, multiply without underflow.
    const FACTORS: usize = 16;
    const LEAST_FACTOR: f64 = 1e-18;

    fn new(eps: f64) -> Result<Self> {
        if !(0.0..=0.5).contains(&eps) {
            return Err(Error::Invalid(format!("eps must lie in [0, 0.5]; got {eps:?}")));
        }
        Ok(Self { eps, least: -(-eps).ln_1p(), greatest: -eps.ln() })
    }

    #[inline(always)]
    fn loss(self, score: f64, positive: bool) -> f64 {
        at_most(at_least(surprise(score, positive), self.least), self.greatest)
    }

    fn sum(self, block: &Block) -> f64 {
        /// No share of an infinite loss is no loss.
        #[inline(always)]
        fn part(share: f64, loss: f64) -> f64 {
            if share > 0.0 { share * loss } else { 0.0 }
        }
        let losses = &mut [0.0; BLOCK];
        simd::sum(if !simd::all_binary(block.labels()) {
            block.map(
                losses,
                #[inline(always)]
                move |score, label, weight| {
                    part(weight * label, self.loss(score, true))
                        + part(weight * (1.0 - label), self.loss(score, false))
                },
            )
        } else if block.weighted || self.eps < Self::LEAST_FACTOR {
            block.map(
                losses,
                #[inline(always)]
                move |score, label, weight| part(weight, self.loss(score, label > 0.0)),
            )
        } else {
            self.losses_of_products(block, losses)
        })
    }

    /// A sum of logarithms is the logarithm of a product, so many rows of equal weight share one.
    fn losses_of_products<'o>(self, block: &Block, losses: &'o mut [f64; BLOCK]) -> &'o [f64] {
        let (mut products, mut shortfalls) =
            ([1.0; BLOCK / Self::FACTORS + LANES], [0.0; BLOCK / Self::FACTORS + LANES]);
        let ((scores, last_scores), (labels, last_labels)) =
            (block.scores().as_chunks::<LANES>(), block.labels().as_chunks::<LANES>());
        let mut count = 0;
        vectorized!(simd => {
            let (one, eps) = (f64x8::splat(simd, 1.0), f64x8::splat(simd, self.eps));
            let clip = |chance: f64x8<_>| chance.max(eps).min(one - eps);
            for (scores, labels) in
                scores.chunks(Self::FACTORS).zip(labels.chunks(Self::FACTORS))
            {
                // A product near 1 has lost its digits, so 1 − product is kept beside it.
                let (mut product, mut shortfall) = (one, f64x8::splat(simd, 0.0));
                for (score, label) in scores.iter().zip(labels) {
                    let (score, label) = (
                        f64x8::load_array_ref(simd, score),
                        f64x8::load_array_ref(simd, label),
                    );
                    shortfall += product * clip((label - score).abs());
                    product *= clip((one - label - score).abs());
                }
                product.store_slice(&mut products[count..][..LANES]);
                shortfall.store_slice(&mut shortfalls[count..][..LANES]);
                count += LANES;
            }
        });
        losses[..count].copy_from_slice(&products[..count]);
        simd::update(
            &mut losses[..count],
            &shortfalls,
            #[inline(always)]
            |product, shortfall| surprise(at_most(product, shortfall), product < shortfall),
        );
        for ((loss, &score), &label) in losses[count..].iter_mut().zip(last_scores).zip(last_labels)
        {
            *loss = self.loss(score, label > 0.0);
        }
        &losses[..count + last_scores.len()]
    }
}

/// −ln of the probability that `score` gives to one class.
#[inline(always)]
fn surprise(score: f64, positive: bool) -> f64 {
    const LIFT: i32 = 64;
    let complement = 1.0 - score;
    // What rounding took from 1 − score; without it a tiny score would lose its digits.
    let residue = (1.0 - complement) - score;
    let (given, residue) = if positive { (score, 0.0) } else { (complement, residue) };
    let subnormal = given < f64::MIN_POSITIVE;
    let lifted = given * if subnormal { power_of_two(LIFT) } else { 1.0 };
    let offset = if subnormal { -f64::from(LIFT) * LN_2 } else { residue };
    if given > 0.0 { -(ln(lifted) + offset) } else { f64::INFINITY }
}

/// The [`log_loss`] of each of `scores` for one class, with the usual clip.
pub(crate) fn class_losses(scores: &[f64], positive: bool, losses: &mut [f64]) {
    let clip = Clip::new(DEFAULT_EPS).expect("it is in range");
    simd::map(
        scores,
        losses,
        #[inline(always)]
        move |score| clip.loss(score, positive),
    );
}

/// The [`log_loss`] of each row, with the usual clip and without its weight.
pub(crate) fn row_losses<'o>(block: &Block, losses: &'o mut [f64; BLOCK]) -> &'o [f64] {
    let clip = Clip::new(DEFAULT_EPS).expect("it is in range");
    if simd::all_binary(block.labels()) {
        return block.map(
            losses,
            #[inline(always)]
            move |score, label, _| clip.loss(score, label > 0.0),
        );
    }
    block.map(
        losses,
        #[inline(always)]
        move |score, label, _| {
            label * clip.loss(score, true) + (1.0 - label) * clip.loss(score, false)
        },
    )
}

const LOG_GRAIN: usize = 1 << 15;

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

/// The log loss of always predicting the base rate; NaN with one class. `share` is the rarer
/// class's, since a share near 1 has lost the other's digits.
pub(crate) fn base_entropy(share: f64) -> f64 {
    if share > 0.0 { -share * share.ln() - (1.0 - share) * (-share).ln_1p() } else { f64::NAN }
}

/// The mean squared error. A soft label counts as its shares of a positive and of a negative.
pub fn brier(rows: &Rows) -> Result<f64> {
    #[derive(Clone, Copy)]
    struct SquaredError;
    impl Term for SquaredError {
        #[inline(always)]
        fn add<S: Simd>(&mut self, sum: f64x8<S>, rows: Vectors<S>) -> f64x8<S> {
            let Vectors { score, label, weight, soft, .. } = rows;
            let sum = (weight * (score - label)).mul_add(score - label, sum);
            if soft { sum + weight * label * (-label + 1.0) } else { sum }
        }
    }
    let [weight, _, error] = sweep(rows, SquaredError)?;
    Ok(error / weight)
}
