//! Logistic regression on one or two functions of the score, exact on the rows.
//!
//! Steps are measured from the point at which the loss curves most. There the slopes and the level
//! are nearly independent, however narrow the scores or far from zero. A long log is first fitted
//! on its sums in cells, which leaves a pass or two over the rows.

use std::array::from_fn;

use fearless_simd::{f64x8, prelude::*};

use super::newton::{NewtonStep, Point, loss_terms, minimise};
use super::outline::{SCORE_CELLS, score_cells};
use crate::columns::{Block, Rows};
use crate::metrics::totals;
use crate::simd::math::{at_least, at_most};
use crate::simd::{self, LANES, add_lanes, vectorized};
use crate::tally::{Cells, Sums};
use crate::{Result, tuned};

const GRAIN: usize = 1 << 14;
/// Up to this many rows, their features are computed once and kept.
const KEPT_ROWS: usize = tuned(1 << 13, 40);
const CHUNK: usize = tuned(128, 8);
/// Where the rates are all far off, the loss is nearly straight and Newton's step has no bound.
const LONGEST_STEP: f64 = 50.0;
/// Added to each row's loss, so that the search does not chase rates that no model can give.
const LEAST_LOSS: f64 = 1e-35;

/// The logit `level + Σ slope × (feature − centre)`.
#[derive(Clone, Copy)]
pub(super) struct Plane<const N: usize> {
    pub centre: [f64; N],
    pub level: f64,
    pub slopes: [f64; N],
}

impl<const N: usize> Plane<N> {
    /// The logit where every feature is zero.
    pub fn intercept(&self) -> f64 {
        self.level - dot(self.slopes, self.centre)
    }
}

impl<const N: usize> Point for Plane<N> {
    fn moved(&self, change: &Self, share: f64) -> Self {
        let slopes = from_fn(|k| self.slopes[k] + share * change.slopes[k]);
        Self { centre: self.centre, level: self.level + share * change.level, slopes }
    }
}

#[inline(always)]
fn dot<const N: usize>(a: [f64; N], b: [f64; N]) -> f64 {
    (1..N).fold(a[0] * b[0], |sum, k| sum + a[k] * b[k])
}

/// What a row's rate is fitted to: `base + label × its label + score × its score`.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub base: f64,
    pub label: f64,
    pub score: f64,
}

/// The loss near a plane as a function of its slopes, with the level always at its best.
pub(super) struct Bowl<const N: usize> {
    pub slopes: [f64; N],
    pub gradient: [f64; N],
    pub hessian: [[f64; N]; N],
    /// The second derivative by the level.
    pub curvature: f64,
}

#[derive(Clone, Copy)]
pub(super) enum Slopes<const N: usize> {
    /// Each has this value.
    Fixed(f64),
    /// They start at zero, and this gives each step.
    Free(fn(&Bowl<N>) -> [f64; N]),
}

/// Replaces scores with a function of them.
pub(super) type Feature<'f> = &'f (dyn Fn(&mut [f64]) + Sync);

pub(super) struct Regression<'f, const N: usize> {
    pub features: [Feature<'f>; N],
    /// Scores are first held in this range, which need not cover rows without weight.
    pub held: (f64, f64),
    pub target: Target,
    pub slopes: Slopes<N>,
}

/// Some rows, padded to whole vectors with rows that have no weight.
struct Chunk<const N: usize> {
    features: [[f64; CHUNK]; N],
    targets: [f64; CHUNK],
    weights: [f64; CHUNK],
    len: usize,
}

/// The weight, the loss, and its first and second derivatives by the level. Then for each feature:
/// the first by its slope, and the second by that and the level, the first slope and itself.
type Derivatives = [f64; 12];

fn add(total: Derivatives, more: Derivatives) -> Derivatives {
    from_fn(|i| total[i] + more[i])
}

