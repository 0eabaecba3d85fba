//! Beta calibration (Kull et al. 2017): logit rate = a ln p − b ln(1 − p) + c, with a, b ≥ 0.

use super::outline::{Outline, pull_to_scores};
use super::regression::{Bowl, Regression, Slopes, Target};
use super::sigmoid::slope_without_spread;
use crate::columns::{Domain, Rows};
use crate::model::{Coefficients, Formula, Part, beta_features};
use crate::{Result, simd};

pub(super) fn fit(rows: &Rows) -> Result<(Part, bool)> {
    rows.run(Domain::Label, Domain::Probability, |rows| {
        let outline = Outline::of(rows)?;
        let held @ (low, high) = outline.scores.held();
        let fixed = slope_without_spread(outline.scores);
        let regression = Regression {
            features: [&|scores| simd::apply(scores, |p| beta_features(p)[0]), &|scores| {
                simd::apply(scores, |p| beta_features(p)[1])
            }],
            held,
            target: bounded_target(&outline, fixed.is_none()),
            slopes: fixed.map_or(Slopes::Free(rising_step), Slopes::Fixed),
        };
        let (plane, converged) = regression.fit(rows)?;
        let ([a, b], c) = (plane.slopes, plane.intercept());
        Ok((Part::Formula(Formula::Beta, Coefficients { a, b, c, low, high }), converged))
    })
}

/// The labels themselves, unless there is one class, or a free slope could part the two.
fn bounded_target(outline: &Outline, has_free_slope: bool) -> Target {
    let has_one_class = outline.positives.min(outline.negatives) == 0.0;
    let is_unbounded = has_one_class || (has_free_slope && outline.is_separated());
    let pull = if is_unbounded { pull_to_scores(outline.misses) } else { 0.0 };
    Target { base: 0.0, label: 1.0 - pull, score: pull }
}

/// The step to the bottom of `bowl` among the slopes that are not negative.
fn rising_step(bowl: &Bowl<2>) -> [f64; 2] {
    /// The least 1 − correlation² at which the two features can be told apart.
    const LEAST_INDEPENDENCE: f64 = 1e-10;
    /// A feature that varies less than this is mostly rounding.
    const LEAST_VARIANCE: f64 = 1e-18;
    let Bowl { slopes: [a, b], gradient, hessian, curvature } = *bowl;
    // Dividing by the curvature keeps products in range, whatever the weights.
    let [by_a, by_b] = gradient.map(|by| by / curvature);
    let [[aa, ab], [_, bb]] = hessian.map(|row| row.map(|second| second / curvature));
    let determinant = aa * bb - ab * ab;
    let are_distinct = determinant > LEAST_INDEPENDENCE * aa * bb && aa.min(bb) > LEAST_VARIANCE;
    let together = (-(by_a + by_b) / (aa + 2.0 * ab + bb)).max(-a.min(b));
    if !are_distinct && a == b {
        // Many fits are then as good as each other, and this one is a line in log odds.
        return [together; 2];
    }
    let free = [(ab * by_b - bb * by_a) / determinant, (ab * by_a - aa * by_b) / determinant];
    if are_distinct && a + free[0] >= 0.0 && b + free[1] >= 0.0 {
        return free;
    }
    let without_a = [-a, (-(by_b - ab * a) / bb).max(-b)];
    let without_b = [(-(by_a - ab * b) / aa).max(-a), -b];
    let change = |[x, y]: [f64; 2]| x * (by_a + aa * x / 2.0 + ab * y) + y * (by_b + bb * y / 2.0);
    let better = |best, step| if change(step) < change(best) { step } else { best };
    [without_a, without_b, [together; 2]].into_iter().fold([0.0; 2], better)
}
