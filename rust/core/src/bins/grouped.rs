//! Bins of equal weight inside each of many groups, without bringing the groups' rows together.
//!
//! One pass weighs each group's rows in the cells of a shared grid, which shows the few cells that
//! hold one of the group's quantiles. A second pass collects the rows of those, to be sorted, and
//! only adds up the stretches between them.

use std::ops::Range;

use bytemuck::Zeroable;

use super::KeyNumbers;
use super::quantile::Ranks;
use crate::columns::{BLOCK, Block, Ordinal, Rows, sample_rows};
use crate::ranking::{Entry, Grid, PART_ROWS, Partition, Sorter, Staging};
use crate::simd::{self, memory, vectorized};
use crate::tally::{Summary, Sums};
use crate::{Result, threads, tuned};

/// Up to this many rows, sorting them all is cheaper than choosing.
const SORT_ALL: usize = tuned(1024, 6);
const GRAIN: usize = tuned(1 << 14, 16);
/// Marks a stretch whose rows are collected.
const OPEN: u32 = 1 << 31;

type Point = Entry<u64, Sums>;

#[derive(Clone, Copy, Zeroable)]
#[repr(C, packed(4))]
struct Collected {
    point: Point,
    stretch: u32,
}

/// A table with a line of cells for each group.
struct Layout<'a> {
    groups: Option<&'a KeyNumbers<'a>>,
    grid: Option<Grid<u64>>,
    group_count: usize,
    cell_count: usize,
}

impl<'a> Layout<'a> {
    fn new(rows: &Rows, groups: Option<&'a KeyNumbers<'a>>, bins: usize) -> Self {
        let group_count = groups.map_or(1, |groups| groups.count);
        let group_rows = rows.len() / group_count;
        // More cells leave fewer rows to sort, but make a table that is slower to reach.
        let cell_count =
            (((group_rows * bins) as f64).sqrt() as usize).min(group_rows / tuned(8, 2));
        let cell_count = cell_count.min((1 << 28) / group_count);
        if rows.len() <= SORT_ALL || cell_count <= bins {
            return Self { groups, grid: None, group_count, cell_count: 1 };
        }
        let sampled = sample_rows(rows.len(), (rows.len() / 256).clamp(256, 1 << 12));
        let sample: Vec<u64> = sampled.map(|row| u64::of(rows.score.get(row))).collect();
        Self { groups, grid: Some(Grid::fit(&sample, cell_count)), group_count, cell_count }
    }

    fn len(&self) -> usize {
        self.group_count * self.cell_count
    }

    /// Calls `visit` on each block of `range`, with its rows' places in the table.
    fn for_each_block(
        &self,
        rows: &Rows,
        range: Range<usize>,
        mut visit: impl FnMut(&Block, &mut [u32]),
    ) -> Result<()> {
        let (mut places, mut groups) = ([0; BLOCK], [0; BLOCK]);
        rows.for_each_block(range, |block| {
            match &self.grid {
                Some(grid) => _ = grid.cells_of_scores(block.scores(), &mut places),
                None => places.fill(0),
            }
            if let Some(numbers) = self.groups {
                numbers.read(block.start, &mut groups[..block.len])?;
                vectorized!({
                    let width = self.cell_count as u32;
                    places.iter_mut().zip(&groups).for_each(|(place, &group)| {
                        *place = place.wrapping_add(group.wrapping_mul(width));
                    });
                });
            }
            visit(block, &mut places[..block.len]);
            Ok(())
        })
    }

    /// The weight in each cell.
    fn weigh(&self, rows: &Rows) -> Result<Vec<f64>> {
        let weigh_range = |range| {
            let mut table = memory::zeroed::<f64>(self.len());
            self.for_each_block(rows, range, |block, places| {
                for (&place, &weight) in places.iter().zip(block.weights()) {
                    table[place as usize] += weight;
                }
            })?;
            Ok(table)
        };
        let mut total = Vec::new();
        threads::for_each_ordered(tasks(rows, self.len()), weigh_range, |table| {
            if total.is_empty() {
                total = table;
            } else {
                simd::update(&mut total, &table, |weight, more| weight + more);
            }
            Ok(())
        })?;
        Ok(total)
    }
}

