//! The exact isotonic fit of rows in any order, sorting only the cells that may hold a corner.

use super::{Pool, ROUNDING, Run, extents, pool_all, push};
use crate::Result;
use crate::columns::Rows;
use crate::ranking::{Span, Survey, walk};

/// The pools of the rising fit of labels on scores.
pub(crate) fn isotonic_pools(rows: &Rows) -> Result<Vec<Span>> {
    // Between corners the path strays from its curve by the cube root of the rows, so cells that hold
    // about that many keep the share that must be sorted the same at any size.
    let cell_count = (rows.len() as f64).powf(2.0 / 3.0) as usize + 1;
    let mut pools = Vec::new();
    let digest = |spans: &[Span]| pool_all(spans.iter().copied());
    let open = |survey: &Survey| may_hold_a_corner(survey, rows.is_weighted());
    walk(rows, cell_count, open, digest, |part| {
        part.into_iter().for_each(|pool| push(&mut pools, pool));
    })?;
    Ok(pools)
}

/// A cell dips deepest if its rows take only the extreme labels and all the low ones come first.
fn may_hold_a_corner(survey: &Survey, weighted: bool) -> Vec<bool> {
    let Survey { cells, labels: (least, greatest) } = survey;
    let occupied = cells.iter().enumerate().filter(|(_, cell)| cell.weight > 0.0);
    let coarse =
        pool_all(occupied.map(|(start, cell)| Run { start, weight: cell.weight, sum: cell.sum }));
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
