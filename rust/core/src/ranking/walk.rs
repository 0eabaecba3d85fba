//! A walk through the rows in order of score that looks closely only where the caller needs to.
//!
//! One pass sums the rows in the cells of a grid. From those sums the caller picks the cells whose
//! inner order matters: the few that hold a quantile, or may hold a step of an isotonic fit. A second
//! pass collects and sorts the rows of just those.

use std::ops::{AddAssign, Range};

use bytemuck::Zeroable;

use super::{Entry, Grid, PART_ROWS, Partition, Sorter, Span, Staging};
use crate::columns::{BLOCK, Block, Ordinal, Rows, sample_rows, score_of};
use crate::simd::math::{at_least, at_most};
use crate::simd::{self, NO_RANGE, memory};
use crate::{Result, threads, tuned};

/// Up to this many rows, sorting them all is cheaper than choosing.
const SORT_ALL: usize = tuned(2048, 6);
const GRAIN: usize = tuned(1 << 15, 16);
/// In place of a part, for a cell whose rows are not collected.
const CLOSED: u32 = u32::MAX;
const EMPTY: Span = Span { low: NO_RANGE.0, high: NO_RANGE.1, weight: 0.0, sum: 0.0 };

#[derive(Clone, Copy, Zeroable)]
struct Mass {
    weight: f64,
    sum: f64,
}

impl AddAssign for Mass {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.weight += other.weight;
        self.sum += other.sum;
    }
}

type Point = Entry<u64, Mass>;

#[inline(always)]
fn point_of(block: &Block, i: usize) -> Point {
    let weight = block.weights()[i];
    Entry {
        ordinal: u64::of(block.scores()[i]),
        mass: Mass { weight, sum: weight * block.labels()[i] },
    }
}

fn span_of(point: &Point) -> Span {
    let (score, Mass { weight, sum }) = (score_of(point.ordinal), point.mass);
    Span { low: score, high: score, weight, sum }
}

impl Span {
    /// Takes in the rows of `other`, wherever they lie.
    #[inline(always)]
    pub fn include(&mut self, other: Span) {
        self.low = at_most(self.low, other.low);
        self.high = at_least(self.high, other.high);
        self.weight += other.weight;
        self.sum += other.sum;
    }
}

/// What the first pass found.
pub(crate) struct Survey {
    /// The cells in order of score. Empty ones have no weight.
    pub cells: Vec<Span>,
    /// The least and the greatest label.
    pub labels: (f64, f64),
}

/// Cuts the rows that have weight into spans, in order of score: a span for each distinct score in
/// the cells that `open` picks from about `cell_count`, and one for each other cell (though any cell
/// may be opened). `digest` gets the spans a stretch at a time on any thread, and `sink` gets what it
/// makes of each, in order.
pub(crate) fn walk<T: Send>(
    rows: &Rows,
    cell_count: usize,
    open: impl FnOnce(&Survey) -> Vec<bool>,
    digest: impl Fn(&[Span]) -> T + Sync,
    mut sink: impl FnMut(T),
) -> Result<()> {
    if rows.len() <= SORT_ALL {
        let mut points = Vec::with_capacity(rows.len());
        rows.for_each_block(0..rows.len(), |block| {
            points.extend(
                (0..block.len).filter(|&i| block.weights()[i] > 0.0).map(|i| point_of(block, i)),
            );
            Ok(())
        })?;
        let spans: Vec<_> =
            Sorter::new().sort(std::iter::once(&points[..])).iter().map(span_of).collect();
        sink(digest(&spans));
        return Ok(());
    }

    let sampled = sample_rows(rows.len(), (rows.len() / 256).clamp(256, 1 << 14));
    let sample: Vec<u64> = sampled.map(|row| u64::of(rows.score.get(row))).collect();
    let grid = Grid::fit(&sample, cell_count);
    let survey = survey(rows, &grid, cell_count)?;
    let mut is_open = open(&survey);
    is_open.iter_mut().zip(&survey.cells).for_each(|(open, cell)| *open &= cell.low < cell.high);

    let cell_rows =
        rows.len().div_ceil(survey.cells.iter().filter(|cell| cell.weight > 0.0).count().max(1));
    let parts = cut_into_parts(&is_open, (PART_ROWS / cell_rows).max(1));
    let expected = is_open.iter().filter(|&&open| open).count() * cell_rows;
    // A collected row takes 24 bytes, so when most are wanted they are collected in two rounds.
    let rounds = if expected > rows.len() / 2 { 2 } else { 1 };
    for parts in parts.chunks(parts.len().div_ceil(rounds)) {
        let mut part_of_cell = vec![CLOSED; cell_count];
        for (part, cells) in (0..).zip(parts) {
            cells.clone().filter(|&cell| is_open[cell]).for_each(|cell| part_of_cell[cell] = part);
        }
        let searched = if expected == 0 { 0 } else { rows.len() };
        let stage = |range, staging: &mut Staging<Point>| {
            collect(rows, range, &grid, &part_of_cell, staging)
        };
        let (points, _) = Partition::build(0..searched, parts.len(), expected / rounds, stage)?;
        let new_buffers = |_| (Sorter::new(), Vec::new());
        let (digests, _) = threads::map_with(
            parts.iter().enumerate(),
            new_buffers,
            |(sorter, spans), (part, cells)| {
                let mut points = sorter.sort(points.runs(part));
                spans.clear();
                for (cell, &open) in survey.cells[cells.clone()].iter().zip(&is_open[cells.clone()])
                {
                    if open {
                        let last = u64::of(cell.high);
                        let inside =
                            points.iter().take_while(|point| { point.ordinal } <= last).count();
                        spans.extend(points[..inside].iter().map(span_of));
                        points = &points[inside..];
                    } else if cell.weight > 0.0 {
                        spans.push(*cell);
                    }
                }
                Ok(digest(spans))
            },
        )?;
        digests.into_iter().for_each(&mut sink);
    }
    Ok(())
}

