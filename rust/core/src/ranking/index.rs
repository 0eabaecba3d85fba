//! Ranks among sorted ordinals, without a binary search.
//!
//! A grid with a few ordinals in each cell says where to look, and one vector comparison with those
//! that start there finishes the job.

use super::Grid;
use crate::columns::{BLOCK, Ordinal, sample_rows};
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
        // A quarter full on average, a cell almost never outgrows the reach. A small index can afford
        // more cells, which a curve's knots need, since they come in close pairs.
        let cell_count = len / (Self::REACH / 4) + (4 * len).min(4096) + 1;
        let rows = sample_rows(len, (len / 16).max(1024)).chain([0, len.saturating_sub(1)]);
        let sample: Vec<O> = rows.filter_map(|row| sorted.get(row).copied()).collect();
        let grid = Grid::fit(&sample, cell_count);

        let mut starts = memory::zeroed::<u32>(cell_count + 1);
        let (ends, mut positions) = (&mut starts[1..], [0; BLOCK]);
        for (block, first) in sorted.chunks(BLOCK).zip((1..).step_by(BLOCK)) {
            for (cell, end) in grid.cells_of(block, |ordinal| ordinal, &mut positions).zip(first..)
            {
                ends[cell] = end;
            }
        }
        let mut start = 0;
        for slot in &mut starts {
            start = start.max(*slot);
            *slot = start;
        }
        sorted.resize(len + O::WINDOW, O::MAX);
        Self { padded: sorted, grid, starts }
    }

    #[inline(never)]
    pub fn search(&self, query: O) -> Rank {
        let cell = self.grid.cell(query);
        let start = self.starts[cell] as usize;
        let members = &self.padded[start..self.starts[cell + 1] as usize];
        let below = start + members.partition_point(|&member| member < query);
        Rank::new(below, self.padded[below] == query)
    }

    /// The ranks of up to a block of queries.
    pub fn ranks<'r>(&self, queries: &[O], ranks: &'r mut [Rank; BLOCK]) -> &'r [Rank] {
        let (ranks, starts, mut positions) =
            (&mut ranks[..queries.len()], &self.starts[..], [0; BLOCK]);
        // Each table is read in a short loop of its own, so that many cache misses overlap. Until the
        // last, a rank's place holds where to look.
        for (rank, cell) in
            ranks.iter_mut().zip(self.grid.cells_of(queries, |query| query, &mut positions))
        {
            rank.0 = starts[cell];
        }
        vectorized!(simd => {
            const AHEAD: usize = 16;
            let (padded, ranks) = (&self.padded[..], &mut *ranks);
            let is_large = padded.len() > CACHED;
            for (i, &query) in queries.iter().enumerate().take(ranks.len()) {
                if is_large && let Some(later) = ranks.get(i + AHEAD) {
                    memory::prefetch(padded, later.0 as usize);
                    memory::prefetch(padded, later.0 as usize + Self::REACH - 1);
                }
                let start = ranks[i].0 as usize;
                let window = &padded[start..start + Self::REACH];
                let below = query.count_below(simd, window);
                ranks[i] = match window.get(below) {
                    Some(&next) => Rank::new(start + below, next == query),
                    None => self.search(query),
                };
            }
        });
        ranks
    }
}
