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
use super::counts::{Strata, Survey};
use super::links::linked;
use super::shares::{Part, Point};
use crate::{Result, simd, threads, tuned};

const MOST_ROUNDS: usize = 1000;
/// The fit stops when no ln θ moves by this much.
const SETTLED: f64 = 1e-9;
/// The information is worked out again once a ln θ has moved this far.
const STALE: f64 = 0.02;
/// The furthest that Newton's step may move a ln θ.
const MOST_STRIDE: f64 = 2.0;
/// Strata that are worth a thread.
const GRAIN: usize = tuned(1 << 9, 2);

/// All that the likelihood depends on.
struct Evidence {
    parts: Vec<Part>,
    /// The clicks at each linked position.
    found: Vec<f64>,
}

impl Evidence {
    fn new(strata: &Strata, linked: &[usize], width: usize) -> Result<Self> {
        let mut places = vec![None; width];
        (0..).zip(linked).for_each(|(place, &position)| places[position] = Some(place));
        let tasks = (strata.len() / GRAIN.max(linked.len().pow(2) / 4)).min(16);
        let parts = threads::map(threads::split(0..strata.len(), tasks), |range| {
            let mut found = vec![0.0; linked.len()];
            Ok((Part::new(strata, range, &places, &mut found), found))
        })?;
        let mut found = vec![0.0; linked.len()];
        parts.iter().for_each(|(_, more)| simd::update(&mut found, more, |sum, more| sum + more));
        Ok(Self { parts: parts.into_iter().map(|(part, _)| part).collect(), found })
    }

    /// The point at a θ for each linked position.
    fn at(&self, exposures: &[f64], with_overlap: bool) -> Result<Point> {
        let mut all = Point::blank(exposures.len(), with_overlap);
        for part in threads::map(self.parts.iter(), |part| Ok(part.at(exposures, with_overlap)))? {
            all.likelihood += part.likelihood;
            simd::update(&mut all.expected, &part.expected, |sum, more| sum + more);
            simd::update(&mut all.overlap, &part.overlap, |sum, more| sum + more);
        }
        let known = self.found.iter().zip(exposures);
        all.likelihood += known.map(|(found, exposure)| found * exposure.ln()).sum::<f64>();
        Ok(all)
    }
}

impl Point {
    /// The inverse of the information on ln θ at the linked positions after the first.
    fn covariance(&self) -> Result<Vec<Vec<f64>>> {
        let width = self.expected.len();
        let overlap =
            |a: usize, b: usize| self.overlap[a * width + b] + self.overlap[b * width + a];
        let row = |a: usize| {
            let own = (0..width).map(|b| overlap(a, b)).sum();
            (1..width).map(|b| if a == b { own } else { -overlap(a, b) }).collect()
        };
        let mut matrix: Vec<Vec<f64>> = (1..width).map(row).collect();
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
        let (width, linked) = (survey.positions.len(), linked(strata, survey));
        let evidence = Evidence::new(strata, &linked, width)?;
        let rate =
            |position: usize| survey.positions[position].clicks / survey.positions[position].rows;
        let mut exposures: Vec<f64> =
            linked.iter().map(|&position| rate(position) / rate(linked[0])).collect();
        exposures[0] = 1.0;
        let moved = |exposures: &[f64], step: &[f64]| -> Vec<f64> {
            let later =
                exposures[1..].iter().zip(step).map(|(exposure, step)| exposure * step.exp());
            std::iter::once(1.0).chain(later).collect()
        };
        let longest =
            |step: &[f64]| step.iter().fold(0.0, |longest: f64, step| longest.max(step.abs()));

        let mut point = evidence.at(&exposures, true)?;
        let (mut covariance, mut travelled) = (point.covariance()?, 0.0);
        for _ in 0..MOST_ROUNDS {
            let clicks = evidence.found.iter().zip(&point.expected);
            let slopes: Vec<f64> =
                clicks.clone().map(|(found, expected)| found - expected).collect();
            let mut step: Vec<f64> =
                covariance.iter().map(|row| simd::dot(row, &slopes[1..])).collect();
            let stride = longest(&step);
            if stride < SETTLED {
                break;
            }
            step.iter_mut().for_each(|step| *step *= (MOST_STRIDE / stride).min(1.0));
            travelled += stride;
            let mut next = evidence.at(&moved(&exposures, &step), travelled > STALE)?;
            if next.likelihood.is_nan()
                || next.likelihood < point.likelihood - 1e-12 * point.likelihood.abs()
            {
                let gains: Vec<f64> =
                    clicks.map(|(found, expected)| (found / expected).ln()).collect();
                step = gains[1..].iter().map(|gain| gain - gains[0]).collect();
                next = evidence.at(&moved(&exposures, &step), true)?;
            }
            if !next.overlap.is_empty() {
                (covariance, travelled) = (next.covariance()?, 0.0);
            }
            (exposures, point) = (moved(&exposures, &step), next);
        }
        let mut by_position = vec![0.0; width];
        linked.iter().zip(exposures).for_each(|(&position, own)| by_position[position] = own);
        Ok(Self { linked, exposures: by_position, covariance })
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
