//! Platt's fit: a logistic regression on one score, towards smoothed labels.
//!
//! Damped Newton steps in doubles, measured from the score at which the loss curves most. There the
//! slope and the level are nearly independent, however narrow the scores or far from zero.

use crate::Result;
use crate::columns::{BLOCK, Block, Domain, Rows};
use crate::metrics::totals;
use crate::simd::math::{at_least, exp, exponent, ln, power_of_two};
use crate::simd::{self, NO_RANGE, vectorized};

const GRAIN: usize = 1 << 14;
const MAX_PASSES: usize = 300;
/// A step that promises less than this share of the loss is the last; it squares the error.
const LAST_GAIN: f64 = 1e-11;
/// The share of its promised gain that a step must deliver.
const SUFFICIENT_GAIN: f64 = 1e-4;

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

/// The logit `level + slope × (x − centre)` of a score x in the problem's unit.
#[derive(Clone, Copy)]
struct Line {
    centre: f64,
    level: f64,
    slope: f64,
}

/// The loss of a line, and Newton's step from it.
struct Step {
    loss: f64,
    /// The same line, about a better centre.
    from: Line,
    level: f64,
    slope: f64,
    /// How fast the loss falls at the start of the step.
    gain: f64,
}

impl Step {
    fn taken(&self, share: f64) -> Line {
        let Line { centre, level, slope } = self.from;
        Line { centre, level: level + share * self.level, slope: slope + share * self.slope }
    }
}

struct Problem<'a> {
    rows: &'a Rows<'a>,
    /// A power of two that brings every score near or below 1, so that no square overflows.
    unit: f64,
    negative_target: f64,
    positive_target: f64,
}

impl Problem<'_> {
    /// The weight, the loss, its two first derivatives and its three second ones.
    fn sums(&self, line: Line, block: &Block) -> [f64; 7] {
        let mut terms = [[0.0; BLOCK]; 5];
        let [losses, offsets, errors, curvatures, moments] = &mut terms;
        let (scores, labels, weights) = (block.scores(), block.labels(), block.weights());
        let (unit, low) = (self.unit, self.negative_target);
        let (len, spread) = (block.len.min(BLOCK), self.positive_target - low);
        let (scores, labels, weights) = (&scores[..len], &labels[..len], &weights[..len]);
        vectorized!({
            for i in 0..len {
                // The unit does not bound the scores of rows without weight.
                let offset = if weights[i] > 0.0 { scores[i] * unit - line.centre } else { 0.0 };
                let logit = line.level + line.slope * offset;
                let target = low + spread * labels[i];
                let odds = exp(-logit.abs());
                let likelier = 1.0 / (1.0 + odds);
                let rate = if logit > 0.0 { likelier } else { odds * likelier };
                losses[i] = at_least(logit, 0.0) - target * logit + ln(1.0 + odds);
                offsets[i] = offset;
                errors[i] = weights[i] * (rate - target);
                curvatures[i] = weights[i] * odds * likelier * likelier;
                moments[i] = curvatures[i] * offset;
            }
        });
        [
            block.total_weight(),
            block.weigh(losses),
            simd::sum(&errors[..len]),
            simd::dot(&errors[..len], offsets),
            simd::sum(&curvatures[..len]),
            simd::sum(&moments[..len]),
            simd::dot(&moments[..len], offsets),
        ]
    }

    fn step(&self, line: Line, scores_differ: bool) -> Result<Step> {
        let [_, loss, by_level, by_slope, curvature, moment, second_moment] =
            totals(self.rows, GRAIN, |block| self.sums(line, block))?;
        let shift = moment / curvature;
        let by_slope = by_slope - shift * by_level;
        let variance = at_least(second_moment - shift * moment, second_moment * f64::EPSILON);
        let level = -by_level / curvature;
        let slope = if scores_differ && variance > 0.0 { -by_slope / variance } else { 0.0 };
        // The centre can move only by whole units in its last place.
        let centre = line.centre + shift;
        let moved = centre - line.centre;
        Ok(Step {
            loss,
            from: Line { centre, level: line.level + line.slope * moved, ..line },
            level: level + slope * (moved - shift),
            slope,
            gain: -(level * by_level + slope * by_slope),
        })
    }

    /// The best line found from `start`, and whether it is the best of all.
    fn solve(&self, start: Line, scores_differ: bool) -> Result<(Line, bool)> {
        let (mut step, mut share) = (self.step(start, scores_differ)?, 1.0);
        for _ in 0..MAX_PASSES {
            if step.gain <= LAST_GAIN * step.loss {
                return Ok((step.taken(1.0), true));
            }
            let next = self.step(step.taken(share), scores_differ)?;
            if next.loss <= step.loss - SUFFICIENT_GAIN * share * step.gain && next.gain.is_finite()
            {
                (step, share) = (next, 1.0);
            } else {
                share /= 4.0;
            }
        }
        Ok((step.from, false))
    }
}

/// The least and the greatest score that has weight.
fn score_range(rows: &Rows) -> Result<(f64, f64)> {
    let mut range = NO_RANGE;
    rows.for_each_block(0..rows.len(), |block| {
        if block.weighted {
            let rows = block.scores().iter().zip(block.weights());
            for (&score, _) in rows.filter(|(_, weight)| **weight > 0.0) {
                range = (range.0.min(score), range.1.max(score));
            }
        } else {
            range = simd::cover(range, block.scores());
        }
        crate::threads::checkpoint()
    })?;
    Ok(range)
}

impl Sigmoid {
    /// The curve of least log loss. With a weight P of positives and N of negatives, the labels 1
    /// and 0 count as (P + 1) / (P + 2) and 1 / (N + 2), which keeps the slope finite.
    pub fn fit(rows: &Rows) -> Result<Self> {
        rows.run(Domain::Label, Domain::Real, |rows| {
            let (least, greatest) = score_range(rows)?;
            let unit = power_of_two(-exponent(greatest.max(-least)).clamp(-1000, 1000));
            let [weight, positives, negatives, scores] = totals(rows, GRAIN, |block| {
                let mut weights = [0.0; BLOCK];
                let mut class = |positive| simd::sum(block.class_weights(positive, &mut weights));
                let (positives, negatives) = (class(true), class(false));
                for (scaled, score) in weights.iter_mut().zip(block.scores()) {
                    *scaled = score.clamp(least.min(greatest), greatest.max(least)) * unit;
                }
                [block.total_weight(), positives, negatives, block.weigh(&weights)]
            })?;
            let [positives, negatives] = [positives, negatives].map(|w| rows.weight_scale.undo(w));
            let problem = Problem {
                rows,
                unit,
                negative_target: 1.0 / (negatives + 2.0),
                positive_target: 1.0 - 1.0 / (positives + 2.0),
            };
            let level = positives.ln_1p() - negatives.ln_1p();
            let start = Line { centre: scores / weight, level, slope: 0.0 };
            let (Line { centre, level, slope }, converged) =
                problem.solve(start, least < greatest)?;
            Ok(Self { slope: slope * unit, intercept: level - slope * centre, converged })
        })
    }
}
