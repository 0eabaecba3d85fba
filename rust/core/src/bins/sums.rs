//! Adding rows into large tables, on all threads.

use std::ops::{AddAssign, Range};

use bytemuck::Zeroable;

use super::GRAIN;
use crate::columns::{BLOCK, Block, Rows};
use crate::simd::{memory, vectorized};
use crate::tally::Summary;
use crate::{Result, threads, tuned};

/// Sums that a bin can keep.
pub(crate) trait BinSums: Zeroable + Copy + AddAssign + Send {
    /// Whether the sums depend on the labels.
    const NEEDS_LABELS: bool = true;

    /// Gives the sums of any row of `block`.
    fn of_rows(block: &Block) -> impl Fn(usize) -> Self + Copy;

    fn weight(&self) -> f64;

    /// Adds each row of `block` into `table`, at its place.
    fn add_rows(block: &Block, places: &[u32], table: &mut [Self]) {
        let places = &places[..places.len().min(BLOCK)];
        vectorized!({
            let (row, table, places) = (Self::of_rows(block), &mut *table, places);
            let mut done = 0;
            if size_of_val(table) > tuned(1 << 19, 256) {
                // A whole block of prefetches at once is mostly dropped.
                const AHEAD: usize = tuned(32, 3);
                memory::prefetch_all(table, &places[..places.len().min(AHEAD)]);
                done = places.len().saturating_sub(AHEAD);
                for i in 0..done {
                    // Sums may reach into the cache line in which the next begin.
                    memory::prefetch(table, places[i + AHEAD] as usize);
                    memory::prefetch(table, places[i + AHEAD] as usize + 1);
                    table[places[i] as usize] += row(i);
                }
            }
            for (i, &place) in places[done..].iter().enumerate() {
                table[place as usize] += row(done + i);
            }
        });
    }
}

impl<T: Summary> BinSums for T {
    #[inline(always)]
    fn of_rows(block: &Block) -> impl Fn(usize) -> Self + Copy {
        T::of_row(block)
    }

    #[inline(always)]
    fn weight(&self) -> f64 {
        self.sums().weight
    }
}

/// The sum of the tables, of `len` places each, into which `sum_range` adds ranges of `rows`.
pub(crate) fn sum_tables<T: Zeroable + Copy + AddAssign + Send>(
    rows: &Rows,
    len: usize,
    sum_range: impl Fn(Range<usize>, &mut [T]) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    // Each task clears and merges a table of its own, so it needs many rows for each place.
    let grain = (len * 128).min(rows.len() / 2).max(rows.len() / 32).clamp(GRAIN, 1 << 24);
    let task = |range| {
        let mut table = memory::zeroed::<T>(len);
        sum_range(range, &mut table).map(|()| table)
    };
    let mut total = Vec::new();
    let mut add = |table: Vec<T>| {
        if total.is_empty() {
            total = table;
        } else {
            total.iter_mut().zip(table).for_each(|(sums, more)| *sums += more);
        }
        Ok(())
    };
    let tasks = threads::spans(rows.len(), grain);
    // Small tables can all be kept, so that no thread waits for another until the end.
    if len * size_of::<T>() <= tuned(1 << 16, 64) {
        threads::map(tasks, task)?.into_iter().try_for_each(&mut add)?;
    } else {
        threads::for_each_ordered(tasks, task, &mut add)?;
    }
    total.resize(len, T::zeroed());
    Ok(total)
}
