//! Ranks among sorted ordinals, without a binary search.
//!
//! A grid with a few ordinals in each cell says where to look, and one vector comparison with those
//! that start there finishes the job.

use super::Grid;
use crate::columns::{BLOCK, Ordinal};
use crate::simd::{memory, vectorized};

/// Up to this many ordinals an index stays in the second-level cache.
const CACHED: usize = 1 << 15;

#[derive(Clone, Debug)]
pub(crate) struct OrdinalIndex<O> {
    /// The sorted ordinals, then a window of the greatest possible one.
    padded: Vec<O>,
    grid: Grid<O>,
    /// For each cell, how many ordinals lie in the cells before it; then how many there are.
    starts: Vec<u32>,
}

impl<O: Ordinal> OrdinalIndex<O> {
    /// How many ordinals are compared at once.
    const REACH: usize = O::WINDOW / 2;

    /// An index of fewer than 2³¹ sorted ordinals.
    pub fn new(mut sorted: Vec<O>) -> Self {
        let len = sorted.len();
        // A quarter full on average, a cell almost never outgrows the reach.
        let cell_count = len / (Self::REACH / 4) + 1;
        let grid = Grid::fit_sorted(&sorted, cell_count);
        let starts = grid.starts(&sorted, cell_count);
        sorted.resize(len + O::WINDOW, O::MAX);
        Self { padded: sorted, grid, starts }
    }

    /// The sorted ordinals.
    pub fn ordinals(&self) -> &[O] {
        &self.padded[..self.padded.len() - O::WINDOW]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.padded[..]) + size_of_val(&self.starts[..])
    }

    /// How many ordinals are below `query`.
    #[inline(never)]
    fn search(&self, query: O) -> usize {
        let cell = self.grid.cell(query);
        let start = self.starts[cell] as usize;
        let members = &self.padded[start..self.starts[cell + 1] as usize];
        start + members.partition_point(|&member| member < query)
    }

    /// The position after the last ordinal that equals the one at `position`, which may be the end.
    #[cold]
    pub fn end_of_tie(&self, position: usize) -> usize {
        let (len, ordinal) = (self.padded.len() - O::WINDOW, self.padded[position]);
        if position == len || self.padded[position + 1] != ordinal {
            return len.min(position + 1);
        }
        let end = self.starts[self.grid.cell(ordinal) + 1] as usize;
        position + self.padded[position..end].partition_point(|&member| member == ordinal)
    }

    /// Sets each of `output`, up to a block, to `value(below, is_tied)`: how many ordinals are
    /// below its query, and whether the next equals it. The greatest possible ordinal always counts
    /// as tied. `value` is to look in `table`, which is fetched meanwhile.
    #[inline(always)]
    pub fn map<T>(
        &self,
        queries: &[O],
        table: &[f64],
        output: &mut [T],
        value: impl Fn(usize, bool) -> T + Copy,
    ) {
        const AHEAD: usize = 16;
        let (mut starts, cell_starts) = ([0; BLOCK + AHEAD], &self.starts[..]);
        let places = starts.first_chunk_mut().expect("it is longer than a block");
        self.grid.map_cells(queries, places, move |cell| cell_starts[cell as usize]);
        vectorized!(simd => {
            let (padded, table, value) = (&self.padded[..], table, value);
            let is_large = padded.len() > CACHED;
            for (((output, &query), &start), &later) in
                output.iter_mut().zip(queries).zip(&starts).zip(&starts[AHEAD..])
            {
                if is_large {
                    memory::prefetch(padded, later as usize);
                    memory::prefetch(padded, later as usize + Self::REACH - 1);
                    if !table.is_empty() {
                        memory::prefetch(table, later as usize + 1);
                    }
                }
                let window = &padded[start as usize..start as usize + Self::REACH];
                let below = query.count_below(simd, window);
                *output = match window.get(below) {
                    Some(&next) => value(start as usize + below, next == query),
                    None => {
                        let below = self.search(query);
                        value(below, padded[below] == query)
                    }
                };
            }
        });
    }
}
