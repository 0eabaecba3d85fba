//! The position-based model, fitted on where each stratum's clicks fell.
//!
//! A cell expects rows × θ(position) × γ(stratum) clicks. Given a stratum's clicks in all, they
//! fall among its cells in proportion to rows × θ, whatever γ is. Maximising that likelihood solves
//! Σ (click − θγ) = 0 for every position and stratum, and stays right when strata have only a few
//! rows each; fitting a γ to each such stratum's unclicked rows too would not.
//!
//! An EM step sets γ to clicks over expected looks, and θ to clicks over expected relevance. It
//! crawls where few items change position, so Newton's step is taken instead whenever that gains.

use super::Estimates;
use super::counts::{Cell, Strata, Survey, clicks};
use crate::{Result, threads, tuned};

const MOST_ROUNDS: usize = 1000;
/// The fit stops when no ln θ moves by this much.
const SETTLED: f64 = 1e-9;
/// The information is worked out again once a ln θ has moved this far.
const STALE: f64 = 0.02;
/// The furthest that Newton's step may move a ln θ.
const MOST_STRIDE: f64 = 2.0;
/// Cells that are worth a thread.
const GRAIN: usize = tuned(1 << 12, 4);

/// The positions that can be compared with the top one: those that it reaches, and that reach it,
/// where a position reaches all at which one of its clicked strata was shown. For any other, the
/// likelihood has no greatest value, or the same for every θ.
fn linked(strata: &Strata, width: usize, top: usize) -> Vec<usize> {
    let words = width.div_ceil(64);
    let (mut reach, mut shown) = (vec![0u64; width * words], vec![0u64; words]);
    for cells in strata.iter().filter(|cells| cells.len() > 1 && clicks(cells) > 0.0) {
        shown.fill(0);
        cells.iter().for_each(|cell| shown[cell.position / 64] |= 1 << (cell.position % 64));
        for cell in cells.iter().filter(|cell| cell.counts.clicks > 0.0) {
            reach[cell.position * words..]
                .iter_mut()
                .zip(&shown)
                .for_each(|(own, more)| *own |= more);
        }
    }
    let reaches = |from: usize, to: usize| reach[from * words + to / 64] >> (to % 64) & 1 == 1;
    let closure = |is_next: &dyn Fn(usize, usize) -> bool| {
        let (mut is_found, mut open) = (vec![false; width], vec![top]);
        while let Some(position) = open.pop() {
            if !std::mem::replace(&mut is_found[position], true) {
                open.extend((0..width).filter(|&next| !is_found[next] && is_next(position, next)));
            }
        }
        is_found
    };
    let (down, up) = (closure(&reaches), closure(&|to, from| reaches(from, to)));
    (0..width).filter(|&position| down[position] && up[position]).collect()
}

/// The likelihood at some θ. Positions that are not linked have a θ of 0, and take no part.
struct Point {
    likelihood: f64,
    /// By position, the clicks that there are and those that are expected.
    found: Vec<f64>,
    expected: Vec<f64>,
    /// Σ clicks × share × share, for each pair of positions; empty unless it was asked for.
    overlap: Vec<f64>,
}

impl Point {
    fn at(strata: &Strata, exposures: &[f64], with_overlap: bool) -> Result<Self> {
        let width = exposures.len();
        let blank = || Self {
            likelihood: 0.0,
            found: vec![0.0; width],
            expected: vec![0.0; width],
            overlap: vec![0.0; if with_overlap { width * width } else { 0 }],
        };
        let tasks = (strata.cell_count() / GRAIN.max(width * width)).min(16);
        let parts = threads::map(threads::split(0..strata.len(), tasks), |range| {
            let mut part = blank();
            range.for_each(|stratum| part.add(strata.get(stratum), exposures));
            Ok(part)
        })?;
        let mut all = blank();
        for part in parts {
            all.likelihood += part.likelihood;
            for (sums, more) in [
                (&mut all.found, part.found),
                (&mut all.expected, part.expected),
                (&mut all.overlap, part.overlap),
            ] {
                sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
            }
        }
        let known = all.found.iter().zip(exposures).filter(|(_, exposure)| **exposure > 0.0);
        all.likelihood += known.map(|(found, exposure)| found * exposure.ln()).sum::<f64>();
        Ok(all)
    }

    #[inline(always)]
    fn add(&mut self, cells: &[Cell], exposures: &[f64]) {
        let looks = |cell: &Cell| cell.counts.rows * exposures[cell.position];
        let clicks =
            |cell: &Cell| if exposures[cell.position] > 0.0 { cell.counts.clicks } else { 0.0 };
        let (all_looks, all_clicks) = cells
            .iter()
            .fold((0.0, 0.0), |sums, cell| (sums.0 + looks(cell), sums.1 + clicks(cell)));
        if all_clicks == 0.0 || cells.len() == 1 {
            return;
        }
        self.likelihood -= all_clicks * all_looks.ln();
        let relevance = all_clicks / all_looks;
        for cell in cells {
            self.found[cell.position] += clicks(cell);
            self.expected[cell.position] += relevance * looks(cell);
        }
        if !self.overlap.is_empty() {
            for (i, cell) in cells.iter().enumerate() {
                let (row, share) = (
                    &mut self.overlap[cell.position * exposures.len()..],
                    relevance * looks(cell) / all_looks,
                );
                cells[..i].iter().for_each(|other| row[other.position] += share * looks(other));
            }
        }
    }