fn survey(rows: &Rows, grid: &Grid<u64>, cell_count: usize) -> Result<Survey> {
    const MAX_TASK_ROWS: usize = 1 << 24;
    let survey_range = |range| {
        let mut table = memory::with_capacity(cell_count);
        table.resize(cell_count, EMPTY);
        let (mut positions, mut labels) = ([0; BLOCK], NO_RANGE);
        rows.for_each_block(range, |block| {
            labels = simd::cover(labels, block.labels());
            let (table, cells) =
                (&mut table[..], grid.cells_of(block.scores(), u64::of, &mut positions));
            let rows = cells.zip(block.scores()).zip(block.labels());
            if block.weighted {
                for (((cell, &score), &label), &weight) in rows.zip(block.weights()) {
                    if weight > 0.0 {
                        table[cell].include(Span {
                            low: score,
                            high: score,
                            weight,
                            sum: weight * label,
                        });
                    }
                }
            } else {
                for ((cell, &score), &sum) in rows {
                    table[cell].include(Span { low: score, high: score, weight: 1.0, sum });
                }
            }
            Ok(())
        })?;
        Ok(Survey { cells: table, labels })
    };
    // Each task clears and merges a table of its own, so it needs many rows for each cell.
    let grain = (cell_count * 16).max(rows.len() / 32).clamp(GRAIN, MAX_TASK_ROWS);
    let mut total: Option<Survey> = None;
    threads::for_each_ordered(threads::spans(rows.len(), grain), survey_range, |part: Survey| {
        match &mut total {
            None => total = Some(part),
            Some(total) => {
                total.cells.iter_mut().zip(part.cells).for_each(|(cell, more)| cell.include(more));
                total.labels =
                    (total.labels.0.min(part.labels.0), total.labels.1.max(part.labels.1));
            }
        }
        Ok(())
    })?;
    Ok(total.expect("there are rows"))
}

/// Consecutive ranges that cover all cells, each with up to `per_part` open ones.
fn cut_into_parts(is_open: &[bool], per_part: usize) -> Vec<Range<usize>> {
    let open_cells = (0..is_open.len()).filter(|&cell| is_open[cell]);
    let ends = open_cells.step_by(per_part).skip(1).chain([is_open.len()]);
    ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end)).collect()
}

fn collect(
    rows: &Rows,
    range: Range<usize>,
    grid: &Grid<u64>,
    part_of_cell: &[u32],
    staging: &mut Staging<Point>,
) -> Result<()> {
    let (mut positions, mut wanted) = ([0; BLOCK], [0u16; BLOCK]);
    rows.for_each_block(range, |block| {
        let mut count = 0;
        for (cell, i) in grid.cells_of(block.scores(), u64::of, &mut positions).zip(0..) {
            wanted[count % BLOCK] = i;
            count += usize::from(part_of_cell[cell] != CLOSED);
        }
        for i in
            wanted[..count].iter().map(|&i| usize::from(i)).filter(|&i| block.weights()[i] > 0.0)
        {
            let point = point_of(block, i);
            match staging.entries.last_mut() {
                // Most rows of a log can share one score, in a cell that holds a few others too.
                Some(last) if { last.ordinal } == { point.ordinal } => last.absorb(point.mass),
                _ => staging.push(part_of_cell[grid.cell(point.ordinal)], point),
            }
        }
        Ok(())
    })
}
