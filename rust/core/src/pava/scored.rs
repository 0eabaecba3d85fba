//! The exact isotonic fit of rows in any order, sorting only the cells that may hold a corner.

use std::ops::Range;

use super::{Chunk, Pool, ROUNDING, Run, extents, push};
use crate::Result;
use crate::columns::Rows;
use crate::ranking::{Detail, Span, Survey, walk_in};

/// The pools of the rising fit of labels on scores.
pub(crate) fn isotonic_pools(rows: &Rows, detail: Detail) -> Result<Vec<Span>> {
    // Between corners the path strays from its curve by the cube root of the rows, so cells that
    // hold half that many keep the share that must be sorted the same at any size.
    let cell_count = 2 * (rows.len() as f64).powf(2.0 / 3.0) as usize + 1;
    let mut pools = Vec::new();
    let digest = |spans: &[Span]| {
        let pool = |(run, members): (&Run, Range<usize>)| Span {
            low: spans[members.start].low,
            high: spans[members.end - 1].high,
            weight: run.weight,
            sum: run.sum,
        };
        extents(&pool_spans(spans), spans.len()).map(pool).collect::<Vec<_>>()
    };
    let open = |survey: &Survey| may_hold_a_corner(survey, rows.is_weighted());
    walk_in(detail, rows, cell_count, open, digest, |part| {
        part.into_iter().for_each(|pool| push(&mut pools, pool));
    })?;
    Ok(pools)
}

/// The isotonic fit of spans that are in order. Some may have no weight.
fn pool_spans(spans: &[Span]) -> Vec<Run> {
    let (mut chunk, mut runs) = (Chunk::default(), Vec::with_capacity(32));
    for (spans, first) in spans.chunks(Chunk::ROWS).zip((0..).step_by(Chunk::ROWS)) {
        chunk.sums.clear();
        chunk.sums.extend(spans.iter().map(|span| span.sum));
        chunk.weights.clear();
        chunk.weights.extend(spans.iter().map(|span| span.weight));
        chunk
            .cut(0..spans.len(), |run, _| push(&mut runs, Run { start: first + run.start, ..run }));
    }
    runs
}

/// A cell dips deepest if its rows take only the extreme labels and all the low ones come first.
fn may_hold_a_corner(survey: &Survey, weighted: bool) -> Vec<bool> {
    let Survey { cells, labels: (least, greatest) } = survey;
    let coarse = pool_spans(cells);
    let mut open = vec![false; cells.len()];
    for (run, members) in extents(&coarse, cells.len()) {
        let slope = run.mean();
        let allowance = ROUNDING * run.weight * least.abs().max(greatest.abs());
        // Sums can lose a light row beside a heavy one, and then seem to be of one label.
        let all_zero = run.sum == 0.0 && (*least >= 0.0 || *greatest <= 0.0);
        let may_hide_rows = weighted && !all_zero;
        let mut height = 0.0;
        for (cell, open) in cells[members.clone()].iter().zip(&mut open[members]) {
            let low_weight = (greatest * cell.weight - cell.sum) / (greatest - least);
            let dip = (slope - least) * low_weight;
            *open = (dip > 0.0 || may_hide_rows) && height - dip < allowance;
            height += cell.sum - slope * cell.weight;
        }
    }
    open
}
