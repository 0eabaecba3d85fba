//! Bins of equal weight inside each of many groups, without bringing the groups' rows together.
//!
//! One pass sums each group's rows in the cells of a shared grid, which shows the few cells that
//! hold one of the group's quantiles. A second pass collects and sorts the rows of just those.

use std::ops::Range;

use bytemuck::Zeroable;

use super::quantile::Ranks;
use super::{BinSums, KeyNumbers, Places, require_bins, sum_tables};
use crate::Result;
use crate::columns::{BLOCK, Block, Ordinal, Rows};
use crate::ranking::{Entry, PART_ROWS, Partition, Sorter, Staging, counts_to_starts, wanted_rows};
use crate::simd::{self, NO_RANGE, memory};
use crate::threads;

#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
struct Collected<T>
where
    T: Copy,
{
    point: Entry<u64, T>,
    /// Which of the open cells it lies in.
    open: u32,
}

/// How the groups will be cut.
#[derive(Clone, Copy)]
pub(crate) struct Cut<T> {
    /// Into this many bins of equal weight.
    pub bins: usize,
    /// Whether a group is of no use if one of its bins lies within these sums. Such a group may be
    /// left coarse, though it then still has such a bin.
    pub spoils_group: fn(&T) -> bool,
}

/// The cells whose rows are collected, and the parts in which they are then sorted.
struct Plan {
    is_open: Vec<bool>,
    /// For each cell, how many open ones come before it; then how many there are.
    opens_before: Vec<u32>,
    /// Ranges of groups.
    parts: Vec<Range<usize>>,
    part_of_open: Vec<u32>,
    /// About how many rows are collected.
    expected: usize,
}

impl Plan {
    fn new(is_open: Vec<bool>, cells_per_group: usize, expected: usize) -> Self {
        let mut opens_before = memory::with_capacity(is_open.len() + 1);
        let mut count = 0;
        opens_before.push(0);
        opens_before.extend(is_open.iter().map(|&open| {
            count += u32::from(open);
            count
        }));
        let per_part = count as usize * PART_ROWS / 4 / expected.max(1);
        let (mut parts, mut part_of_open, mut start) = (Vec::new(), Vec::new(), 0);
        let group_count = is_open.len() / cells_per_group;
        for end in 1..=group_count {
            let opens = opens_before[end * cells_per_group] as usize;
            let is_full = opens - part_of_open.len() > per_part
                || (end - start) * cells_per_group > 4 * PART_ROWS;
            if is_full || end == group_count {
                part_of_open.resize(opens, parts.len() as u32);
                parts.push(std::mem::replace(&mut start, end)..end);
            }
        }
        Self { is_open, opens_before, parts, part_of_open, expected }
    }

    /// Opens the cells in which a group's weight reaches one of its quantiles.
    fn for_quantiles<T: BinSums>(cells: &[T], per_group: usize, cut: Cut<T>, rows: usize) -> Self {
        let (mut is_open, mut open_weight, mut weight) = (vec![false; cells.len()], 0.0, 0.0);
        for (cells, is_open) in cells.chunks(per_group).zip(is_open.chunks_mut(per_group)) {
            let total = cells.iter().map(T::weight).sum();
            let (ranks, mut cumulative, mut done) = (Ranks::new(cut.bins, total), 0.0, 0);
            // The cells from one open cell to the next, both included, hold all of a bin.
            let (mut around_bin, mut opened) = (T::zeroed(), 0.0);
            for (i, &cell) in cells.iter().enumerate() {
                cumulative += cell.weight();
                around_bin += cell;
                if std::mem::replace(&mut done, ranks.reached(cumulative)) == done {
                    continue;
                }
                if (cut.spoils_group)(&std::mem::replace(&mut around_bin, cell)) {
                    is_open.fill(false);
                    opened = 0.0;
                    break;
                }
                is_open[i] = true;
                opened += cell.weight();
            }
            (open_weight, weight) = (open_weight + opened, weight + total);
        }
        Self::new(is_open, per_group, (open_weight / weight * rows as f64) as usize)
    }

