//! Ranks among sorted ordinals, without a binary search.
//!
//! A grid with a few ordinals in each cell says where to look, and one vector comparison with the
//! cache line that starts there finishes the job.

use fearless_simd::Simd;

use super::Grid;
use crate::columns::{BLOCK, Ordinal, sample_rows};
use crate::simd::{memory, vectorized};

#[derive(Clone, Debug)]
pub(crate) struct OrdinalIndex<O> {
    /// The sorted ordinals, then a window of the greatest possible one.
    padded: Vec<O>,
    grid: Grid<O>,
    /// For each cell, how many ordinals lie in the cells before it; then how many there are.
    starts: Vec<u32>,
}

impl<O: Ordinal> OrdinalIndex<O> {
    /// An index of fewer than 2³² sorted ordinals.
    pub fn new(mut sorted: Vec<O>) -> Self {
        // A quarter full on average, a cell almost never outgrows its window.
        let cell_count = sorted.len() / (O::WINDOW / 4) + 1;
        let len = sorted.len();
        let rows = sample_rows(len, (len / 16).max(1024)).chain([0, len.saturating_sub(1)]);
        let sample: Vec<O> = rows.filter_map(|row| sorted.get(row).copied()).collect();
        let grid = Grid::fit(&sample, cell_count);

        let mut starts = memory::zeroed::<u32>(cell_count + 1);
        let mut cells = [0; BLOCK];
        for (block, first) in sorted.chunks(BLOCK).zip((1..).step_by(BLOCK)) {
            (first..)
                .zip(grid.cells(block, &mut cells))
                .for_each(|(end, &cell)| starts[cell as usize + 1] = end);
        }
        let mut start = 0;
        for slot in &mut starts {
            start = start.max(*slot);
            *slot = start;
        }
        sorted.resize(len + O::WINDOW, O::MAX);
        Self { padded: sorted, grid, starts }
    }

    #[inline(always)]
    fn rank_from<S: Simd>(&self, simd: S, start: u32, query: O) -> (usize, usize) {
        let start = start as usize;
        let (below, not_above) = query.compare(simd, &self.padded[start..start + O::WINDOW]);
        let (below, not_above) = (below.count_ones() as usize, not_above.count_ones() as usize);
        if not_above == O::WINDOW { self.search(query) } else { (start + below, start + not_above) }
    }

    /// How many ordinals are below `query`, and how many are not above it.
    #[inline(never)]
    pub fn search(&self, query: O) -> (usize, usize) {
        let cell = self.grid.cell(query) as usize;
        let start = self.starts[cell] as usize;
        let members = &self.padded[start..self.starts[cell + 1] as usize];
        let below = members.partition_point(|&member| member < query);
        (start + below, start + below + members[below..].partition_point(|&member| member <= query))
    }

    /// Sets each of `output` to `value(it, below, not_above)`, with the two counts of [`Self::search`]
    /// for its query. Takes up to a block.
    #[inline(always)]
    pub fn map_ranks(
        &self,
        queries: &[O],
        output: &mut [f64],
        value: impl Fn(f64, usize, usize) -> f64,
    ) {
        let mut starts = [0; BLOCK];
        self.grid.cells(queries, &mut starts);
        // A loop of its own lets these reads overlap their cache misses.
        for start in &mut starts[..queries.len()] {
            *start = self.starts[*start as usize];
        }
        vectorized!(simd => {
            for ((output, &query), &start) in output.iter_mut().zip(queries).zip(&starts) {
                let (below, not_above) = self.rank_from(simd, start, query);
                *output = value(*output, below, not_above);
            }
        });
    }
}
