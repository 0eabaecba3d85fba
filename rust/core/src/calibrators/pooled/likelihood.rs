//! The binomial likelihood of each segment's cells under its total effect.

use std::ops::{AddAssign, Range};

use super::basis::{Basis, lengths};
use super::matrix::{Matrix, Vector};
use crate::model::MIN_SLOPE;
use crate::simd::math::{at_least, exp, ln};
use crate::simd::{sum_in, vectorized};
use crate::{Result, threads, tuned};

/// Cells that are worth a thread.
const GRAIN: usize = tuned(1 << 13, 8);
/// How much harder than the data a slope under the floor is pushed back.
const FLOOR_STIFFNESS: f64 = 30.0;

/// One cell: the curve's value there, and its rows and positives.
#[derive(Clone, Copy)]
pub(super) struct Observation {
    pub value: f64,
    pub rows: f64,
    pub positives: f64,
}

/// The cells of all segments, end to end.
pub(super) struct Observations {
    pub cells: Vec<Observation>,
    /// Where each segment's cells start, and then where the last one's end.
    starts: Vec<usize>,
    /// For each cell, a part of its logit that is known and not fitted; or empty.
    known: Vec<f64>,
}

/// The log likelihood near a total effect: a step s gains `gradient·s − s·curvature·s / 2`.
#[derive(Clone, Copy, Default)]
pub(super) struct Quadratic {
    pub gradient: Vector,
    pub curvature: Matrix,
}

impl AddAssign for Quadratic {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.gradient += other.gradient;
        self.curvature = self.curvature + other.curvature;
    }
}

/// Whether slopes under [`MIN_SLOPE`] are penalised. Predictions floor the slopes, so a finished
/// fit must not lean on a lower one, or its offset would be wrong for the floored line.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Floor {
    Ignored,
    Held,
}

impl Observations {
    pub fn new<C: IntoIterator<Item = Observation>>(segments: impl IntoIterator<Item = C>) -> Self {
        let (mut cells, mut starts) = (Vec::new(), vec![0]);
        for segment in segments {
            cells.extend(segment);
            starts.push(cells.len());
        }
        Self { cells, starts, known: Vec::new() }
    }

    pub fn with_known(self, known: Vec<f64>) -> Self {
        assert_eq!(known.len(), self.cells.len());
        Self { known, ..self }
    }

    pub fn segment_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The positions of a segment's cells.
    pub fn of_segment(&self, segment: usize) -> Range<usize> {
        self.starts[segment]..self.starts[segment + 1]
    }

    /// The log likelihood when the segments have these total effects. Fills each one's quadratic.
    pub fn evaluate(
        &self,
        basis: &Basis,
        floor: Floor,
        totals: &[Vector],
        quadratics: &mut [Quadratic],
    ) -> Result<f64> {
        let tasks = threads::split(0..totals.len(), self.cells.len() / GRAIN);
        let outputs = threads::pieces(quadratics, tasks.clone().map(|segments| segments.len()));
        let (parts, _) = threads::map_with(
            tasks.zip(outputs),
            |_| Default::default(),
            |scratch, (segments, quadratics)| {
                let totals = &totals[segments.clone()];
                let starts = &self.starts[segments.start..=segments.end];
                Ok(self.evaluate_some(basis, floor, starts, totals, quadratics, scratch))
            },
        )?;
        Ok(parts.iter().sum())
    }

