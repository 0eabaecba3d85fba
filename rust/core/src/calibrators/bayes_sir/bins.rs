//! The bins of score that all segments share, and the curve of all rows through them.

use crate::Result;
use crate::calibrators::pooled::smooth_knots;
use crate::calibrators::segment_tally::{SEGMENT_CELLS, SegmentTally};
use crate::model::{Curve, Effects, Form, Part, between, not_finite};
use crate::pava::{Pool, pool_all};
use crate::ranking::Span;
use crate::simd::math::{at_least, at_most, logit, sigmoid};
use crate::tally::{SampleSums, Tallied, total};

/// Every segment has a knot for each bin.
const MOST_BINS: f64 = 24.0;
/// How far, in log odds, a segment's knots may stray from the shape of the shared curve.
const SHAPE_ERROR: f64 = 0.02;
const MOST_LEVELLING_STEPS: usize = 50;

/// One of a segment's cells, whichever segment that is.
#[derive(Clone, Copy, Default)]
struct Cell {
    bin: usize,
    /// Its least and its greatest score, and the curve's rate at each.
    scores: [f64; 2],
    rates: [f64; 2],
}

/// A cell that holds rows.
struct Occupied {
    number: u32,
    weight: f64,
    /// The curve's logit at its mean score.
    y: f64,
}

impl Occupied {
    /// Its share of a bin: midway between bins of equal rows and bins of equal positives.
    fn size(&self) -> f64 {
        self.weight * (sigmoid(self.y) * sigmoid(-self.y)).sqrt()
    }
}

pub(super) struct Bins {
    /// The curve's mean logit in each bin.
    logits: Vec<f64>,
    /// The rows of all segments in each bin.
    pub rows: Vec<f64>,
    /// From the curve's logit back to the score's.
    inverse: Curve,
    /// The few knots that give the curve its shape.
    shape: Vec<[f64; 2]>,
    /// The number of the first of `cells`.
    first: u32,
    cells: Vec<Cell>,
}

impl Bins {
    /// The bins for the rows in `tally`, which add up to `overall`. A weight of `unit` counts as
    /// one row. The curve is the recommended smooth one, which no odd score can lead astray.
    pub fn new(tally: &SegmentTally, overall: &SampleSums, unit: f64) -> Result<Self> {
        let knots = smooth_knots(tally)?;
        let smooth = Curve::new(&knots).ok_or_else(not_finite)?;
        let (by_score, fine) = (&tally.by_score, tally.by_score.in_order());
        let wide = |cell: &Tallied<SampleSums>| SEGMENT_CELLS.of(by_score.mean_score(cell)) as u32;
        let occupy = |cells: &[Tallied<SampleSums>]| {
            let (number, sums) = (wide(&cells[0]), total(cells).sums);
            let [low, high] = bounds(number);
            let x = logit(at_most(at_least(sums.mean_score(), low), high));
            Occupied { number, weight: sums.weight, y: smooth.at(x) }
        };
        let mut occupied: Vec<_> = fine.chunk_by(|a, b| wide(a) == wide(b)).map(occupy).collect();
        let lift = level(&mut occupied, overall.sums.rate());

        let mut swapped: Vec<_> = knots.iter().map(|&[x, y]| [y + lift, x]).collect();
        swapped.dedup_by(|later, earlier| later[0] <= earlier[0]);

        // Straight lines fit a smooth curve best with knots in number like the fifth root of the
        // rarer class.
        let rarer = overall.sums.positives.min(overall.sums.negatives()) / unit;
        let bins = cut(&occupied, (1.5 * rarer.powf(0.2)).clamp(1.0, MOST_BINS));
        let mean_logit = |bin: &&[Occupied]| {
            let size: f64 = bin.iter().map(Occupied::size).sum();
            let mean = bin.iter().map(|cell| cell.size() / size * cell.y).sum();
            at_most(at_least(mean, bin[0].y), bin[bin.len() - 1].y)
        };

        let (first, last) = (occupied[0].number, occupied[occupied.len() - 1].number);
        let cell = |number| Cell {
            bin: bins.partition_point(|bin| bin[0].number <= number) - 1,
            scores: bounds(number),
            rates: bounds(number).map(|score| sigmoid(smooth.at(logit(score)) + lift)),
        };
        Ok(Self {
            logits: bins.iter().map(mean_logit).collect(),
            rows: bins.iter().map(|bin| bin.iter().map(|cell| cell.weight / unit).sum()).collect(),
            inverse: Curve::new(&swapped).ok_or_else(not_finite)?,
            shape: thinned(&knots).into_iter().map(|[x, y]| [x, y + lift]).collect(),
            first,
            cells: (first..=last).map(cell).collect(),
        })
    }