    /// Stages the rows that lie in open cells. Many can share a score, so a row joins the entry
    /// that `recent`, a power of two in length, has for its hash (after more bits of that hash), if
    /// that entry is its own.
    fn collect<T: BinSums>(
        &self,
        block: &Block,
        places: &[u32],
        recent: &mut [(u32, u32)],
        into: &mut Staging<Collected<T>>,
    ) {
        let (mut positions, mut opens) = ([0; BLOCK], [0; BLOCK]);
        let positions = wanted_rows(places, &self.is_open, &mut positions);
        let (row, mut all) = (T::of_rows(block), None);
        // A constant score is summed in registers, where its rows need not wait for a store.
        let is_constant = positions.len() == block.len
            && matches!(simd::cover(NO_RANGE, block.scores()), (low, high) if low == high)
            && places.iter().all(|&place| place == places[0]);
        if is_constant {
            let mut sums = T::zeroed();
            (0..block.len).for_each(|i| sums += row(i));
            all = Some(sums);
        }
        let positions = if is_constant { &positions[..1] } else { positions };
        // In a loop of their own, the cache misses overlap.
        for (k, &i) in positions.iter().enumerate() {
            opens[k] = self.opens_before[places[i as usize] as usize];
        }
        for (k, &i) in positions.iter().enumerate() {
            let (i, open) = (i as usize, opens[k]);
            let mass = all.unwrap_or_else(|| row(i));
            let point = Entry { ordinal: u64::of(block.scores()[i]), mass };
            let hash = (point.ordinal.rotate_left(32) ^ u64::from(open))
                .wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let recent = &mut recent[(hash >> 48) as usize & (recent.len() - 1)];
            let mark = (hash >> 16) as u32;
            match if recent.0 == mark { into.entries.get_mut(recent.1 as usize) } else { None } {
                _ if mass.weight() == 0.0 => {}
                Some(same) if (same.point.ordinal, same.open) == (point.ordinal, open) => {
                    same.point.absorb(point.mass);
                }
                _ => {
                    *recent = (mark, into.entries.len() as u32);
                    into.push(self.part_of_open[open as usize], Collected { point, open });
                }
            }
        }
    }
}

/// Calls `add` for each group that has weight, on one of the returned totals, with the group's
/// number and its rows' sums in order of score. Those are fine enough to make `cut` exactly.
/// Without `groups` all rows are group 0.
pub(crate) fn for_each_group<T: BinSums + Sync, R: Default + Send>(
    rows: &Rows,
    groups: Option<&KeyNumbers>,
    cut: Cut<T>,
    add: impl Fn(&mut R, usize, &[T]) + Sync,
) -> Result<Vec<R>> {
    require_bins(cut.bins)?;
    let places = Places::new(rows, groups, cut.bins);
    let width = places.cells_per_group;
    let (closed, plan) = if width > 1 {
        let cells = sum_tables(rows, places.count, |range, table: &mut [T]| {
            places.for_each_block(rows, range, |block, places| T::add_rows(block, places, table))
        })?;
        let plan = Plan::for_quantiles(&cells, width, cut, rows.len());
        (cells, plan)
    } else {
        (Vec::new(), Plan::new(vec![true; places.count], 1, rows.len()))
    };
    // Where there was a first pass, it has checked the labels.
    let rows = &if width > 1 && !T::NEEDS_LABELS { rows.without_labels() } else { *rows };
    let stage = |range, staging: &mut Staging<Collected<T>>| {
        let mut recent = vec![(0, 0); (plan.expected / 8).next_power_of_two().min(1 << 12)];
        places.for_each_block(rows, range, |block, places| {
            plan.collect(block, places, &mut recent, staging)
        })
    };
    let (collected, _) = Partition::build(0..rows.len(), plan.parts.len(), plan.expected, stage)?;

    let new_buffers = |_| (Sorter::new(), Vec::new(), Vec::new(), Vec::new());
    let (totals, _) = threads::map_with(
        plan.parts.iter().cloned().enumerate(),
        new_buffers,
        |(sorter, points, bounds, cells), (part, groups)| {
            let opens =
                plan.opens_before[groups.start * width]..plan.opens_before[groups.end * width];
            arrange(collected.runs(part), opens, points, bounds);
            let mut opened = bounds.windows(2).map(|bounds| &points[bounds[0]..bounds[1]]);
            let mut total = R::default();
            for group in groups {
                cells.clear();
                for (place, &is_open) in
                    (group * width..).zip(&plan.is_open[group * width..][..width])
                {
                    if !is_open {
                        cells.extend(Some(closed[place]).filter(|cell| cell.weight() > 0.0));
                    } else if let Some(open @ [_, ..]) = opened.next() {
                        cells
                            .extend(sorter.sort([open].into_iter()).iter().map(|point| point.mass));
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

/// A counting sort of `runs` into `points`, by open cell. `bounds` gets where each of `opens`
/// starts, and then where the last one ends.
fn arrange<'r, T: BinSums + 'r>(
    runs: impl Iterator<Item = &'r [Collected<T>]> + Clone,
    opens: Range<u32>,
    points: &mut Vec<Entry<u64, T>>,
    bounds: &mut Vec<usize>,
) {
    let index = |row: &Collected<T>| (row.open - opens.start) as usize;
    bounds.clear();
    bounds.resize(opens.len() + 1, 0);
    let cursors = &mut bounds[1..];
    runs.clone().flatten().for_each(|row| cursors[index(row)] += 1);
    points.resize(counts_to_starts(cursors, 0), Entry::zeroed());
    runs.flatten().for_each(|row| {
        points[cursors[index(row)]] = row.point;
        cursors[index(row)] += 1;
    });
}
