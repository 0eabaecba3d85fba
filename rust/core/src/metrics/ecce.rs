//! The range of the cumulative gap between labels and scores: a test of calibration without bins.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use fearless_simd::{f64x8, prelude::*};
use statrs::function::erf::erfc;

use super::noise::gap_variance;
use super::{on_probabilities, sweep};
use crate::Result;
use crate::bins::{Binning, Bins};
use crate::columns::{Rows, Term, Vectors};
use crate::ranking::{Span, Survey, walk};
use crate::simd::math::{at_least, at_most, sigmoid};

/// The empirical cumulative calibration error, also called the Kuiper statistic.
#[derive(Clone, Copy, Debug)]
pub struct Ecce {
    /// The largest |Σ weight × (label − score)| over any range of scores, over the total weight.
    pub statistic: f64,
    /// The chance of one at least as large if the scores are true.
    pub p_value: f64,
    /// The standard deviation of the gap over all rows, if they are. The statistic then averages
    /// about 1.6 times this.
    pub sigma: f64,
}

/// The cumulative gap over some spans: where it ends, and how low and high it has been.
#[derive(Clone, Copy, Default)]
struct Path {
    end: f64,
    least: f64,
    greatest: f64,
}

impl Path {
    fn of(spans: &[Span]) -> Self {
        spans.iter().fold(Self::default(), |path, span| {
            path.then(Self { end: span.sum, least: span.sum, greatest: span.sum })
        })
    }

    #[inline(always)]
    fn then(self, next: Self) -> Self {
        Self {
            end: self.end + next.end,
            least: at_most(self.least, self.end + next.least),
            greatest: at_least(self.greatest, self.end + next.greatest),
        }
    }
}

/// A cell goes highest if all its positives come first, and lowest if they come last.
fn may_hold_an_extreme(survey: &Survey) -> Vec<bool> {
    let (coarse, mut height) = (Path::of(&survey.cells), 0.0);
    let may_pass = |cell: &Span| {
        let most_positives = (cell.sum + cell.weight * cell.high).min(cell.weight);
        let (start, rise) = (height, most_positives * (1.0 - cell.low));
        height += cell.sum;
        cell.weight > 0.0 && (start + rise > coarse.greatest || height - rise < coarse.least)
    };
    survey.cells.iter().map(may_pass).collect()
}

/// The total weight, and the variance of the total gap if the scores are true.
fn weight_and_variance(rows: &Rows) -> Result<(f64, f64)> {
    #[derive(Clone, Copy)]
    struct Spread;
    impl Term for Spread {
        #[inline(always)]
        fn add<S: Simd>(&mut self, sum: f64x8<S>, rows: Vectors<S>) -> f64x8<S> {
            (rows.weight * rows.score).mul_add(-rows.score + 1.0, sum)
        }
    }
    if !rows.is_weighted() {
        return sweep(rows, Spread).map(|[weight, _, spread]| (weight, spread));
    }
    // Weights may follow the score and the label, so they are judged in bands of score.
    let inner = (-12..=4).map(|log_odds| sigmoid(log_odds.into()));
    let bands = Binning::Edges([0.0].into_iter().chain(inner).chain([1.0]).collect());
    let (bands, weight) = Bins::new(rows, &bands)?.sum(rows)?;
    Ok((weight, gap_variance(&bands)))
}

/// The chance that Brownian motion on [0, 1] has a range above `x`. Each of the two series needs
/// few terms on its side, and the second keeps the digits of a tiny chance.
fn range_exceeds(x: f64) -> f64 {
    const TERMS: u32 = 6;
    if x < 0.1 {
        return 1.0;
    }
    let terms = (1..=TERMS).map(f64::from);
    if x < 1.5 {
        let term = |k: f64| {
            let a = ((k - 0.5) * PI).powi(2);
            (8.0 / (x * x) + 2.0 / a) * (-2.0 * a / (x * x)).exp()
        };
        return 1.0 - terms.map(term).sum::<f64>();
    }
    terms.rev().fold(0.0, |later, k| 4.0 * k * erfc(k * x * FRAC_1_SQRT_2) - later)
}

/// Tests whether the scores are true. Equal scores are taken together, and weights are read as
/// sampling weights.
pub fn ecce(rows: &Rows) -> Result<Ecce> {
    on_probabilities(rows, |rows| {
        let (mut path, cell_count) = (Path::default(), 2 * rows.len().isqrt() + 1);
        walk(&rows.residuals(), cell_count, may_hold_an_extreme, Path::of, |part| {
            path = path.then(part);
        })?;
        let (weight, variance) = weight_and_variance(rows)?;
        let (range, sigma) = (path.greatest - path.least, variance.sqrt());
        let p_value = if range > 0.0 { range_exceeds(range / sigma) } else { 1.0 };
        Ok(Ecce { statistic: range / weight, p_value, sigma: sigma / weight })
    })
}
