//! Platt's fit: a logistic regression on one score, or on its logit, towards smoothed labels.

use super::outline::{Extent, Outline};
use super::regression::{Bowl, Plane, Regression, Slopes, Target};
use crate::Result;
use crate::columns::{Domain, Rows};
use crate::model::{Coefficients, Formula, Part};
use crate::simd;
use crate::simd::math::{exponent, logit, power_of_two};

/// The curve 1 / (1 + e^−(`slope` × score + `intercept`)).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sigmoid {
    /// The logit's rise for each unit of score; zero if the scores are all equal.
    pub slope: f64,
    /// The logit at a score of zero.
    pub intercept: f64,
    /// False if the search ended before it reached the least loss.
    pub converged: bool,
}

impl Sigmoid {
    /// The curve of least log loss. With a weight P of positives and N of negatives, the labels 1
    /// and 0 count as (P + 1) / (P + 2) and 1 / (N + 2), which keeps the slope finite.
    pub fn fit(rows: &Rows) -> Result<Self> {
        let (line, unit, converged) = line_in_score(rows)?;
        Ok(Self { slope: line.slopes[0] * unit, intercept: line.intercept(), converged })
    }
}

const ANY_SLOPE: Slopes<1> = Slopes::Free(|&Bowl { gradient: [by_slope], hessian, .. }| {
    [if hessian[0][0] > 0.0 { -by_slope / hessian[0][0] } else { 0.0 }]
});

fn smoothed_labels(outline: &Outline) -> Target {
    let base = 1.0 / (outline.negatives + 2.0);
    Target { base, label: 1.0 - 1.0 / (outline.positives + 2.0) - base, score: 0.0 }
}

/// The line in the score times a unit, that unit, and whether the fit converged.
fn line_in_score(rows: &Rows) -> Result<(Plane<1>, f64, bool)> {
    rows.run(Domain::Label, Domain::Real, |rows| {
        let outline = Outline::of(rows)?;
        let held @ (least, greatest) = outline.scores.all;
        // This brings every score near or below 1, so that no square overflows.
        let unit = power_of_two(-exponent(greatest.max(-least)).clamp(-1000, 1000));
        let regression = Regression {
            features: [&|scores| simd::apply(scores, move |score| score * unit)],
            held,
            target: smoothed_labels(&outline),
            slopes: if least < greatest { ANY_SLOPE } else { Slopes::Fixed(0.0) },
        };
        regression.fit(rows).map(|(line, converged)| (line, unit, converged))
    })
}

pub(super) fn fit_scores(rows: &Rows) -> Result<(Part, bool)> {
    let (Plane { centre: [centre], level, slopes: [slope] }, unit, converged) =
        line_in_score(rows)?;
    let finite = |value: f64| value.clamp(f64::MIN, f64::MAX);
    let line = Coefficients::new(finite(slope * unit), finite(centre / unit), level);
    Ok((Part::Formula(Formula::Line, line), converged && (slope * unit).is_finite()))
}

/// The slope in log odds, if `scores` are too alike to fit one. It keeps the order of other scores,
/// unless there are only 0s or only 1s, which say nothing of those.
pub(super) fn slope_without_spread(scores: Extent) -> Option<f64> {
    const LEAST_SPREAD: f64 = 1e-9;
    let (low, high) = scores.held();
    let spread = logit(scores.all.1.clamp(low, high)) - logit(scores.all.0.clamp(low, high));
    (spread < LEAST_SPREAD).then_some(f64::from(scores.has_inner()))
}

pub(super) fn fit_logits(rows: &Rows) -> Result<(Part, bool)> {
    rows.run(Domain::Label, Domain::Probability, |rows| {
        let outline = Outline::of(rows)?;
        let held @ (low, high) = outline.scores.held();
        let slopes = slope_without_spread(outline.scores).map_or(ANY_SLOPE, Slopes::Fixed);
        let target = smoothed_labels(&outline);
        let (line, converged) =
            Regression { features: [&|scores| simd::apply(scores, logit)], held, target, slopes }
                .fit(rows)?;
        let line = Coefficients { a: line.slopes[0], b: 0.0, c: line.intercept(), low, high };
        Ok((Part::Formula(Formula::LogitLine, line), converged))
    })
}
