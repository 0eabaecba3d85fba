//! The correction for a model that was trained on a sample of its negatives (He et al. 2014).

use fearless_simd::{f64x8, prelude::*};

use super::outline::pull_to_scores;
use crate::columns::{Domain, Rows, Term, Vectors};
use crate::model::{Coefficients, Formula, Part};
use crate::simd::LANES;
use crate::simd::math::power_of_two;
use crate::{Error, Model, Result, threads, tuned};

const GRAIN: usize = tuned(1 << 14, 24);
/// Each has a reciprocal that is also here.
const LEAST_RATE: f64 = 1.0 / GREATEST_RATE;
const GREATEST_RATE: f64 = power_of_two(1000);

/// The model that multiplies each score's odds by `negative_rate`, or with `inverse` divides them.
pub fn prior_correction(negative_rate: f64, inverse: bool) -> Result<Model> {
    check(negative_rate)?;
    Model::of_part(odds_times(if inverse { 1.0 / negative_rate } else { negative_rate }))
}

fn check(negative_rate: f64) -> Result<()> {
    if (LEAST_RATE..=GREATEST_RATE).contains(&negative_rate) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "negative_rate is the share of negatives that training kept, such as 0.1, \
         and must be positive and finite; got {negative_rate:?}"
    )))
}

fn odds_times(factor: f64) -> Part {
    Part::Formula(Formula::OddsFactor, Coefficients::new(factor, 0.0, 0.0))
}

/// The correction by the `given` rate, or else by the one of least log loss.
pub(super) fn fit(given: Option<f64>, rows: &Rows) -> Result<Part> {
    given.map_or(Ok(()), check)?;
    rows.run(Domain::Label, Domain::Probability, |rows| {
        let ([negatives, positives, misses, hits], _) = totals::<false>(rows, 1.0)?;
        let (mut observed, predicted) = ([negatives, positives], [misses, hits]);
        if given.is_some() || observed == [0.0; 2] {
            return Ok(odds_times(given.unwrap_or(1.0)));
        }
        if let Some(absent) = observed.iter().position(|&weight| weight == 0.0) {
            let pull = pull_to_scores(rows.weight_scale.undo(predicted[absent]));
            observed = [0, 1].map(|class| observed[class] * (1.0 - pull) + predicted[class] * pull);
        }
        let log_odds = |sums: [f64; 2]| {
            sums[1].max(f64::MIN_POSITIVE).ln() - sums[0].max(f64::MIN_POSITIVE).ln()
        };
        estimate(rows, observed, log_odds(observed) - log_odds(predicted)).map(odds_times)
    })
}

/// The rate at which the predictions add up to what was `observed`. Their sum rises with the rate
/// and takes no logarithms, so this is a search for a root: along the tangent from the log rate
/// `start`, and by halving wherever that does poorly.
fn estimate(rows: &Rows, observed: [f64; 2], start: f64) -> Result<f64> {
    /// A step along the tangent, corrected for the bend as Halley did, cubes the error.
    const LAST_STEP: f64 = 3e-4;
    const LAST_WIDTH: f64 = 1e-5;
    const TANGENT_STEPS: usize = 12;
    let (mut low, mut high) = (LEAST_RATE.ln(), GREATEST_RATE.ln());
    let mut log_rate = start.clamp(low, high);
    for pass in 0.. {
        let ([bend, _, predicted @ ..], slope) = totals::<true>(rows, log_rate.exp())?;
        // The rarer class has the more digits to spare.
        let excess = match observed[1] < observed[0] {
            true => predicted[1] - observed[1],
            false => observed[0] - predicted[0],
        };
        *(if excess > 0.0 { &mut high } else { &mut low }) = log_rate;
        let step = if excess == 0.0 { 0.0 } else { -excess / slope };
        // The bend is at most the slope, so a short step changes by a bounded factor.
        let is_short = step != 0.0 && step.abs() < 1.0;
        let step = if is_short { step / (1.0 + step * (bend / slope) / 2.0) } else { step };
        if step.abs() < LAST_STEP || high - low < LAST_WIDTH {
            log_rate = (log_rate + step).max(low).min(high);
            break;
        }
        let is_useful = pass < TANGENT_STEPS && (low..high).contains(&(log_rate + step));
        log_rate = if is_useful { log_rate + step } else { (low + high) / 2.0 };
    }
    Ok(log_rate.exp().clamp(LEAST_RATE, GREATEST_RATE))
}

/// Four sums by lane, less the rows whose score is 0 or 1, which no rate moves. The last two are
/// the predicted negatives and positives. As the scores are, the first two are the observed ones.
/// Once they are `CORRECTED`, the sweep itself sums how fast the predicted positives rise with the
/// log rate, and the first is how fast that slope does.
struct Sums<const CORRECTED: bool> {
    rate: f64,
    sums: [[f64; LANES]; 4],
}

impl<const CORRECTED: bool> Term for Sums<CORRECTED> {
    #[inline(always)]
    fn add<S: Simd>(&mut self, slope: f64x8<S>, rows: Vectors<S>) -> f64x8<S> {
        let Vectors { score, label, weight, .. } = rows;
        let (zero, one) = (f64x8::splat(score.simd, 0.0), f64x8::splat(score.simd, 1.0));
        let weight = (score * (one - score)).simd_gt(zero).select(weight, zero);
        if !CORRECTED {
            self.add_to(0, weight * (one - label));
            self.add_to(1, weight * label);
            self.add_to(2, weight * (one - score));
            self.add_to(3, weight * score);
            return slope;
        }
        let (odds_for, odds_against) = (score * self.rate, one - score);
        let scale = one / (odds_for + odds_against);
        let (miss, hit) = (odds_against * scale, odds_for * scale);
        let rise = weight * miss * hit;
        self.add_to(0, rise * (miss - hit));
        self.add_to(2, weight * miss);
        self.add_to(3, weight * hit);
        slope + rise
    }
}

impl<const CORRECTED: bool> Sums<CORRECTED> {
    #[inline(always)]
    fn add_to<S: Simd>(&mut self, index: usize, term: f64x8<S>) {
        let sum = &mut self.sums[index];
        (f64x8::load_array(term.simd, *sum) + term).store_array(sum);
    }
}

/// The four [`Sums`], and the slope.
fn totals<const CORRECTED: bool>(rows: &Rows, rate: f64) -> Result<([f64; 4], f64)> {
    let parts = threads::map(threads::spans(rows.len(), GRAIN), |range| {
        let mut term = Sums::<CORRECTED> { rate, sums: [[0.0; LANES]; 4] };
        let [weight, _, slope] = rows.sweep(range, &mut term)?;
        let [a, b, c, d] = term.sums.map(|lanes| lanes.iter().sum());
        Ok([a, b, c, d, weight, slope])
    })?;
    let total = |i: usize| parts.iter().map(|part| part[i]).sum::<f64>();
    rows.require_weight(total(4))?;
    Ok(([0, 1, 2, 3].map(total), total(5)))
}
