//! The smooth monotone curve from the score's logit to the rate's.
//!
//! It starts as the score itself. Its level, tilt, bend and wave are each fitted as far as the data
//! call for them. The scores are also cut into about ∛positives bins that expect equally many
//! positives, and each bin may depart from that shape by a shrunken offset. Bins that rise too
//! little are pooled, their centres are joined by straight lines, and the tails go on at the
//! shape's outer slopes.

use std::collections::HashMap;

use super::Evidence;
use super::basis::Basis;
use super::likelihood::Observations;
use super::matrix::Vector;
use super::prior::{Families, Family};
use super::solver::{ROUGH, SETTLED, Solver};
use super::term::Term;
use crate::Result;
use crate::calibrators::CERTAINTY_RISE;
use crate::model::{Curve, MIN_SLOPE, not_finite};
use crate::pava::{Pool, pool_all};
use crate::simd::math::{at_least, at_most, logit, sigmoid};
use crate::tally::{Cells, SampleSums, Tallied, Tally, total};

/// Scores of exactly 0 and 1 are fitted this far outside the others. At their own logits a few of
/// them would decide the slope alone.
const CERTAINTY_GAP: f64 = 1.0;
/// Centres nearer than this are joined. Near-equal scores on both sides of a cell's edge would
/// otherwise get a cliff between them.
const MIN_KNOT_GAP: f64 = 1e-3;

/// A line is first fitted all but freely, under these variances.
const LINE: Vector = Vector([25.0, 1.0, 0.0, 0.0]);
/// How the whole curve may differ from the score: nearly always in level and tilt.
const OVERALL: Families = [
    Some(Family::new(0.9, 0.5)),
    Some(Family::new(0.8, 0.2)),
    Some(Family::new(0.6, 0.12)),
    Some(Family::new(0.4, 0.12)),
];
const BINS: Families = [Some(Family::new(0.3, 0.1)), None, None, None];

pub(super) struct Shape {
    /// The rate's logit less `centre`, by the score's logit.
    pub curve: Curve,
    /// The logit around which the segments' slopes turn.
    pub centre: f64,
    /// For effects on the curve's values.
    pub basis: Basis,
    pub converged: bool,
}

/// A bin's centre, as sums weighted by its information; and its rows.
#[derive(Clone, Copy)]
struct Centre {
    information: f64,
    x: f64,
    y: f64,
    rows: f64,
}

impl Centre {
    fn knot(&self) -> [f64; 2] {
        [self.x / self.information, self.y / self.information]
    }

    fn joined(self, later: Self) -> Self {
        Self {
            information: self.information + later.information,
            x: self.x + later.x,
            y: self.y + later.y,
            rows: self.rows + later.rows,
        }
    }
}

/// Neighbouring knots on one line of the least slope, at which they expect as many positives as
/// they did apart.
#[derive(Clone, Copy)]
struct TiedKnots {
    knots: usize,
    /// The line's height at the origin.
    height: f64,
    positives: f64,
    negatives: f64,
}

impl Pool for TiedKnots {
    fn mean(&self) -> f64 {
        self.height
    }

    fn joined(self, later: Self) -> Self {
        let (positives, negatives) =
            (self.positives + later.positives, self.negatives + later.negatives);
        let height = at_most(at_least(positives.ln() - negatives.ln(), later.height), self.height);
        Self { knots: self.knots + later.knots, height, positives, negatives }
    }
}

/// The knots of `centres`, moved where they rise too little.
fn rising_knots(centres: &[Centre], origin: f64) -> Vec<[f64; 2]> {
    let tilt = |x: f64| MIN_SLOPE * (x - origin);
    let runs = pool_all(centres.iter().map(|centre| {
        let [x, y] = centre.knot();
        let (height, rows) = (y - tilt(x), centre.rows);
        TiedKnots {
            knots: 1,
            height,
            positives: rows * sigmoid(height),
            negatives: rows * sigmoid(-height),
        }
    }));
    let heights = runs.iter().flat_map(|run| std::iter::repeat_n(run.height, run.knots));
    let xs = centres.iter().map(|centre| centre.knot()[0]);
    xs.zip(heights).map(|(x, height)| [x, height + tilt(x)]).collect()
}

