//! Isotonic line-plot scaling (Pan et al. 2020): the rate's logit is piecewise linear in the
//! score's.
//!
//! The knots are quantiles of the scores, and their heights minimise the log loss plus two priors.
//! One lets the slope wander only slowly, which a hundred free heights need unless positives are
//! plenty. The other prefers a slope of 1, and grows without bound towards [`LEAST_SLOPE`], so no
//! step of the search can make the curve fall.

use super::newton::{NewtonStep, Point, loss_terms, minimise};
use super::outline::{Extent, SCORE_CELLS, score_cells};
use crate::columns::{Domain, Rows};
use crate::model::{Effects, Form, Part};
use crate::simd::math::{at_least, ln, logit};
use crate::simd::{self, vectorized};
use crate::tally::{SampleSums, Sampling};
use crate::{Result, threads};

const MOST_KNOTS: usize = 100;
/// In logits. Cells of score are nearly this wide.
const LEAST_GAP: f64 = 0.01;
const LEAST_SLOPE: f64 = 0.01;
/// The prior variance of the change in slope over one logit.
const WANDER: f64 = 0.1;
/// A class with fewer rows' worth than this is taken to be absent.
const LEAST_CLASS: f64 = 1e-3;

type Heights = Vec<f64>;

impl Point for Heights {
    fn moved(&self, change: &Self, share: f64) -> Self {
        self.iter().zip(change).map(|(height, change)| height + share * change).collect()
    }
}

/// Cells of score, in order.
struct Sample {
    logits: Vec<f64>,
    /// Weights in rows of evidence, so that scaling them all changes nothing.
    rows: Vec<f64>,
    rates: Vec<f64>,
}

pub(super) fn fit(rows: &Rows) -> Result<(Part, bool)> {
    let cells = rows.run(Domain::Label, Domain::Probability, |rows| {
        score_cells::<SampleSums>(rows, SCORE_CELLS)
    })?;
    rows.require_weight(cells.len() as f64)?;
    let (mut overall, mut scores) = (SampleSums::default(), Extent::EMPTY);
    for &(score, sums) in &cells {
        overall += sums;
        scores = scores.with(score);
    }
    let (unit, (low, high)) = (Sampling::of([&overall]).unit(&overall), scores.held());
    let [positives, negatives, total, expected] = {
        let sums = overall.sums;
        [sums.positives, sums.negatives(), sums.weight, sums.predicted].map(|sum| sum / unit)
    };
    if positives.min(negatives) < LEAST_CLASS {
        // As if one more had been expected of the absent class, and seen.
        let shift =
            if positives < negatives { -expected.ln_1p() } else { (total - expected).ln_1p() };
        return Ok((with_tails(vec![[0.0, shift]], [true; 2]), true));
    }
    let sample = Sample {
        logits: cells.iter().map(|(score, _)| logit(score.clamp(low, high))).collect(),
        rows: cells.iter().map(|(_, cell)| cell.sums.weight / unit).collect(),
        rates: cells.iter().map(|(_, cell)| cell.sums.rate()).collect(),
    };
    let information = positives * (negatives / total);
    // With few positives the curve is so smooth that more knots would only make the model larger.
    let count = (2.0 + 2.0 * information.sqrt() + std::f64::consts::FRAC_1_PI) as usize;
    let knots = sample.quantiles(count.min(MOST_KNOTS));
    let (heights, converged) =
        Problem::new(&sample, &knots).solve(information, positives / total)?;
    let knots = knots.into_iter().zip(heights).map(Into::into).collect();
    let tails = [scores.all.0 > 0.0, scores.all.1 < 1.0].map(|tail| tail && scores.has_inner());
    Ok((with_tails(knots, tails), converged))
}

/// Goes on at a slope of 1 from the first knot and from the last, each if it is wanted.
fn with_tails(mut knots: Vec<[f64; 2]>, [lower, upper]: [bool; 2]) -> Part {
    let onward = |[x, y]: [f64; 2], end: f64| [end, y + (end - x)];
    if lower {
        knots.insert(0, onward(knots[0], logit(0.0) - 1.0));
    }
    if upper {
        knots.push(onward(knots[knots.len() - 1], logit(1.0) + 1.0));
    }
    Part::Knots(knots, Form::Logistic(Effects::none()))
}

impl Sample {
    /// Up to `count` logits from the least to the greatest, with equal weights between them.
    fn quantiles(&self, count: usize) -> Vec<f64> {
        // Weights such as 0.1 add up inexactly; a sum this close to a quantile has reached it.
        let per_row = (count - 1) as f64 / simd::sum(&self.rows) * (1.0 + 1e-12);
        let (mut knots, mut cumulative) = (vec![self.logits[0]], 0.0);
        let greatest = self.logits[self.logits.len() - 1];
        for (&x, rows) in self.logits.iter().zip(&self.rows) {
            let passed = (cumulative * per_row) as usize;
            cumulative += rows;
            let has_room = (x - knots[knots.len() - 1]).min(greatest - x) >= LEAST_GAP;
            if has_room && (cumulative * per_row) as usize > passed {
                knots.push(x);
            }
        }
        if greatest - knots[0] >= LEAST_GAP {
            knots.push(greatest);
        }
        knots
    }
}

struct Problem<'p> {
    sample: &'p Sample,
    knots: &'p [f64],
    /// For each cell, the knot before it, and how far it lies towards the next.
    places: Vec<(usize, f64)>,
}

impl<'p> Problem<'p> {
    fn new(sample: &'p Sample, knots: &'p [f64]) -> Self {
        let mut knot = 0;
        let places = sample.logits.iter().map(|&x| {
            while knot + 2 < knots.len() && knots[knot + 1] <= x {
                knot += 1;
            }
            (knot, knots.get(knot + 1).map_or(0.0, |next| (x - knots[knot]) / (next - knots[knot])))
        });
        Self { sample, knots, places: places.collect() }
    }

