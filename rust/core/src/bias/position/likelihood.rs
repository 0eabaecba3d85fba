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
use super::counts::{Cell, Strata, Survey};
use super::links::linked;
use crate::columns::BLOCK;
use crate::simd::math::{at_least, ln};
use crate::simd::memory;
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

/// Some strata that have clicks and several cells, at the linked positions alone.
#[derive(Default)]
struct Part {
    /// For each stratum, its number of cells and its clicks.
    lengths: Vec<u16>,
    clicks: Vec<f64>,
    /// For each cell, its place among the linked positions, and its rows.
    places: Vec<u16>,
    rows: Vec<f64>,
}

impl Part {
    /// Also adds the part's clicks to `found`, by place.
    fn new<'s>(
        strata: impl Iterator<Item = &'s [Cell]>,
        places: &[Option<u16>],
        found: &mut [f64],
    ) -> Self {
        let mut strata: Vec<_> = strata.collect();
        // Where neighbours have as many cells, the ends of the loops over those are predicted.
        strata.chunks_mut(BLOCK).for_each(|near| near.sort_by_key(|cells| cells.len()));
        let room = strata.iter().map(|cells| cells.len()).sum();
        let mut part = Self {
            places: Vec::with_capacity(room),
            rows: memory::with_capacity(room),
            ..Self::default()
        };
        for cells in strata {
            let linked =
                cells.iter().filter_map(|cell| Some((places[cell.position]?, cell.counts)));
            let (length, clicks) =
                linked.clone().fold((0, 0.0), |sums, (_, own)| (sums.0 + 1, sums.1 + own.clicks));
            if length > 1 && clicks > 0.0 {
                part.lengths.push(length);
                part.clicks.push(clicks);
                for (place, counts) in linked {
                    part.places.push(place);
                    part.rows.push(counts.rows);
                    found[usize::from(place)] += counts.clicks;
                }
            }
        }
        part
    }

    /// Its share of the point at `exposures`, but for the terms of the clicks that were found.
    fn at(&self, exposures: &[f64], with_overlap: bool) -> Point {
        let width = exposures.len();
        let mut point = Point::blank(width, with_overlap);
        let (expected, overlap) = (&mut point.expected[..], &mut point.overlap[..]);
        let (mut buffer, mut totals, mut start) = (vec![0.0; width], [0.0; BLOCK], 0);
        for (lengths, clicks) in self.lengths.chunks(BLOCK).zip(self.clicks.chunks(BLOCK)) {
            for ((&length, &clicks), total) in lengths.iter().zip(clicks).zip(&mut totals) {
                let cells = start..start + usize::from(length);
                let (places, looks) = (&self.places[cells.clone()], &mut buffer[..cells.len()]);
                start = cells.end;
                let mut all_looks = 0.0;
                for ((looks, &place), rows) in looks.iter_mut().zip(places).zip(&self.rows[cells]) {
                    *looks = rows * exposures[usize::from(place)];
                    all_looks += *looks;
                }
                *total = at_least(all_looks, f64::MIN_POSITIVE);
                let relevance = clicks / all_looks;
                add_by_place(expected, places, looks, relevance);
                for i in 1..if with_overlap { places.len() } else { 0 } {
                    let row = &mut overlap[usize::from(places[i]) * width..];
                    add_by_place(row, &places[..i], looks, relevance * (looks[i] / all_looks));
                }
            }
            simd::apply(&mut totals[..clicks.len()], ln);
            point.likelihood -= simd::dot(clicks, &totals);
        }
        point
    }
}

#[inline(always)]
fn add_by_place(sums: &mut [f64], places: &[u16], values: &[f64], factor: f64) {
    places
        .iter()
        .zip(values)
        .for_each(|(&place, value)| sums[usize::from(place)] += factor * value);
}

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
            Ok((Part::new(range.map(|stratum| strata.get(stratum)), &places, &mut found), found))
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

/// The likelihood at some θ.
struct Point {
    likelihood: f64,
    /// The clicks that are expected at each linked position.
    expected: Vec<f64>,
    /// Σ clicks × share × share, for each pair of those; empty unless it was asked for.
    overlap: Vec<f64>,
}

impl Point {
    fn blank(width: usize, with_overlap: bool) -> Self {
        let overlap = vec![0.0; if with_overlap { width * width } else { 0 }];
        Self { likelihood: 0.0, expected: vec![0.0; width], overlap }
    }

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