/// Fits the curve to `cells`, the sorted cells of `tally`. `known` gives what the segments' effects
/// add to the logit of all rows near a score.
pub(super) fn fit(
    tally: &Tally<SampleSums>,
    cells: &[Tallied<SampleSums>],
    evidence: Evidence,
    known: impl Fn(f64) -> f64,
) -> Result<Shape> {
    let scores: Vec<f64> = cells.iter().map(|cell| tally.mean_score(cell)).collect();
    let (has_zero, has_one) = (scores[0] == 0.0, scores[scores.len() - 1] == 1.0);
    let inside = &scores[usize::from(has_zero)..scores.len() - usize::from(has_one)];
    let (least, greatest) =
        (logit(*inside.first().unwrap_or(&0.5)), logit(*inside.last().unwrap_or(&0.5)));
    let reach =
        ((least - CERTAINTY_GAP).max(logit(0.0)), (greatest + CERTAINTY_GAP).min(logit(1.0)));
    let logits: Vec<f64> =
        scores.iter().map(|&score| logit(score).clamp(reach.0, reach.1)).collect();

    let overall = total(cells).sums;
    let mean_logit = cells
        .iter()
        .zip(&logits)
        .map(|(cell, logit)| cell.summary.sums.weight / overall.weight * logit)
        .sum::<f64>();
    let known: Vec<f64> = scores.iter().map(|&score| known(score)).collect();
    let observe = |i: usize, origin: f64| evidence.observe(logits[i] - origin, &cells[i]);
    let all = || 0..cells.len();
    let observations =
        Observations::new([all().map(|i| observe(i, mean_logit))]).with_known(known.clone());
    let identity = |origin| Vector([origin, 1.0, 0.0, 0.0]);
    let straight = Basis::of_lines();
    let mut solver = Solver::new(observations, straight, identity(mean_logit), LINE, [None; 4]);
    solver.settle(ROUGH)?;
    let Vector([level, slope, ..]) = solver.base();

    // For rare positives this is their expected number; it treats rare negatives alike.
    let information: Vec<f64> = solver
        .observations
        .cells
        .iter()
        .zip(&known)
        .map(|(cell, known)| {
            let logit = known + level + slope.max(MIN_SLOPE) * cell.value;
            (cell.rows * sigmoid(logit) * sigmoid(-logit)).max(1e-100)
        })
        .collect();
    let total_information: f64 = information.iter().sum();
    let origin: f64 = all().map(|i| information[i] / total_information * logits[i]).sum();
    let basis = Basis::new(all().map(|i| (logits[i] - origin, information[i])));
    let bins = cut_into_bins(&information, has_zero, has_one);
    let observations =
        Observations::new(bins.iter().map(|bin| bin.clone().map(|i| observe(i, origin))))
            .with_known(known);
    let bin_sums: Vec<_> = bins.iter().map(|bin| total(&cells[bin.clone()])).collect();
    let mut solver = Solver::new(observations, basis, identity(origin), LINE, OVERALL);
    solver.start_base_at(Vector([level + slope * (origin - mean_logit), slope, 0.0, 0.0]));
    let groups = (0..bins.len() as u32).collect();
    solver.terms = vec![Term::new(groups, &bin_sums, evidence, BINS, Vector::default())];
    solver.chains = vec![vec![0]];
    let converged = solver.learn(SETTLED, |_, _| Ok(()))?;
    let overall = basis.effect(solver.base()).floored();

    let centre_of = |(bin, &total): (&std::ops::Range<usize>, _)| {
        let effect = basis.effect(total);
        let centre = |i: usize| Centre {
            information: information[i],
            x: information[i] * logits[i],
            y: information[i] * effect.at(basis.zones, logits[i] - origin),
            rows: solver.observations.cells[i].rows,
        };
        bin.clone().map(centre).reduce(Centre::joined).expect("a bin has cells")
    };
    let mut centres: Vec<Centre> = bins.iter().zip(&solver.totals).map(centre_of).collect();
    centres.dedup_by(|later, earlier| {
        let near = later.knot()[0] - earlier.knot()[0] < MIN_KNOT_GAP;
        if near {
            *earlier = earlier.joined(*later);
        }
        near
    });
    let mut knots = rising_knots(&centres, origin);
    let share = |centre: &Centre| centre.information / total_information;
    let centre: f64 = centres.iter().zip(&knots).map(|(centre, [_, y])| share(centre) * y).sum();
    knots.iter_mut().for_each(|[_, y]| *y -= centre);

    let tail = |[x, y]: [f64; 2], certain: Option<f64>, end: f64| {
        let slope = overall.slopes[if end < 0.0 { 0 } else { 2 }];
        let along = |to: f64| [to, y + slope * (to - x)];
        match certain.map(along) {
            Some(bend) => vec![bend, [end, bend[1] + CERTAINTY_RISE * end.signum()]],
            None => vec![along(end)],
        }
    };
    let lower = tail(knots[0], has_zero.then_some(reach.0), logit(0.0) - 1.0);
    let upper = tail(knots[knots.len() - 1], has_one.then_some(reach.1), logit(1.0) + 1.0);
    knots.splice(..0, lower.into_iter().rev());
    knots.extend(upper);
    knots.dedup_by(|later, earlier| later[0] <= earlier[0] || later[1] <= earlier[1]);
    let curve = Curve::new(&knots).ok_or_else(not_finite)?;
    let basis = Basis::new(all().map(|i| (curve.at(logits[i]), information[i])));
    Ok(Shape { curve, centre, basis, converged })
}

