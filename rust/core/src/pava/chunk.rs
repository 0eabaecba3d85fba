//! Finding the few places in some ordered rows where the fit may step up.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::{Pool, ROUNDING, Run, extents, push};
use crate::simd::{self, LANES, NO_RANGE, add_lanes, sum_in, vectorized};
use crate::tuned;

/// Rows in a coarse cell.
const CELL_ROWS: usize = tuned(128, 11);
/// Vectors of rows that are passed over together if none can dip under the coarse curve.
const STRIDE_VECTORS: usize = tuned(2, 1);

/// Consecutive rows, few enough to stay in the cache.
#[derive(Default)]
pub(crate) struct Chunk {
    /// Weight × label for each row.
    pub sums: Vec<f64>,
    /// Empty when every weight is 1.
    pub weights: Vec<f64>,
    /// Rows of equal score are never parted. Empty when there are no scores.
    pub scores: Vec<f64>,
    coarse: Vec<Run>,
}

impl Chunk {
    pub const ROWS: usize = tuned(1 << 13, 48);

    /// `rows` as one run.
    #[inline(always)]
    fn run_in<S: Simd>(&self, simd: S, rows: Range<usize>) -> Run {
        let weight = if self.weights.is_empty() {
            rows.len() as f64
        } else {
            sum_in(simd, &self.weights[rows.clone()])
        };
        Run { start: rows.start, weight, sum: sum_in(simd, &self.sums[rows]) }
    }

    pub fn run(&self, rows: Range<usize>) -> Run {
        vectorized!(simd => self.run_in(simd, rows))
    }

    /// Whether `row` has the score of the row before it.
    #[inline(always)]
    fn is_tied(&self, row: usize) -> bool {
        (1..self.scores.len()).contains(&row) && self.scores[row - 1] == self.scores[row]
    }

    /// The first row from `row` on that is not tied to the one before.
    #[inline(always)]
    pub fn end_of_tie(&self, row: usize) -> usize {
        if self.is_tied(row) {
            self.scores.partition_point(|&score| score <= self.scores[row])
        } else {
            row
        }
    }

    /// Cuts `rows` into runs that have weight and no corner inside, and hands each over, with its
    /// end.
    pub fn cut(&mut self, rows: Range<usize>, mut emit: impl FnMut(Run, usize)) {
        let mut coarse = std::mem::take(&mut self.coarse);
        coarse.clear();
        vectorized!(simd => {
            let mut start = rows.start;
            while start < rows.end {
                let end = self.end_of_tie(start + CELL_ROWS).min(rows.end);
                let cell = self.run_in(simd, start..end);
                if cell.weight > 0.0 {
                    push(&mut coarse, cell);
                }
                start = end;
            }
        });
        let (least, greatest) = simd::cover(NO_RANGE, &self.sums[rows.clone()]);
        let allowance = ROUNDING * rows.len() as f64 * least.abs().max(greatest.abs());
        for (line, rows) in extents(&coarse, rows.end) {
            let is_all_zero = line.sum == 0.0 && (least >= 0.0 || greatest <= 0.0);
            match (is_all_zero, self.weights.is_empty()) {
                (true, true) => emit(*line, rows.end),
                (false, true) => self.cut_at_dips::<false>(line.mean(), rows, allowance, &mut emit),
                (_, false) => self.cut_at_dips::<true>(line.mean(), rows, allowance, &mut emit),
            }
        }
        self.coarse = coarse;
    }

    /// Follows the path along a coarse run, and cuts where it is under the run's line and turns up.
    fn cut_at_dips<const WEIGHTED: bool>(
        &self,
        slope: f64,
        rows: Range<usize>,
        allowance: f64,
        emit: &mut impl FnMut(Run, usize),
    ) {
        const STRIDE: usize = STRIDE_VECTORS * LANES;
        vectorized!(simd => {
            let (sums, weights, slope, allowance) =
                (&self.sums[..rows.end], &self.weights[..], slope, allowance);
            let weight_of = |row: usize| if WEIGHTED { weights[row] } else { 1.0 };
            let start = rows.clone().find(|&row| weight_of(row) > 0.0).unwrap_or(rows.start);
            let mut run = Run { start, weight: weight_of(start), sum: sums[start] };
            let mut height = run.sum - slope * run.weight;
            let zero = f64x8::splat(simd, 0.0);
            for first in (start + 1..sums.len()).step_by(STRIDE) {
                if let Some(stride) = sums.get(first..first + STRIDE) {
                    let (mut sum, mut weight, mut dip) = (zero, zero, zero);
                    for i in (0..STRIDE).step_by(LANES) {
                        let sums = f64x8::from_slice(simd, &stride[i..i + LANES]);
                        let weights = if WEIGHTED {
                            f64x8::from_slice(simd, &weights[first + i..][..LANES])
                        } else {
                            zero + 1.0
                        };
                        (sum, weight, dip) = (
                            sum + sums,
                            weight + weights,
                            dip + (sums - weights * slope).min(zero),
                        );
                    }
                    if height + add_lanes(dip) >= allowance {
                        let (sum, weight) = (add_lanes(sum), add_lanes(weight));
                        (run.sum, run.weight) = (run.sum + sum, run.weight + weight);
                        height += sum - slope * weight;
                        continue;
                    }
                }
                for row in first..sums.len().min(first + STRIDE) {
                    let (sum, weight) = (sums[row], weight_of(row));
                    if height < allowance && weight > 0.0 && !self.is_tied(row) {
                        let before = weight_of(row - 1);
                        let turns_up = before == 0.0 || sums[row - 1] / before < sum / weight;
                        // One row of a tie does not show which way the path turns.
                        if turns_up || self.is_tied(row - 1) || self.is_tied(row + 1) {
                            emit(
                                std::mem::replace(
                                    &mut run,
                                    Run { start: row, weight: 0.0, sum: 0.0 },
                                ),
                                row,
                            );
                        }
                    }
                    (run.sum, run.weight) = (run.sum + sum, run.weight + weight);
                    height += sum - slope * weight;
                }
            }
            emit(run, sums.len());
        });
    }
}
