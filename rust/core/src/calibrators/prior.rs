//! The correction for a model that was trained on a sample of its negatives (He et al. 2014).

use super::beta::bounded_target;
use super::outline::Outline;
use super::regression::{Regression, Slopes};
use super::sigmoid::{LOGIT, outline};
use crate::columns::{BLOCK, Domain, Rows};
use crate::model::{Coefficients, Formula, Part};
use crate::{Error, Model, Result, simd};

/// Each has a reciprocal that is also here.
const LEAST_RATE: f64 = 1.0 / GREATEST_RATE;
const GREATEST_RATE: f64 = simd::math::power_of_two(1000);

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
pub(super) fn fit(given: Option<f64>, rows: &Rows) -> Result<(Part, bool)> {
    given.map_or(Ok(()), check)?;
    rows.run(Domain::Label, Domain::Probability, |rows| {
        let outline = outline(rows)?;
        if given.is_some() || !outline.scores.has_inner() {
            return Ok((odds_times(given.unwrap_or(1.0)), true));
        }
        if 0.0 < outline.scores.all.0 && outline.scores.all.1 < 1.0 {
            return estimate(rows, &outline);
        }
        // No rate moves a score of 0 or 1, so those rows say nothing of it.
        let leave_out_certain = |start: usize, weights: &mut [f64]| {
            let scores = &mut [0.0; BLOCK][..weights.len()];
            if rows.score.read(start, scores, Domain::Probability).is_ok() {
                simd::update(
                    weights,
                    scores,
                    |weight, p| if p > 0.0 && p < 1.0 { weight } else { 0.0 },
                );
            }
        };
        let rows = rows.filtered(&leave_out_certain);
        estimate(&rows, &self::outline(&rows)?)
    })
}

fn estimate(rows: &Rows, outline: &Outline) -> Result<(Part, bool)> {
    let (held, target) = (outline.scores.all, bounded_target(outline, false));
    let regression = Regression { features: [LOGIT], held, target, slopes: Slopes::Fixed(1.0) };
    let (line, converged) = regression.fit(rows)?;
    Ok((odds_times(line.intercept().exp().clamp(LEAST_RATE, GREATEST_RATE)), converged))
}
