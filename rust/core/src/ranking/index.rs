//! Ranks among sorted ordinals, without a binary search.
//!
//! A grid with a few ordinals in each cell says where to look, and one vector comparison with those
//! that start there finishes the job.

use fearless_simd::Simd;

use super::Grid;
use crate::columns::{BLOCK, Ordinal};
use crate::simd::{memory, vectorized};

/// Up to this many ordinals an index stays in the second-level cache.
const CACHED: usize = 1 << 15;

/// Where a query lies among distinct ordinals.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rank(u32);

impl Rank {
    #[inline(always)]
    fn new(below: usize, is_tied: bool) -> Self {
        Self(2 * below as u32 + u32::from(is_tied))
    }

    #[inline(always)]
    pub fn below(self) -> usize {
        self.0 as usize / 2
    }

    /// For the greatest possible ordinal this may be one more than there are.
    #[inline(always)]
    pub fn not_above(self) -> usize {
        (self.0 as usize).div_ceil(2)
    }
}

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

    #[inline(never)]
    fn search(&self, query: O) -> Rank {
        let cell = self.grid.cell(query);
        let start = self.starts[cell] as usize;
        let members = &self.padded[start..self.starts[cell + 1] as usize];
        let below = start + members.partition_point(|&member| member < query);
        Rank::new(below, self.padded[below] == query)
    }

    /// The ranks of up to a block of queries. The caller will look them up in `table`, which is fetched
    /// meanwhile.
    pub fn ranks<'r>(
        &self,
        queries: &[O],
        table: &[f64],
        ranks: &'r mut [Rank; BLOCK],
    ) -> &'r [Rank] {
        const AHEAD: usize = 16;
        // Each table is read in a short loop of its own, so that many cache misses overlap.
        let mut places = [0; BLOCK + AHEAD];
        let cells = places.first_chunk_mut().expect("it is longer than a block");
        self.grid.cells(queries, cells);
        let starts = &self.starts[..];
        cells[..queries.len()].iter_mut().for_each(|cell| *cell = starts[*cell as usize]);
        vectorized!(simd => {
            let (padded, table) = (&self.padded[..], table);
            let rows = ranks.iter_mut().zip(queries).zip(&places);
            if padded.len() > CACHED {
                for (((rank, &query), &start), &later) in rows.zip(&places[AHEAD..]) {
                    memory::prefetch(padded, later as usize);
                    memory::prefetch(padded, later as usize + Self::REACH - 1);
                    memory::prefetch(table, later as usize + 1);
                    *rank = self.rank_from(simd, padded, start, query);
                }
            } else {
                for ((rank, &query), &start) in rows {
                    *rank = self.rank_from(simd, padded, start, query);
                }
            }
        });
        &ranks[..queries.len()]
    }

    #[inline(always)]
    fn rank_from<S: Simd>(&self, simd: S, padded: &[O], start: u32, query: O) -> Rank {
        let window = &padded[start as usize..start as usize + Self::REACH];
        let below = query.count_below(simd, window);
        match window.get(below) {
            Some(&next) => Rank::new(start as usize + below, next == query),
            None => self.search(query),
        }
    }
}