/// Each task clears and merges a table of its own, so it needs many rows for each of its places.
pub(crate) fn tasks(
    rows: &Rows,
    places: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Send + use<> {
    let grain = (places * 32).min(rows.len() / 2).max(rows.len() / 32);
    threads::spans(rows.len(), grain.clamp(GRAIN, 1 << 25))
}

/// Each group's cells, joined into stretches that no quantile falls inside, or that are open.
struct Stretches {
    /// For each cell its stretch, and [`OPEN`].
    of_cell: Vec<u32>,
    /// Each group's first stretch, and then their count.
    firsts: Vec<u32>,
    open_count: usize,
}

impl Stretches {
    fn all_open(group_count: usize) -> Self {
        let firsts: Vec<u32> = (0..=group_count as u32).collect();
        let of_cell = firsts[..group_count].iter().map(|stretch| stretch | OPEN).collect();
        Self { of_cell, firsts, open_count: group_count }
    }

    fn new(weights: &[f64], cell_count: usize, bins: usize) -> Self {
        let mut of_cell = memory::with_capacity(weights.len());
        let (mut firsts, mut stretch, mut open_count) = (vec![0], 0, 0);
        for cells in weights.chunks(cell_count) {
            let (ranks, mut cumulative, mut done) = (Ranks::new(bins, simd::sum(cells)), 0.0, 0);
            of_cell.extend(cells.iter().map(|weight| {
                cumulative += weight;
                let reached = ranks.reached(cumulative);
                if std::mem::replace(&mut done, reached) == reached {
                    return stretch;
                }
                (stretch, open_count) = (stretch + 2, open_count + 1);
                (stretch - 1) | OPEN
            }));
            stretch += 1;
            firsts.push(stretch);
        }
        Self { of_cell, firsts, open_count }
    }

    fn count(&self) -> usize {
        self.firsts[self.firsts.len() - 1] as usize
    }

    /// Ranges of groups with about `per_part` stretches each, and the range of each stretch.
    fn parts(&self, per_part: usize) -> (Vec<Range<usize>>, Vec<u32>) {
        let (mut parts, mut part_of, mut start) = (Vec::new(), Vec::with_capacity(self.count()), 0);
        for (group, &end) in self.firsts.iter().enumerate().skip(1) {
            if (end - self.firsts[start]) as usize >= per_part || group + 1 == self.firsts.len() {
                part_of.resize(end as usize, parts.len() as u32);
                parts.push(std::mem::replace(&mut start, group)..group);
            }
        }
        (parts, part_of)
    }
}

/// Calls `add` for each group that has weight, on one of the returned totals, with the group's
/// number and its rows' sums in order of score. Those are fine enough to be cut into `bins` bins of
/// equal weight exactly. Without `groups` all rows are group 0.
pub(crate) fn for_each_group<T: Default + Send>(
    rows: &Rows,
    groups: Option<&KeyNumbers>,
    bins: usize,
    add: impl Fn(&mut T, usize, &[Sums]) + Sync,
) -> Result<Vec<T>> {
    super::require_bins(bins)?;
    let layout = Layout::new(rows, groups, bins);
    let (stretches, expected) = if layout.grid.is_some() {
        let weights = layout.weigh(rows)?;
        let stretches = Stretches::new(&weights, layout.cell_count, bins);
        let occupied = weights.iter().filter(|&&weight| weight > 0.0).count();
        let expected = stretches.open_count * rows.len() / occupied.max(1);
        (stretches, expected)
    } else {
        (Stretches::all_open(layout.group_count), rows.len())
    };
    let (parts, part_of) = stretches.parts(stretches.count() * PART_ROWS / expected.max(1));

    let closed_count = if layout.grid.is_some() { stretches.count() } else { 0 };
    let stage = |range, staging: &mut Staging<Collected>| {
        let mut closed = vec![Sums::default(); closed_count];
        layout.for_each_block(rows, range, |block, places| {
            let row = Sums::of_row(block);
            for (i, &place) in places.iter().enumerate() {
                let stretch = stretches.of_cell[place as usize];
                if stretch & OPEN == 0 {
                    closed[stretch as usize] += row(i);
                } else if block.weights()[i] > 0.0 {
                    let point = Entry { ordinal: u64::of(block.scores()[i]), mass: row(i) };
                    let stretch = stretch ^ OPEN;
                    match staging.entries.last_mut() {
                        // Most rows of a log can share one score.
                        Some(last)
                            if { last.point.ordinal } == { point.ordinal } && { last.stretch }
                                == stretch =>
                        {
                            last.point.absorb(point.mass)
                        }
                        _ => staging.push(part_of[stretch as usize], Collected { point, stretch }),
                    }
                }
            }
        })?;
        Ok(closed)
    };
    let (collected, tables) = Partition::build(0..rows.len(), parts.len(), expected, stage)?;

    let new_buffers = |_| (Sorter::new(), Vec::new(), Vec::new(), Vec::new());
    let (totals, _) = threads::map_with(
        parts.into_iter().enumerate(),
        new_buffers,
        |(sorter, points, ends, cells), (part, groups)| {
            let (first, end) = (stretches.firsts[groups.start], stretches.firsts[groups.end]);
            arrange(collected.runs(part), first..end, points, ends);
            let (mut total, mut start) = (T::default(), 0);
            for group in groups {
                cells.clear();
                for stretch in stretches.firsts[group]..stretches.firsts[group + 1] {
                    let end = ends[(stretch - first) as usize];
                    let open = &points[std::mem::replace(&mut start, end)..end];
                    if !open.is_empty() {
                        cells
                            .extend(sorter.sort([open].into_iter()).iter().map(|point| point.mass));
                    } else if closed_count > 0 {
                        let mut sums = Sums::default();
                        tables.iter().for_each(|table| sums += table[stretch as usize]);
                        cells.extend((sums.weight > 0.0).then_some(sums));
                    }
                }
                if !cells.is_empty() {
                    add(&mut total, group, cells);
                }
            }
            Ok(total)
        },
    )?;
    Ok(totals)
}

/// A counting sort of `runs` into `points`, by stretch; `ends` gets where each of `stretches` ends.
fn arrange<'r>(
    runs: impl Iterator<Item = &'r [Collected]> + Clone,
    stretches: Range<u32>,
    points: &mut Vec<Point>,
    ends: &mut Vec<usize>,
) {
    let index = |row: &Collected| (row.stretch - stretches.start) as usize;
    ends.clear();
    ends.resize(stretches.len(), 0);
    runs.clone().flatten().for_each(|row| ends[index(row)] += 1);
    let mut start = 0;
    for end in &mut *ends {
        start += std::mem::replace(end, start);
    }
    points.resize(start, Point::zeroed());
    runs.flatten().for_each(|row| {
        points[ends[index(row)]] = row.point;
        ends[index(row)] += 1;
    });
}
