//! A walk through the rows in order of score that looks closely only where the caller needs to.
//!
//! One pass sums the rows in the cells of a grid. From those sums the caller picks the cells whose
//! inner order matters: the few that hold a quantile, or may hold a step of an isotonic fit. A
//! second pass collects and sorts the rows of just those.

use std::ops::{AddAssign, Range};

use bytemuck::Zeroable;
use fearless_simd::{f64x2, prelude::*};

use super::{Entry, Grid, PART_ROWS, Partition, Sorter, Span, Staging, Steps, wanted_rows};
use crate::columns::{BLOCK, Block, Ordinal, Rows, sample_rows, score_of};
use crate::simd::math::{at_least, at_most};
use crate::simd::{self, NO_RANGE, memory, positive_positions, vectorized};
use crate::{Result, threads, tuned};

/// Up to this many rows, sorting them all is cheaper than choosing.
const SORT_ALL: usize = tuned(2048, 6);
const GRAIN: usize = tuned(1 << 15, 16);
/// In place of a part, for a cell whose rows are not collected.
const CLOSED: u32 = u32::MAX;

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

/// A [`Span`] laid out so that taking in rows is two vector operations.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Cell {
    /// The least score negated, and the greatest.
    reach: [f64; 2],
    /// The weight and the sum.
    mass: [f64; 2],
}

impl Cell {
    const EMPTY: Self = Self { reach: [f64::NEG_INFINITY; 2], mass: [0.0; 2] };

    #[inline(always)]
    fn include<S: Simd>(&mut self, reach: f64x2<S>, mass: f64x2<S>) {
        f64x2::load_array(reach.simd, self.reach).max(reach).store_array(&mut self.reach);
        (f64x2::load_array(mass.simd, self.mass) + mass).store_array(&mut self.mass);
    }
}

/// What the first pass found.
pub(crate) struct Survey {
    /// The cells in order of score. Empty ones have no weight.
    pub cells: Vec<Span>,
    /// The least and the greatest label.
    pub labels: (f64, f64),
}

impl Survey {
    /// `is_open`, with the cells of the least and the greatest score if their spans do not say it.
    pub fn with_ends(&self, mut is_open: Vec<bool>) -> Vec<bool> {
        let mut occupied =
            self.cells.iter().zip(&mut is_open).filter(|(cell, _)| cell.weight > 0.0);
        for (cell, open) in [occupied.next(), occupied.next_back()].into_iter().flatten() {
            *open |= cell.high.is_infinite();
        }
        is_open
    }
}

/// What the caller needs to know of a cell that stays closed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    /// Its sums, and its least and greatest score.
    Scores,
    /// Only its sums, so its span may reach from −∞ to ∞. Labels and scores must lie in [0, 1].
    Sums,
}

enum Cells {
    Grid(Grid<u64>),
    /// For rows without weights, which are then just counted, in a byte for each cell.
    Counted(Steps),
}

impl Cells {
    fn fit(rows: &Rows, count: usize, detail: Detail) -> Self {
        let may_count = detail == Detail::Sums && !rows.is_weighted();
        let most = if may_count { 1 << 12 } else { 1 << 14 };
        let sampled = sample_rows(rows.len(), (rows.len() / 256).clamp(256, most));
        let sample: Vec<f64> = sampled.map(|row| rows.score.get(row)).collect();
        let mut ordinals: Vec<u64> = sample.iter().map(|&score| u64::of(score)).collect();
        // Uneven cells need to be more.
        if may_count && let Some(steps) = Steps::fit(&sample, 2 * count) {
            // Counts cannot show that a cell has just one score, which spares collecting it.
            ordinals.sort_unstable();
            let ties = ordinals.windows(2).filter(|pair| pair[0] == pair[1]).count();
            if ties <= tuned(ordinals.len() / 16, usize::MAX) {
                return Self::Counted(steps);
            }
        }
        Self::Grid(Grid::fit(&ordinals, count))
    }

    fn of_scores<'c>(&self, scores: &[f64], cells: &'c mut [u32; BLOCK]) -> &'c [u32] {
        match self {
            Self::Grid(grid) => grid.cells_of_scores(scores, cells),
            Self::Counted(steps) => steps.cells_of_scores(scores, cells),
        }
    }

    /// How many of the sorted `points` lie in cell `index`, which has `span`, or before it.
    fn count_up_to(&self, points: &[Point], index: usize, span: &Span) -> usize {
        let last = u64::of(span.high);
        let is_inside = |point: &&Point| match self {
            Self::Grid(_) => last >= { point.ordinal },
            Self::Counted(steps) => steps.cell(score_of(point.ordinal)) as usize <= index,
        };
        points.iter().take_while(is_inside).count()
    }
}