    pub fn len(&self) -> usize {
        self.logits.len()
    }

    pub fn logits(&self) -> &[f64] {
        &self.logits
    }

    /// The bin of a segment's cell, and the curve's rate at its mean score.
    #[inline]
    pub fn look_up(&self, tallied: &Tallied<SampleSums>) -> (usize, f64) {
        let index = tallied.cell.saturating_sub(self.first) as usize;
        let Cell { bin, scores, rates } = self.cells[index.min(self.cells.len() - 1)];
        let share = (tallied.summary.sums.mean_score() - scores[0]) / (scores[1] - scores[0]);
        (bin, rates[0] + at_most(at_least(share, 0.0), 1.0) * (rates[1] - rates[0]))
    }

    /// SIR's curve for a rate and a weight in each bin, in log odds. A pool's knot is at the middle
    /// of its bins on the shared curve, whose shape it follows between and beyond its knots.
    pub fn curve(&self, rates: impl Iterator<Item = (f64, f64)>) -> Part {
        let span = |(&y, (rate, weight)): (&f64, (f64, f64))| Span {
            low: y,
            high: y,
            weight,
            sum: weight * rate,
        };
        let pools = pool_all(self.logits.iter().zip(rates).map(span));
        // Each pool's logit on the shared curve, and its own.
        let points: Vec<[f64; 2]> = pools
            .iter()
            .map(|pool| [(pool.low + pool.high) / 2.0, logit(pool.mean().clamp(0.0, 1.0))])
            .collect();
        let own = |y: f64| {
            let next = points.partition_point(|point| point[0] <= y);
            match (points[next.saturating_sub(1)], points.get(next)) {
                (from, Some(&to)) if next > 0 => between(from, to, y),
                ([shared, own], _) => own + (y - shared),
            }
        };
        let mut knots: Vec<_> = self.shape.iter().map(|&[x, y]| [x, own(y)]).collect();
        knots.extend(points.iter().map(|&[shared, own]| [self.inverse.at(shared), own]));
        knots.sort_by(|a, b| a[0].total_cmp(&b[0]));
        knots.dedup_by(|later, earlier| later[0] <= earlier[0] || later[1] < earlier[1]);
        Part::Knots(knots, Form::Logistic(Effects::none()))
    }
}

/// The ends of a curve, and as few of its other `knots` as keep it within [`SHAPE_ERROR`].
fn thinned(knots: &[[f64; 2]]) -> Vec<[f64; 2]> {
    let (mut kept, mut from) = (vec![knots[0]], 0);
    for to in 2..knots.len() {
        let strays =
            |&[x, y]: &[f64; 2]| (between(knots[from], knots[to], x) - y).abs() > SHAPE_ERROR;
        if knots[from + 1..to].iter().any(strays) {
            from = to - 1;
            kept.push(knots[from]);
        }
    }
    kept.extend(knots.last());
    kept
}

fn bounds(cell: u32) -> [f64; 2] {
    let (low, high) = SEGMENT_CELLS.bounds(cell);
    [low.max(0.0), high.min(1.0)]
}

/// Lifts the cells' logits until they expect the `observed` rate, if there is one of each class,
/// and returns by how much.
fn level(cells: &mut [Occupied], observed: f64) -> f64 {
    let mut lift = 0.0;
    for _ in (0..MOST_LEVELLING_STEPS).take_while(|_| 0.0 < observed && observed < 1.0) {
        let expected =
            |sign: f64| cells.iter().map(|c| c.weight * sigmoid(sign * c.y)).sum::<f64>();
        let step = logit(observed) - (expected(1.0).ln() - expected(-1.0).ln());
        if !(1e-13..f64::INFINITY).contains(&step.abs()) {
            break;
        }
        cells.iter_mut().for_each(|cell| cell.y += step);
        lift += step;
    }
    lift
}

/// Cuts `cells` into about `count` bins of equal size.
fn cut(cells: &[Occupied], count: f64) -> Vec<&[Occupied]> {
    let bins_per_unit = count / cells.iter().map(Occupied::size).sum::<f64>();
    let mut before = 0.0;
    let mut bin_of = |cell: &Occupied| {
        before += cell.size();
        // A count that is not whole keeps equal cells from falling exactly on an edge.
        ((before - cell.size() / 2.0) * bins_per_unit).min(count.round() - 0.5) as usize
    };
    let mut current = bin_of(&cells[0]);
    let joins = |_: &Occupied, next: &Occupied| {
        let bin = bin_of(next);
        std::mem::replace(&mut current, bin) == bin
    };
    cells.chunk_by(joins).collect()
}