/// Ranges of cells with equal information; a cell of scores of 0 or of 1 is a bin of its own.
fn cut_into_bins(
    information: &[f64],
    has_zero: bool,
    has_one: bool,
) -> Vec<std::ops::Range<usize>> {
    let total: f64 = information.iter().sum();
    // A count that is not whole keeps equal cells from falling exactly on an edge.
    let bins_per_unit = total.cbrt().max(1.0) / total;
    let (mut bins, mut cumulative, mut current): (Vec<std::ops::Range<usize>>, _, _) =
        (Vec::new(), 0.0, usize::MAX);
    for (i, cell) in information.iter().enumerate() {
        let bin = ((cumulative + cell / 2.0) * bins_per_unit)
            .min(total.cbrt().round().max(1.0) - 0.5) as usize;
        let borders_certainty = (has_zero && i == 1) || (has_one && i + 1 == information.len());
        match bins.last_mut() {
            Some(last) if bin == current && !borders_certainty => last.end = i + 1,
            _ => bins.push(i..i + 1),
        }
        (cumulative, current) = (cumulative + cell, bin);
    }
    bins
}

impl Shape {
    pub fn at(&self, score: f64) -> f64 {
        self.curve.at(logit(score))
    }

    /// The value that stands for a cell of `wider`, given the cell and its mean score. Where the
    /// curve is steep, its value at the mean is not that of the mean rate; the finer `cells` give
    /// the gap.
    pub fn for_wider_cells(
        &self,
        tally: &Tally<SampleSums>,
        cells: &[Tallied<SampleSums>],
        wider: Cells,
    ) -> impl Fn(u32, f64) -> f64 {
        let wider_cell = |cell: &Tallied<SampleSums>| wider.of(tally.mean_score(cell)) as u32;
        let gap = |cells: &[Tallied<SampleSums>]| {
            let sums = total(cells).sums;
            let share = |sign: f64| {
                let rate = |cell| sigmoid(sign * (self.centre + self.at(tally.mean_score(cell))));
                cells
                    .iter()
                    .map(|cell| cell.summary.sums.weight / sums.weight * rate(cell))
                    .sum::<f64>()
            };
            let (low, high) =
                (tally.mean_score(&cells[0]), tally.mean_score(&cells[cells.len() - 1]));
            let value = (share(1.0).ln() - share(-1.0).ln() - self.centre)
                .max(self.at(low))
                .min(self.at(high));
            (wider_cell(&cells[0]), value - self.at(sums.mean_score().max(low).min(high)))
        };
        let gaps: HashMap<u32, f64, foldhash::fast::FixedState> =
            cells.chunk_by(|a, b| wider_cell(a) == wider_cell(b)).map(gap).collect();
        move |cell, score| self.at(score) + gaps.get(&cell).unwrap_or(&0.0)
    }
}
