//! The bins of score that all segments share, and the curve of all rows through them.

use super::total;
use crate::calibrators::segment_tally::SEGMENT_CELLS;
use crate::calibrators::sir::curve_of_bins;
use crate::ranking::Span;
use crate::simd::math::{at_least, at_most};
use crate::tally::{SampleSums, Sums, Tallied, Tally};
use crate::{Model, Result};

/// Every segment has a knot for each bin.
const MOST_BINS: f64 = 24.0;

/// One of a segment's cells, whichever segment that is.
#[derive(Clone, Copy, Default)]
struct Cell {
    bin: usize,
    /// Its least and its greatest score, and the curve's rate at each.
    scores: [f64; 2],
    rates: [f64; 2],
}

pub(super) struct Bins {
    /// Each bin's mean score, and the curve's rate there.
    knots: Vec<[f64; 2]>,
    /// The number of the first of `cells`.
    first: u32,
    cells: Vec<Cell>,
}

impl Bins {
    /// The bins for the rows in `by_score`, which add up to `overall`. A weight of `unit` counts as
    /// one row.
    pub fn new(by_score: &Tally<SampleSums>, overall: &SampleSums, unit: f64) -> Result<Self> {
        let fine = by_score.in_order();
        let wide = |cell: &Tallied<SampleSums>| SEGMENT_CELLS.of(by_score.mean_score(cell)) as u32;
        let occupied: Vec<(u32, Sums)> = fine
            .chunk_by(|a, b| wide(a) == wide(b))
            .map(|cells| (wide(&cells[0]), total(cells).sums))
            .collect();
        // Straight lines fit a smooth curve best with knots in number like the fifth root of the
        // rarer class.
        let rarer = overall.sums.positives.min(overall.sums.negatives()) / unit;
        let bins = cut(&occupied, (1.5 * rarer.powf(0.2)).clamp(1.0, MOST_BINS));

        let span = |bin: &&[(u32, Sums)]| {
            let mut sums = Sums::default();
            bin.iter().for_each(|&(_, cell)| sums += cell);
            let (low, high) = (bounds(bin[0].0)[0], bounds(bin[bin.len() - 1].0)[1]);
            let score = at_most(at_least(sums.mean_score(), low), high);
            Span { low: score, high: score, weight: sums.weight / unit, sum: sums.positives / unit }
        };
        let spans: Vec<Span> = bins.iter().map(span).collect();
        let curve = Model::of_part(curve_of_bins(&spans))?;
        let rate = |score: f64| curve.predict_one(score, &[]);
        let knots = spans.iter().map(|span| Ok([span.low, rate(span.low)?]));

        let (first, last) = (occupied[0].0, occupied[occupied.len() - 1].0);
        let cells = (first..=last).map(|number| {
            let (bin, scores) =
                (bins.partition_point(|bin| bin[0].0 <= number) - 1, bounds(number));
            Ok(Cell { bin, scores, rates: [rate(scores[0])?, rate(scores[1])?] })
        });
        Ok(Self {
            knots: knots.collect::<Result<_>>()?,
            first,
            cells: cells.collect::<Result<_>>()?,
        })
    }

    pub fn len(&self) -> usize {
        self.knots.len()
    }

    pub fn knots(&self) -> &[[f64; 2]] {
        &self.knots
    }

    /// The bin of a segment's cell, and the curve's rate at its mean score.
    #[inline]
    pub fn look_up(&self, tallied: &Tallied<SampleSums>) -> (usize, f64) {
        let index = tallied.cell.saturating_sub(self.first) as usize;
        let Cell { bin, scores, rates } = self.cells[index.min(self.cells.len() - 1)];
        let share = (tallied.summary.sums.mean_score() - scores[0]) / (scores[1] - scores[0]);
        (bin, rates[0] + at_most(at_least(share, 0.0), 1.0) * (rates[1] - rates[0]))
    }
}

fn bounds(cell: u32) -> [f64; 2] {
    let (low, high) = SEGMENT_CELLS.bounds(cell);
    [low.max(0.0), high.min(1.0)]
}

/// Cuts `cells` into about `count` bins. A row counts by the standard deviation that its score
/// promises, which is midway between bins of equal rows and bins of equal positives. Scores of 0
/// and of 1 have bins of their own.
fn cut(cells: &[(u32, Sums)], count: f64) -> Vec<&[(u32, Sums)]> {
    let size = |sums: &Sums| {
        let score = at_most(at_least(sums.mean_score(), 0.0), 1.0);
        sums.weight * (score * (1.0 - score)).sqrt()
    };
    let bins_per_unit = count / cells.iter().map(|(_, sums)| size(sums)).sum::<f64>();
    let is_certain = |cell: u32| matches!(bounds(cell), [_, 0.0] | [1.0, _]);
    let mut before = 0.0;
    let mut bin_of = |sums: &Sums| {
        before += size(sums);
        // A count that is not whole keeps equal cells from falling exactly on an edge.
        ((before - size(sums) / 2.0) * bins_per_unit).min(count.round() - 0.5) as usize
    };
    let mut current = bin_of(&cells[0].1);
    let joins = |a: &(u32, Sums), b: &(u32, Sums)| {
        let bin = bin_of(&b.1);
        std::mem::replace(&mut current, bin) == bin && !is_certain(a.0) && !is_certain(b.0)
    };
    cells.chunk_by(joins).collect()
}
