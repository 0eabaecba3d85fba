//! The binomial likelihood of each segment's cells under a line in logit space.

use std::ops::{AddAssign, Range};

use super::matrix::Matrix;
use crate::model::{Effect, MIN_SLOPE};
use crate::simd::math::{at_least, exp, ln};
use crate::simd::{dot_in, sum_in, vectorized};
use crate::{Result, threads, tuned};

/// Cells that are worth a thread.
const GRAIN: usize = tuned(1 << 14, 8);
/// How much harder than the data a slope under the floor is pushed back.
const FLOOR_STIFFNESS: f64 = 30.0;

/// One cell: the curve's value there, and its rows and positives.
pub(super) struct Observation {
    pub value: f64,
    pub rows: f64,
    pub positives: f64,
}

/// The cells of all segments, end to end.
#[derive(Default)]
pub(super) struct Observations {
    values: Vec<f64>,
    rows: Vec<f64>,
    positives: Vec<f64>,
    segments: Vec<Segment>,
}

struct Segment {
    cells: Range<usize>,
    /// The weight of the penalty on a total slope under [`MIN_SLOPE`]. Predictions floor the slope,
    /// so the fit must not lean on a lower one, or its offset would be wrong for the floored line.
    stiffness: f64,
}

/// The log likelihood near a total effect: a step s gains `gradient·s − s·curvature·s / 2`.
#[derive(Clone, Copy, Default)]
pub(super) struct Quadratic {
    pub gradient: Effect,
    pub curvature: Matrix,
}

impl AddAssign for Quadratic {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.gradient += other.gradient;
        self.curvature += other.curvature;
    }
}

impl Observations {
    pub fn push_segment(&mut self, cells: impl Iterator<Item = Observation>) {
        let start = self.values.len();
        let (mut rows, mut positives, mut squares) = (0.0, 0.0, 0.0);
        for cell in cells {
            self.values.push(cell.value);
            self.rows.push(cell.rows);
            self.positives.push(cell.positives);
            rows += cell.rows;
            positives += cell.positives;
            squares += cell.rows * cell.value * cell.value;
        }
        let rate = if rows > 0.0 { positives / rows } else { 0.0 };
        let stiffness = FLOOR_STIFFNESS * (rate * (1.0 - rate)).max(0.0) * (rows + squares);
        self.segments.push(Segment { cells: start..self.values.len(), stiffness });
    }

    pub fn segment_count(&self) -> usize {
        self.segments.len()
    }

    /// The log likelihood when the segments have these total effects. Fills each one's quadratic.
    pub fn evaluate(&self, totals: &[Effect], quadratics: &mut [Quadratic]) -> Result<f64> {
        let tasks = threads::split(0..self.segments.len(), self.values.len() / GRAIN);
        let outputs = threads::pieces(quadratics, tasks.clone().map(|segments| segments.len()));
        let (parts, _) = threads::map_with(
            tasks.zip(outputs),
            |_| Default::default(),
            |scratch, (segments, quadratics)| {
                Ok(self.evaluate_some(
                    &self.segments[segments.clone()],
                    &totals[segments],
                    quadratics,
                    scratch,
                ))
            },
        )?;
        Ok(parts.iter().sum())
    }

    fn evaluate_some(
        &self,
        segments: &[Segment],
        totals: &[Effect],
        quadratics: &mut [Quadratic],
        scratch: &mut [Vec<f64>; 4],
    ) -> f64 {
        let cells = segments[0].cells.start..segments[segments.len() - 1].cells.end;
        let own =
            |segment: &Segment| segment.cells.start - cells.start..segment.cells.end - cells.start;
        let (values, rows, positives) = (
            &self.values[cells.clone()],
            &self.rows[cells.clone()],
            &self.positives[cells.clone()],
        );
        let [logits, residuals, information, moments] = scratch.each_mut().map(|column| {
            column.resize(values.len(), 0.0);
            &mut column[..]
        });
        vectorized!(simd => {
            for (segment, total) in segments.iter().zip(totals) {
                for (logit, value) in logits[own(segment)].iter_mut().zip(&values[own(segment)])
                {
                    *logit = total.offset + total.slope * value;
                }
            }
            // Each step is a loop of its own, since the processor overlaps only short ones.
            // Until the last, `information` holds the odds against the likelier class and
            // `moments` a logarithm.
            information.iter_mut().zip(&*logits).for_each(
                #[inline(always)]
                |(odds, logit)| *odds = exp(-logit.abs()),
            );
            moments.iter_mut().zip(&*information).for_each(
                #[inline(always)]
                |(log, odds)| *log = ln(1.0 + odds),
            );
            let outputs = logits
                .iter_mut()
                .zip(&mut *residuals)
                .zip(&mut *information)
                .zip(&mut *moments);
            for ((((logit, residual), information), moment), ((&rows, &positives), &value)) in
                outputs.zip(rows.iter().zip(positives).zip(values))
            {
                let (z, odds, log) = (*logit, *information, *moment);
                let likelier = 1.0 / (1.0 + odds);
                let rate = if z >= 0.0 { likelier } else { odds * likelier };
                *residual = positives - rows * rate;
                *information = rows * odds * likelier * likelier;
                *moment = *information * value;
                // The logit's place now holds the cell's log likelihood.
                *logit = positives * z - rows * (at_least(z, 0.0) + log);
            }
            let mut likelihood = sum_in(simd, logits);
            for ((segment, total), quadratic) in segments.iter().zip(totals).zip(quadratics) {
                let (values, residuals, moments) =
                    (&values[own(segment)], &residuals[own(segment)], &moments[own(segment)]);
                let shortfall = at_least(MIN_SLOPE - total.slope, 0.0);
                let stiffness = if shortfall > 0.0 { segment.stiffness } else { 0.0 };
                likelihood -= 0.5 * stiffness * shortfall * shortfall;
                let mixed = sum_in(simd, moments);
                *quadratic = Quadratic {
                    gradient: Effect {
                        offset: sum_in(simd, residuals),
                        slope: dot_in(simd, residuals, values) + stiffness * shortfall,
                    },
                    curvature: Matrix([
                        [sum_in(simd, &information[own(segment)]), mixed],
                        [mixed, dot_in(simd, moments, values) + stiffness],
                    ]),
                };
            }
            likelihood
        })
    }
}