/// Cuts the rows that have weight into spans, in order of score: a span for each distinct score in
/// the cells that `open` picks from about `cell_count`, and one for each other cell (though any
/// cell may be opened). `digest` gets the spans a stretch at a time on any thread, and `sink` gets
/// what it makes of each, in order.
pub(crate) fn walk<T: Send>(
    rows: &Rows,
    cell_count: usize,
    open: impl FnOnce(&Survey) -> Vec<bool>,
    digest: impl Fn(&[Span]) -> T + Sync,
    sink: impl FnMut(T),
) -> Result<()> {
    walk_in(Detail::Scores, rows, cell_count, open, digest, sink)
}

/// [`walk`] in this much detail.
pub(crate) fn walk_in<T: Send>(
    detail: Detail,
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

    let grid = Cells::fit(rows, cell_count, detail);
    let survey = match &grid {
        Cells::Grid(grid) => survey(rows, grid, cell_count)?,
        Cells::Counted(steps) => count(rows, *steps)?,
    };
    let mut is_open = open(&survey);
    is_open.iter_mut().zip(&survey.cells).for_each(|(open, cell)| *open &= cell.low < cell.high);

    let open_cells = is_open.iter().filter(|&&open| open).count();
    let (cell_rows, among) = match grid {
        Cells::Grid(_) => {
            (rows.len(), survey.cells.iter().filter(|cell| cell.weight > 0.0).count())
        }
        Cells::Counted(_) => {
            let open = survey.cells.iter().zip(&is_open).filter(|(_, open)| **open);
            (open.map(|(cell, _)| cell.weight as usize).sum(), open_cells)
        }
    };
    let cell_rows = cell_rows.div_ceil(among.max(1)).max(1);
    let parts = cut_into_parts(&is_open, (PART_ROWS / 4 / cell_rows).max(1));
    let expected = open_cells * cell_rows;
    // A collected row takes 24 bytes, so when most are wanted they are collected in two rounds.
    let rounds = if expected > (rows.len() / 2).max(tuned(1 << 18, 0)) { 2 } else { 1 };
    for parts in parts.chunks(parts.len().div_ceil(rounds)) {
        let mut part_of_cell = vec![CLOSED; is_open.len()];
        for (part, cells) in (0..).zip(parts) {
            cells.clone().filter(|&cell| is_open[cell]).for_each(|cell| part_of_cell[cell] = part);
        }
        let is_wanted: Vec<bool> = part_of_cell.iter().map(|&part| part != CLOSED).collect();
        let searched = if expected == 0 { 0 } else { rows.len() };
        let stage = |range, staging: &mut Staging<Point>| {
            collect(rows, range, &grid, (&is_wanted, &part_of_cell), staging)
        };
        let (points, _) = Partition::build(0..searched, parts.len(), expected / rounds, stage)?;
        let new_buffers = |_| (Sorter::new(), Vec::new());
        let (digests, _) = threads::map_with(
            parts.iter().enumerate(),
            new_buffers,
            |(sorter, spans), (part, cells)| {
                let mut points = sorter.sort(points.runs(part));
                spans.clear();
                for index in cells.clone() {
                    let cell = &survey.cells[index];
                    if is_open[index] {
                        let inside = grid.count_up_to(points, index, cell);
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

/// Each task clears and merges a table of its own, so it needs many rows for each cell.
fn tasks(rows: &Rows, cell_count: usize) -> impl Iterator<Item = Range<usize>> {
    const MAX_TASK_ROWS: usize = 1 << 24;
    let grain = (cell_count * 24).min(rows.len() / 2).max(rows.len() / 32);
    threads::spans(rows.len(), grain.clamp(GRAIN, MAX_TASK_ROWS))
}

fn count(rows: &Rows, steps: Steps) -> Result<Survey> {
    let count_range = |range| {
        // Bytes stay in the nearest cache, and carry into `masses`.
        let (mut counts, mut masses) =
            (memory::zeroed::<u8>(steps.count()), memory::zeroed::<Mass>(steps.count()));
        let (mut cells, mut positions, mut labels) = ([0; BLOCK], [0; BLOCK], NO_RANGE);
        rows.for_each_block(range, |block| {
            let cells = steps.cells_of_scores(block.scores(), &mut cells);
            count_in_bytes(cells, &mut counts, &mut masses);
            let positives = positive_positions(block.labels(), &mut positions);
            let mut cover = |label| labels = (at_most(labels.0, label), at_least(labels.1, label));
            if positives.len() < block.len {
                cover(0.0);
            }
            for &i in positives {
                let label = block.labels()[usize::from(i)];
                masses[cells[usize::from(i)] as usize].sum += label;
                cover(label);
            }
            Ok(())
        })?;
        Ok((counts, masses, labels))
    };
    let (mut cells, mut labels) = (memory::zeroed::<Span>(steps.count()), NO_RANGE);
    threads::for_each_ordered(
        tasks(rows, steps.count()),
        count_range,
        |(counts, masses, more)| {
            labels = (labels.0.min(more.0), labels.1.max(more.1));
            for ((cell, count), mass) in cells.iter_mut().zip(counts).zip(masses) {
                let (weight, sum) =
                    (cell.weight + mass.weight + f64::from(count), cell.sum + mass.sum);
                let high = if weight > 0.0 { f64::INFINITY } else { f64::NEG_INFINITY };
                *cell = Span { low: -high, high, weight, sum };
            }
            Ok(())
        },
    )?;
    Ok(Survey { cells, labels })
}

#[inline(never)]
fn count_in_bytes(cells: &[u32], counts: &mut [u8], masses: &mut [Mass]) {
    let mut add = |&cell: &u32| {
        let count = &mut counts[cell as usize];
        *count = count.wrapping_add(1);
        if *count == 0 {
            masses[cell as usize].weight += 256.0;
        }
    };
    let (steps, rest) = cells.as_chunks::<4>();
    steps.iter().for_each(|step| step.iter().for_each(&mut add));
    rest.iter().for_each(add);
}

fn survey(rows: &Rows, grid: &Grid<u64>, cell_count: usize) -> Result<Survey> {
    let survey_range = |range| {
        let mut table = memory::with_capacity(cell_count);
        table.resize(cell_count, Cell::EMPTY);
        let (mut cells, mut labels) = ([0; BLOCK], NO_RANGE);
        rows.for_each_block(range, |block| {
            labels = simd::cover(labels, block.labels());
            let cells = grid.cells_of_scores(block.scores(), &mut cells);
            if memory::is_far(&table) {
                memory::prefetch_all(&table, cells);
            }
            vectorized!(simd => {
                let (table, signs) = (&mut table[..], f64x2::load_array(simd, [-1.0, 1.0]));
                let rows = cells.iter().zip(block.scores()).zip(block.labels());
                if block.weighted {
                    for (((&cell, &score), &label), &weight) in rows.zip(block.weights()) {
                        if weight > 0.0 {
                            let mass = f64x2::load_array(simd, [1.0, label]) * weight;
                            table[cell as usize].include(signs * score, mass);
                        }
                    }
                } else {
                    for ((&cell, &score), &label) in rows {
                        table[cell as usize]
                            .include(signs * score, f64x2::load_array(simd, [1.0, label]));
                    }
                }
            });
            Ok(())
        })?;
        Ok((table, labels))
    };
    let (mut total, mut labels) = (Vec::new(), NO_RANGE);
    threads::for_each_ordered(
        tasks(rows, cell_count),
        survey_range,
        |(table, (least, greatest))| {
            labels = (labels.0.min(least), labels.1.max(greatest));
            if total.is_empty() {
                total = table;
                return Ok(());
            }
            vectorized!(simd => {
                for (cell, more) in total.iter_mut().zip(&table) {
                    cell.include(
                        f64x2::load_array(simd, more.reach),
                        f64x2::load_array(simd, more.mass),
                    );
                }
            });
            Ok(())
        },
    )?;
    let span = |&Cell { reach: [low, high], mass: [weight, sum] }: &Cell| Span {
        low: -low + 0.0,
        high: high + 0.0,
        weight,
        sum,
    };
    let mut cells = memory::with_capacity(cell_count);
    cells.extend(total.iter().map(span));
    Ok(Survey { cells, labels })
}

/// Consecutive ranges that cover all cells, each with up to `per_part` open ones.
fn cut_into_parts(is_open: &[bool], per_part: usize) -> Vec<Range<usize>> {
    let open_cells = (0..is_open.len()).filter(|&cell| is_open[cell]);
    let ends = open_cells.step_by(per_part).skip(1).chain([is_open.len()]);
    threads::ending_at(ends).collect()
}

fn collect(
    rows: &Rows,
    range: Range<usize>,
    grid: &Cells,
    (is_wanted, part_of_cell): (&[bool], &[u32]),
    staging: &mut Staging<Point>,
) -> Result<()> {
    let (mut cells, mut positions) = ([0; BLOCK], [0; BLOCK]);
    rows.for_each_block(range, |block| {
        let cells = grid.of_scores(block.scores(), &mut cells);
        for &i in wanted_rows(cells, is_wanted, &mut positions) {
            let (point, cell) = (point_of(block, i as usize), cells[i as usize]);
            match staging.entries.last_mut() {
                _ if point.mass.weight == 0.0 => {}
                // Most rows of a log can share one score, in a cell that holds a few others
                // too.
                Some(last) if { last.ordinal } == { point.ordinal } => last.absorb(point.mass),
                _ => staging.push(part_of_cell[cell as usize], point),
            }
        }
        Ok(())
    })
}