    /// The prior on the slope starts strong and is relaxed in stages, or the search would stick to
    /// the bound. It stays strong enough beside the data to keep the equations well conditioned.
    fn solve(&self, information: f64, rate: f64) -> Result<(Heights, bool)> {
        let Self { sample, knots, .. } = *self;
        let centre = simd::dot(&sample.rows, &sample.logits) / simd::sum(&sample.rows);
        let slope = (2.0 * LEAST_SLOPE + 8.0 / (knots[knots.len() - 1] - knots[0])).min(1.0);
        let mut heights: Heights =
            knots.iter().map(|x| logit(rate) + slope * (x - centre)).collect();
        let weakest = (1e-5 * information).max(1.0);
        let mut strength = (1e-2 * information).max(weakest);
        loop {
            threads::checkpoint()?;
            let (best, converged) = minimise(heights, |from| Ok(self.step(from, strength)))?;
            if strength == weakest {
                return Ok((best, converged));
            }
            (heights, strength) = (best, (strength / 32.0).max(weakest));
        }
    }

    fn step(&self, heights: Heights, strength: f64) -> NewtonStep<Heights> {
        let (Self { sample, knots, places }, last) = (self, heights.len() - 1);
        let mut terms: Vec<[f64; 3]> = Vec::with_capacity(places.len());
        terms.extend(places.iter().zip(&sample.rates).map(|(&(k, share), &rate)| {
            [heights[k] + share * (heights[last.min(k + 1)] - heights[k]), rate, 0.0]
        }));
        vectorized!(for terms in terms.iter_mut() {
            *terms = loss_terms(terms[0], terms[1]);
        });
        let mut system = System::new(heights.len());
        for ((&(k, share), terms), rows) in places.iter().zip(terms).zip(&sample.rows) {
            system.add(k, [1.0 - share, share], terms.map(|term| rows * term));
        }
        let per_gap = |k: usize| 1.0 / (knots[k + 1] - knots[k]);
        let slope = |heights: &[f64], k: usize| (heights[k + 1] - heights[k]) * per_gap(k);
        for k in 0..last {
            let scale = 1.0 / (1.0 - LEAST_SLOPE);
            let (excess, by_height) =
                ((slope(&heights, k) - LEAST_SLOPE) * scale, scale * per_gap(k));
            let terms = [excess - ln(excess), 1.0 - 1.0 / excess, 1.0 / (excess * excess)];
            system.add(k, [-by_height, by_height], terms.map(|term| strength / last as f64 * term));
        }
        for k in 1..last {
            let stiffness = 2.0 / (WANDER * (knots[k + 1] - knots[k - 1]));
            let (bend, before, after) =
                (slope(&heights, k) - slope(&heights, k - 1), per_gap(k - 1), per_gap(k));
            let terms = [bend * bend / 2.0, bend, 1.0].map(|term| stiffness * term);
            system.add(k - 1, [before, -before - after, after], terms);
        }
        let loss = system.loss;
        let (change, gain) = system.newton_step();
        // No step goes more than most of the way to the bound.
        let room = (0..last)
            .map(|k| 0.95 * (slope(&heights, k) - LEAST_SLOPE) / at_least(-slope(&change, k), 0.0))
            .fold(1.0, f64::min);
        NewtonStep { loss, from: heights, change, gain, room }
    }
}

/// A loss and its derivatives by heights, each of which meets only its two neighbours on each side.
struct System {
    loss: f64,
    len: usize,
    /// This and `bands` have two spare rows, so that the last heights need no special case.
    gradient: Vec<f64>,
    /// The second derivatives by each height and itself, the next, and the one after.
    bands: Vec<[f64; 3]>,
}

impl System {
    fn new(len: usize) -> Self {
        Self { loss: 0.0, len, gradient: vec![0.0; len + 2], bands: vec![[0.0; 3]; len + 2] }
    }

    /// Adds a function of Σ factor × height, over the heights from `first` on, given its value and
    /// two derivatives.
    #[inline(always)]
    fn add<const N: usize>(&mut self, first: usize, factors: [f64; N], terms: [f64; 3]) {
        self.loss += terms[0];
        for i in 0..N {
            self.gradient[first + i] += terms[1] * factors[i];
            for j in i..N {
                self.bands[first + i][j - i] += terms[2] * factors[i] * factors[j];
            }
        }
    }

    /// The step, by Gaussian elimination, and how fast the loss falls along it.
    fn newton_step(self) -> (Heights, f64) {
        let Self { len, mut gradient, mut bands, .. } = self;
        // Rounding may leave nothing of a pivot.
        let floors: Vec<f64> = bands.iter().map(|band| band[0] * 4.0 * f64::EPSILON).collect();
        let mut gain = 0.0;
        for k in 0..len {
            let [pivot, next, after] = bands[k];
            let scale = 1.0 / at_least(pivot, floors[k]);
            for (distance, factor) in [(1, next * scale), (2, after * scale)] {
                gradient[k + distance] -= factor * gradient[k];
                bands[k + distance][0] -= factor * bands[k][distance];
            }
            bands[k + 1][1] -= next * scale * after;
            gain += gradient[k] * scale * gradient[k];
            bands[k][0] = scale;
        }
        let mut change = vec![0.0; len + 2];
        for k in (0..len).rev() {
            let [scale, next, after] = bands[k];
            change[k] = -(gradient[k] + next * change[k + 1] + after * change[k + 2]) * scale;
        }
        change.truncate(len);
        (change, gain)
    }
}
