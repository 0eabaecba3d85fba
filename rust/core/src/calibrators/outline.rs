//! First looks at the rows of a fit: their extremes and totals, or their sums in cells of score.

use std::f64::consts::E;

use super::TALLY_GRAIN;
use crate::columns::{BLOCK, Block, Rows};
use crate::simd::math::{at_least, at_most};
use crate::simd::{self, NO_RANGE};
use crate::tally::{Cells, Summary, Tally};
use crate::{Result, threads, tuned};

const GRAIN: usize = tuned(1 << 15, 24);
/// Under 1% wide: far finer than any curve's knots.
pub(super) const SCORE_CELLS: Cells = Cells { bits: 7 };

/// The least and the greatest of some scores.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub all: (f64, f64),
    /// Of those that are neither 0 nor 1.
    inner: (f64, f64),
}

#[inline(always)]
fn union(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (at_most(a.0, b.0), at_least(a.1, b.1))
}

/// The range of just `score` if `counts`, and otherwise of nothing.
#[inline(always)]
fn only(score: f64, counts: bool) -> (f64, f64) {
    std::hint::select_unpredictable(counts, (score, score), NO_RANGE)
}

impl Extent {
    pub const EMPTY: Self = Self { all: NO_RANGE, inner: NO_RANGE };

    #[inline(always)]
    pub fn with(self, score: f64) -> Self {
        self.joined(Self { all: (score, score), inner: only(score, score != 0.0 && score != 1.0) })
    }

    #[inline(always)]
    fn joined(self, other: Self) -> Self {
        Self { all: union(self.all, other.all), inner: union(self.inner, other.inner) }
    }

    pub fn has_inner(self) -> bool {
        self.inner.0 <= self.inner.1
    }

    /// The range that probabilities are held in, before logarithms are taken. If any is 0 or 1, it
    /// counts as one logit beyond the others. At its own logit it would decide a slope alone.
    pub fn held(self) -> (f64, f64) {
        const NEARLY_CERTAIN: f64 = 1e-9;
        let (low, high) =
            if self.has_inner() { self.inner } else { (NEARLY_CERTAIN, 1.0 - NEARLY_CERTAIN) };
        let with_odds_times = |p: f64, factor: f64| factor * p / (factor * p + (1.0 - p));
        (
            if self.all.0 == 0.0 { with_odds_times(low, 1.0 / E) } else { 0.0 },
            if self.all.1 == 1.0 { with_odds_times(high, E) } else { 1.0 },
        )
    }
}

/// How far labels move towards their scores where a fit of them would be infinite, given the weight
/// of their `misses`. In all they move by about one row.
pub(super) fn pull_to_scores(misses: f64) -> f64 {
    (1.0 / (1.0 + misses)).max(1e-9)
}

/// Of the rows that have weight. Sums are in the unit of the weights as given.
#[derive(Clone, Copy)]
pub(super) struct Outline {
    pub scores: Extent,
    /// The least score of a positive and the greatest of a negative, until those have crossed.
    border: (f64, f64),
    pub positives: f64,
    pub negatives: f64,
    /// Σ weight × the chance that the score gives to the other class.
    pub misses: f64,
}

impl Outline {
    const EMPTY: Self = Self {
        scores: Extent::EMPTY,
        border: NO_RANGE,
        positives: 0.0,
        negatives: 0.0,
        misses: 0.0,
    };

    /// The rows must be running. It is an error if none has weight.
    pub fn of(rows: &Rows) -> Result<Self> {
        let parts = threads::map(threads::spans(rows.len(), GRAIN), |range| {
            let (mut part, mut buffer) = (Self::EMPTY, [0.0; BLOCK]);
            rows.for_each_block(range, |block| {
                part.add(block, &mut buffer);
                Ok(())
            })?;
            Ok(part)
        })?;
        let total = parts.into_iter().fold(Self::EMPTY, |total, part| Self {
            scores: total.scores.joined(part.scores),
            border: union(total.border, part.border),
            positives: total.positives + part.positives,
            negatives: total.negatives + part.negatives,
            misses: total.misses + part.misses,
        });
        rows.require_weight(total.positives + total.negatives)?;
        let [positives, negatives, misses] =
            [total.positives, total.negatives, total.misses].map(|sum| rows.weight_scale.undo(sum));
        Ok(Self { positives, negatives, misses, ..total })
    }

    fn add(&mut self, block: &Block, buffer: &mut [f64; BLOCK]) {
        self.positives += simd::sum(block.class_weights(true, buffer));
        self.negatives += simd::sum(block.class_weights(false, buffer));
        self.misses += simd::sum(block.map(buffer, |p, y, w| w * (y * (1.0 - p) + (1.0 - y) * p)));
        let (least, greatest) = simd::cover(NO_RANGE, block.scores());
        let Self { mut scores, mut border, .. } = *self;
        if least < scores.inner.0 || greatest > scores.inner.1 || self.is_separated() {
            for (score, label, weight) in (0..block.len).map(|i| block.row(i)) {
                if weight > 0.0 {
                    scores = scores.with(score);
                    let sides = (only(score, label > 0.0).0, only(score, label < 1.0).1);
                    border = union(border, sides);
                }
            }
        }
        (self.scores, self.border) = (scores, border);
    }

    /// Whether no negative has a higher score than any positive.
    pub fn is_separated(&self) -> bool {
        self.border.1 <= self.border.0
    }
}

/// The mean score and the sums of each cell that has weight, in order. The rows must be running.
pub(super) fn score_cells<S: Summary>(rows: &Rows, cells: Cells) -> Result<Vec<(f64, S)>>
where
    Tally<S>: Send,
{
    let empty = || Tally::<S>::new(cells, rows.factors());
    let grain = TALLY_GRAIN.div_ceil(32).max(rows.len() / 16).min(4 * TALLY_GRAIN);
    let parts = threads::map(threads::spans(rows.len(), grain), |range| {
        let mut part = empty();
        part.add_rows(rows, range).map(|()| part)
    })?;
    let merged = parts.into_iter().reduce(|mut total, part| {
        total.merge(&part, |segment| segment);
        total
    });
    let tally = merged.unwrap_or_else(empty);
    Ok(tally.sorted().iter().map(|cell| (tally.mean_score(cell), cell.summary)).collect())
}