    /// The inverse of the information on ln θ at the positions after the first of `linked`.
    fn covariance(&self, linked: &[usize]) -> Result<Vec<Vec<f64>>> {
        let width = self.found.len();
        let overlap =
            |a: usize, b: usize| self.overlap[a * width + b] + self.overlap[b * width + a];
        let row = |&a: &usize| {
            let own = linked.iter().map(|&b| overlap(a, b)).sum();
            linked[1..].iter().map(|&b| if a == b { own } else { -overlap(a, b) }).collect()
        };
        let mut matrix: Vec<Vec<f64>> = linked[1..].iter().map(row).collect();
        // Gauss–Jordan elimination in place. The matrix is diagonally dominant, so it needs no
        // pivots.
        for pivot in 0..matrix.len() {
            threads::checkpoint()?;
            let mut own = std::mem::take(&mut matrix[pivot]);
            let inverse = 1.0 / std::mem::replace(&mut own[pivot], 1.0);
            own.iter_mut().for_each(|value| *value *= inverse);
            for other in matrix.iter_mut().filter(|row| !row.is_empty()) {
                let factor = std::mem::take(&mut other[pivot]);
                other.iter_mut().zip(&own).for_each(|(value, own)| *value -= factor * own);
            }
            matrix[pivot] = own;
        }
        Ok(matrix)
    }
}

pub(super) struct Fit {
    /// The top position, and the others that have a θ.
    pub linked: Vec<usize>,
    /// For each position; 0 for those that are not linked.
    pub exposures: Vec<f64>,
    /// Of ln θ at the linked positions after the top, if clicks are Poisson counts.
    pub covariance: Vec<Vec<f64>>,
}

impl Fit {
    pub fn new(strata: &Strata, survey: &Survey) -> Result<Self> {
        let (width, top) = (survey.positions.len(), survey.top());
        let linked = linked(strata, width, top);
        let rate =
            |position: usize| survey.positions[position].clicks / survey.positions[position].rows;
        let mut exposures = vec![0.0; width];
        linked.iter().for_each(|&position| exposures[position] = rate(position) / rate(top));
        exposures[top] = 1.0;
        let moved = |exposures: &[f64], step: &[f64]| {
            let mut moved = exposures.to_vec();
            linked[1..]
                .iter()
                .zip(step)
                .for_each(|(&position, step)| moved[position] *= step.exp());
            moved
        };
        let longest =
            |step: &[f64]| step.iter().fold(0.0, |longest: f64, step| longest.max(step.abs()));

        let mut point = Point::at(strata, &exposures, true)?;
        let (mut covariance, mut travelled) = (point.covariance(&linked)?, 0.0);
        for _ in 0..MOST_ROUNDS {
            let slope = |position: usize| point.found[position] - point.expected[position];
            let solve = |row: &Vec<f64>| {
                row.iter().zip(&linked[1..]).map(|(cell, &position)| cell * slope(position)).sum()
            };
            let mut step: Vec<f64> = covariance.iter().map(solve).collect();
            let stride = longest(&step);
            if stride < SETTLED {
                break;
            }
            step.iter_mut().for_each(|step| *step *= (MOST_STRIDE / stride).min(1.0));
            travelled += stride;
            let mut next = Point::at(strata, &moved(&exposures, &step), travelled > STALE)?;
            if next.likelihood.is_nan()
                || next.likelihood < point.likelihood - 1e-12 * point.likelihood.abs()
            {
                let gain =
                    |position: usize| (point.found[position] / point.expected[position]).ln();
                step = linked[1..].iter().map(|&position| gain(position) - gain(top)).collect();
                next = Point::at(strata, &moved(&exposures, &step), true)?;
            }
            if !next.overlap.is_empty() {
                (covariance, travelled) = (next.covariance(&linked)?, 0.0);
            }
            (exposures, point) = (moved(&exposures, &step), next);
        }
        Ok(Self { linked, exposures, covariance })
    }

    /// The estimates, where a weight of `unit` is the evidence of one click.
    pub fn estimates(&self, unit: f64) -> Estimates {
        self.with_variances(|i| unit * self.covariance[i][i])
    }

    /// The estimates, given the variance for each row of the covariance.
    pub fn with_variances(&self, variance: impl Fn(usize) -> f64) -> Estimates {
        let mut estimates = vec![(f64::NAN, f64::NAN); self.exposures.len()];
        estimates[self.linked[0]] = (1.0, 0.0);
        for (i, &position) in self.linked[1..].iter().enumerate() {
            estimates[position] = (self.exposures[position], variance(i).sqrt());
        }
        estimates
    }
}
