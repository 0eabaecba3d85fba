//! A row's place in a table that has a line of score cells for each group.

use std::ops::Range;

use super::KeyNumbers;
use crate::columns::{BLOCK, Block, Ordinal, Rows, sample_rows};
use crate::ranking::{Grid, Steps};
use crate::simd::{memory, vectorized};
use crate::{Result, tuned};

/// Up to this many rows, sorting them all is cheaper than choosing.
const SORT_ALL: usize = tuned(1024, 6);
const NARROW_STEPS: usize = 1 << 12;
const MOST_PLACES: usize = 1 << 26;

enum Cells {
    One,
    Steps(Steps),
    /// Narrow steps, and the cell that each belongs to.
    Joined(Steps, Box<[u8; NARROW_STEPS]>),
    Grid(Grid<u64>),
}

pub(super) struct Places<'a> {
    groups: Option<&'a KeyNumbers<'a>>,
    cells: Cells,
    pub cells_per_group: usize,
    pub count: usize,
}

impl<'a> Places<'a> {
    /// Places fine enough that few rows share a cell with one of their group's `bins` quantiles.
    pub fn new(rows: &Rows, groups: Option<&'a KeyNumbers<'a>>, bins: usize) -> Self {
        let group_count = groups.map_or(1, |groups| groups.count);
        let new = |cells, cells_per_group| Self {
            groups,
            cells,
            cells_per_group,
            count: group_count * cells_per_group,
        };
        // More cells leave fewer rows to sort, but make a table that is slower to reach.
        let group_rows = rows.len() / group_count;
        let balanced = (group_rows * bins).isqrt();
        let count = if groups.is_some() { balanced * 2 / 3 } else { balanced };
        let count = count.min(group_rows / 2).min(MOST_PLACES / group_count);
        if rows.len() <= SORT_ALL || count <= bins {
            return new(Cells::One, 1);
        }
        let sampled = sample_rows(rows.len(), (rows.len() / 256).clamp(256, 1 << 12));
        let sample: Vec<f64> = sampled.map(|row| rows.score.get(row)).collect();
        if groups.is_none()
            && let Some(steps) = Steps::fit(&sample, count)
        {
            return new(Cells::Steps(steps), steps.count());
        }
        // Groups have so few cells each that those must be even.
        if count <= (sample.len() / 4).min(1 << u8::BITS)
            && let Some(steps) = Steps::fit(&sample, (32 * count).min(NARROW_STEPS))
        {
            let (mut rows, mut before) = (vec![0; steps.count()], 0);
            sample.iter().for_each(|&score| rows[steps.cell(score) as usize] += 1);
            let mut cells = Box::new([0; NARROW_STEPS]);
            for (cell, rows) in cells.iter_mut().zip(rows) {
                *cell = (before * count / sample.len()) as u8;
                before += rows;
            }
            return new(Cells::Joined(steps, cells), count);
        }
        let ordinals: Vec<u64> = sample.into_iter().map(u64::of).collect();
        new(Cells::Grid(Grid::fit(&ordinals, count)), count)
    }

    /// Calls `visit` on each block of `range`, with its rows' places.
    pub fn for_each_block(
        &self,
        rows: &Rows,
        range: Range<usize>,
        mut visit: impl FnMut(&Block, &[u32]),
    ) -> Result<()> {
        let (mut places, mut groups) = ([0; BLOCK], [0; BLOCK]);
        rows.for_each_block(range, |block| {
            match self.cells {
                Cells::One => places.fill(0),
                Cells::Steps(steps) => _ = steps.cells_of_scores(block.scores(), &mut places),
                Cells::Joined(steps, ref cells) => {
                    steps.cells_of_scores(block.scores(), &mut places);
                    let later = block.start + 3 * BLOCK..block.start + 4 * BLOCK;
                    let later = self.groups.map_or(&[][..], |groups| groups.wide_keys(later));
                    look_up(cells, &mut places, later);
                }
                Cells::Grid(ref grid) => _ = grid.cells_of_scores(block.scores(), &mut places),
            }
            let places = &mut places[..block.len];
            if let Some(numbers) = self.groups {
                numbers.read(block.start, &mut groups[..block.len])?;
                vectorized!({
                    let width = self.cells_per_group as u32;
                    places
                        .iter_mut()
                        .zip(&groups)
                        .for_each(|(place, &group)| *place += group * width);
                });
            }
            visit(block, places);
            Ok(())
        })
    }
}

/// Meanwhile prefetches `keys`. Not inlined, so that the compiler sees that nothing overlaps.
#[inline(never)]
fn look_up(table: &[u8; NARROW_STEPS], indices: &mut [u32; BLOCK], keys: &[u64]) {
    for (line, indices) in indices.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        if !keys.is_empty() {
            memory::prefetch(keys, 8 * line);
        }
        for index in indices {
            *index = table[*index as usize % NARROW_STEPS].into();
        }
    }
}