    fn evaluate_some(
        &self,
        basis: &Basis,
        floor: Floor,
        starts: &[usize],
        totals: &[Vector],
        quadratics: &mut [Quadratic],
        scratch: &mut [Vec<f64>; 3],
    ) -> f64 {
        let cells = &self.cells[starts[0]..starts[totals.len()]];
        let known = self.known.get(starts[0]..).unwrap_or_default();
        let own = |segment: usize| starts[segment] - starts[0]..starts[segment + 1] - starts[0];
        let [logits, residuals, information] = scratch.each_mut().map(|column| {
            column.resize(cells.len(), 0.0);
            &mut column[..]
        });
        vectorized!(simd => {
            let (basis, transposed) = (*basis, basis.parts.transposed());
            for (segment, &total) in totals.iter().enumerate() {
                let effect = basis.effect(total);
                for (logit, cell) in logits[own(segment)].iter_mut().zip(&cells[own(segment)]) {
                    *logit = effect.at(basis.zones, cell.value);
                }
            }
            for (logit, known) in logits.iter_mut().zip(known) {
                *logit += known;
            }
            // Each step is a loop of its own, since the processor overlaps only short ones.
            // Until the last, `information` holds the odds against the likelier class and
            // `residuals` a logarithm.
            for (odds, logit) in information.iter_mut().zip(&*logits) {
                *odds = exp(-logit.abs());
            }
            for (log, odds) in residuals.iter_mut().zip(&*information) {
                *log = ln(1.0 + odds);
            }
            let outputs = logits.iter_mut().zip(&mut *residuals).zip(&mut *information);
            for (((logit, residual), information), cell) in outputs.zip(cells) {
                let (z, odds, log) = (*logit, *information, *residual);
                let likelier = 1.0 / (1.0 + odds);
                let rate = if z >= 0.0 { likelier } else { odds * likelier };
                *residual = cell.positives - cell.rows * rate;
                *information = cell.rows * odds * likelier * likelier;
                // The logit's place now holds the cell's log likelihood.
                *logit = cell.positives * z - cell.rows * (at_least(z, 0.0) + log);
            }
            let mut likelihood = sum_in(simd, logits);
            for (segment, (&total, quadratic)) in totals.iter().zip(quadratics).enumerate() {
                let [mut gradient, mut sums, mut squares] = [Vector::default(); 3];
                let cells = &cells[own(segment)];
                let terms = residuals[own(segment)].iter().zip(&information[own(segment)]);
                for (cell, (&residual, &information)) in cells.iter().zip(terms) {
                    let lengths = lengths(basis.zones, cell.value);
                    gradient += lengths * residual;
                    sums += lengths * information;
                    squares += (lengths * information).times(lengths);
                }
                if floor == Floor::Held {
                    let slopes = basis.effect(total).slopes;
                    likelihood -= hold_up(&basis, slopes, cells, &mut gradient, &mut squares);
                }
                // A value in an outer zone has crossed the whole middle one, and not the other.
                let (low, high) = (-basis.zones.reach * sums[1], basis.zones.reach * sums[3]);
                let curvature = Matrix([
                    sums,
                    Vector([sums[1], squares[1], low, 0.0]),
                    Vector([sums[2], low, squares[2], high]),
                    Vector([sums[3], 0.0, high, squares[3]]),
                ]);
                *quadratic = Quadratic {
                    gradient: gradient * transposed,
                    curvature: basis.parts * (curvature * transposed),
                };
            }
            likelihood
        })
    }
}

/// The penalty on a segment's slopes under the floor. Adds its first and second derivatives.
fn hold_up(
    basis: &Basis,
    slopes: [f64; 3],
    cells: &[Observation],
    gradient: &mut Vector,
    curvature: &mut Vector,
) -> f64 {
    if slopes.iter().all(|&slope| slope >= MIN_SLOPE) {
        return 0.0;
    }
    let (mut squares, mut positives) = (Vector::default(), 0.0);
    for cell in cells {
        let lengths = lengths(basis.zones, cell.value);
        squares += lengths.times(lengths) * cell.rows;
        positives += cell.positives;
    }
    let rate = if squares[0] > 0.0 { positives / squares[0] } else { 0.0 };
    let mut penalty = 0.0;
    for (zone, slope) in (1..).zip(slopes).filter(|&(_, slope)| slope < MIN_SLOPE) {
        let stiffness = FLOOR_STIFFNESS * (rate * (1.0 - rate)).max(0.0) * squares[zone];
        gradient[zone] += stiffness * (MIN_SLOPE - slope);
        curvature[zone] += stiffness;
        penalty += 0.5 * stiffness * (MIN_SLOPE - slope).powi(2);
    }
    penalty
}