impl<const N: usize> Chunk<N> {
    fn derivatives(&self, plane: Plane<N>) -> Derivatives {
        vectorized!(simd => {
            let (plane, len, chunk) = (plane, self.len.min(CHUNK), self);
            let mut terms = [[0.0; CHUNK]; 3];
            let [losses, errors, curvatures] = &mut terms;
            for i in 0..len {
                let mut logit = plane.level;
                for k in 0..N {
                    logit += plane.slopes[k] * (chunk.features[k][i] - plane.centre[k]);
                }
                [losses[i], errors[i], curvatures[i]] = loss_terms(logit, chunk.targets[i]);
            }
            let mut sums = [f64x8::splat(simd, 0.0); 12];
            for i in (0..len).step_by(LANES) {
                let weight = f64x8::from_slice(simd, &chunk.weights[i..i + LANES]);
                let error = weight * f64x8::from_slice(simd, &errors[i..i + LANES]);
                let curvature = weight * f64x8::from_slice(simd, &curvatures[i..i + LANES]);
                sums[0] += weight;
                sums[1] += weight * f64x8::from_slice(simd, &losses[i..i + LANES]);
                sums[2] += error;
                sums[3] += curvature;
                let first = f64x8::from_slice(simd, &chunk.features[0][i..i + LANES]);
                for k in 0..N {
                    let feature = f64x8::from_slice(simd, &chunk.features[k][i..i + LANES]);
                    let offset = feature - plane.centre[k];
                    sums[4 * k + 4] += error * offset;
                    sums[4 * k + 5] += curvature * offset;
                    sums[4 * k + 6] += curvature * offset * (first - plane.centre[0]);
                    sums[4 * k + 7] += curvature * offset * offset;
                }
            }
            let mut totals = [0.0; 12];
            for i in 0..4 * N + 4 {
                totals[i] = add_lanes(sums[i]);
            }
            totals
        })
    }
}

