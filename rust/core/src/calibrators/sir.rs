//! Smoothed isotonic regression (Deng et al. 2020): bins of equal size, pooled until their rates
//! rise, and straight lines between the middles of their ranges.

use crate::model::{Form, Part};
use crate::pava::{Pool, pool_all};
use crate::ranking::Span;

/// The curve of `bins`, which have weight, are in order of score, and may touch but not overlap. A
/// bin's rate is its `sum` over its `weight`, which is in rows.
///
/// Where all pool into one, the knot is at the mean of their middles. The middle of a whole skewed
/// range lies far above most of its scores.
pub(crate) fn curve_of_bins(bins: &[Span]) -> Part {
    let middle = |span: &Span| (span.low + span.high) / 2.0;
    let pools = pool_all(bins.iter().copied());
    let mut knots: Vec<_> =
        pools.iter().map(|pool| [middle(pool), pool.mean().clamp(0.0, 1.0)]).collect();
    if let [only] = pools[..] {
        let mean: f64 = bins.iter().map(|bin| bin.weight / only.weight * middle(bin)).sum();
        knots[0][0] = mean.min(1.0);
    }
    // A pool with no positives is shrunk from its score, as if one had been expected and seen
    // besides; and likewise one with no negatives. Either stays clear of its neighbour.
    let shrunk = |chance: f64, pool: &Span| chance / (1.0 + pool.weight * chance);
    let last = knots.len() - 1;
    if let [score, 0.0] = knots[0] {
        knots[0][1] = shrunk(score, &pools[0]).min(knots.get(1).map_or(1.0, |next| next[1] / 2.0));
    }
    if pools[last].mean() >= 1.0 {
        let room = last.checked_sub(1).map_or(1.0, |before| (1.0 - knots[before][1]) / 2.0);
        knots[last][1] = 1.0 - shrunk(1.0 - knots[last][0], &pools[last]).min(room);
    }
    // The middles of ranges that are one double apart can round to the same.
    knots.dedup_by(|later, earlier| later[0] <= earlier[0]);
    Part::Knots(knots, Form::Rate)
}