impl<const N: usize> Regression<'_, N> {
    /// The plane of least loss, and whether the search reached it. The rows must be running, and
    /// have weight.
    pub fn fit(&self, rows: &Rows) -> Result<(Plane<N>, bool)> {
        let mut chunks = Vec::with_capacity(rows.len().min(KEPT_ROWS).div_ceil(CHUNK));
        if rows.len() <= KEPT_ROWS {
            rows.for_each_block(0..rows.len(), |block| {
                chunks.extend(self.chunks_of(block));
                Ok(())
            })?;
            return self.fit_chunks(&chunks, self.start(&chunks));
        }
        let mut cells = score_cells::<Sums>(rows, SCORE_CELLS)?;
        if cells.len() <= tuned(16, 6) && matches!(self.slopes, Slopes::Free(_)) {
            cells = score_cells::<Sums>(rows, Cells::FINEST)?;
        }
        let column = |of: fn(&(f64, Sums)) -> f64| cells.iter().map(of).collect::<Vec<_>>();
        let (scores, labels) = (column(|cell| cell.0), column(|cell| cell.1.observed().min(1.0)));
        chunks.extend(self.chunks([&scores, &labels, &column(|cell| cell.1.weight)]));
        let mut start = self.start(&chunks);
        // A slope between a few cells, which may be all but equal in score, says little.
        if cells.len() > 4
            && let (near, true) = self.fit_chunks(&chunks, start)?
        {
            start = near;
        }
        minimise(start, |plane| {
            let of_block = |block: &Block| {
                self.chunks_of(block).map(|chunk| chunk.derivatives(plane)).fold([0.0; 12], add)
            };
            Ok(self.step(plane, totals(rows, GRAIN, of_block)?))
        })
    }

    fn fit_chunks(&self, chunks: &[Chunk<N>], start: Plane<N>) -> Result<(Plane<N>, bool)> {
        minimise(start, |plane| {
            let total = chunks.iter().map(|chunk| chunk.derivatives(plane)).fold([0.0; 12], add);
            Ok(self.step(plane, total))
        })
    }

    fn chunks_of(&self, block: &Block) -> impl Iterator<Item = Chunk<N>> {
        self.chunks([block.scores(), block.labels(), block.weights()])
    }

    fn chunks(&self, [scores, labels, weights]: [&[f64]; 3]) -> impl Iterator<Item = Chunk<N>> {
        let ((low, high), target) = (self.held, self.target);
        let pieces = scores.chunks(CHUNK).zip(labels.chunks(CHUNK)).zip(weights.chunks(CHUNK));
        pieces.map(move |((scores, labels), weights)| {
            let (len, zeros) = (scores.len().next_multiple_of(LANES), [0.0; CHUNK]);
            let mut chunk = Chunk { features: [zeros; N], targets: zeros, weights: zeros, len };
            chunk.weights[..weights.len()].copy_from_slice(weights);
            let held = &mut chunk.targets[..len];
            held[..scores.len()].copy_from_slice(scores);
            simd::apply(held, move |score| at_most(at_least(score, low), high));
            for (values, feature) in chunk.features.iter_mut().zip(self.features) {
                values[..len].copy_from_slice(held);
                feature(&mut values[..len]);
            }
            simd::update(held, labels, move |score, label| {
                target.base + target.label * label + target.score * score
            });
            held[scores.len()..].fill(0.0);
            chunk
        })
    }

    /// The plane that has the mean target at the mean features.
    fn start(&self, chunks: &[Chunk<N>]) -> Plane<N> {
        let total = |values: &dyn Fn(&Chunk<N>) -> &[f64; CHUNK]| -> f64 {
            chunks.iter().map(|chunk| simd::dot(&chunk.weights[..chunk.len], values(chunk))).sum()
        };
        let weight: f64 = chunks.iter().map(|chunk| simd::sum(&chunk.weights[..chunk.len])).sum();
        let level = simd::math::logit(total(&|chunk| &chunk.targets) / weight);
        let slope = if let Slopes::Fixed(slope) = self.slopes { slope } else { 0.0 };
        let centre = from_fn(|k| total(&|chunk| &chunk.features[k]) / weight);
        Plane { centre, level, slopes: [slope; N] }
    }

    fn step(&self, plane: Plane<N>, derivatives: Derivatives) -> NewtonStep<Plane<N>> {
        let [weight, loss, by_level, curvature, ..] = derivatives;
        let of_features = |i: usize| -> [f64; N] { from_fn(|k| derivatives[4 * k + 4 + i]) };
        let [by_slope, moments, with_first, squares] = from_fn(of_features);
        let shift = moments.map(|moment| moment / curvature);
        let gradient = from_fn(|k| by_slope[k] - shift[k] * by_level);
        let covariance = |j: usize, k: usize| match j == k {
            true => at_least(squares[k] - shift[k] * moments[k], squares[k] * f64::EPSILON),
            false => with_first[N - 1] - shift[0] * moments[N - 1],
        };
        let hessian = from_fn(|j| from_fn(|k| covariance(j, k)));
        let level = (-by_level / curvature).clamp(-LONGEST_STEP, LONGEST_STEP);
        let slopes = match self.slopes {
            Slopes::Fixed(_) => [0.0; N],
            Slopes::Free(step) => {
                step(&Bowl { slopes: plane.slopes, gradient, hessian, curvature })
            }
        };
        // The centre can move only by whole units in its last place.
        let centre: [f64; N] = from_fn(|k| plane.centre[k] + shift[k]);
        let moved: [f64; N] = from_fn(|k| centre[k] - plane.centre[k]);
        let rounding = dot(slopes, from_fn(|k| moved[k] - shift[k]));
        NewtonStep {
            loss: loss + LEAST_LOSS * weight,
            from: Plane { centre, level: plane.level + dot(plane.slopes, moved), ..plane },
            change: Plane { centre, level: level + rounding, slopes },
            gain: -(level * by_level + dot(slopes, gradient)),
            room: 1.0,
        }
    }
}
