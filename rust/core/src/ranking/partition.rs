//! Splits rows into parts small enough for the cache, reading the input once.
//!
//! Each task orders its own entries by part and appends them to its thread's store. A part is then
//! one short run from every task, in task order, whichever threads did the work.

use std::ops::{Add, Range};

use bytemuck::Zeroable;

use crate::simd::memory;
use crate::{Result, threads, tuned};

/// What a task stages: little enough for the second-level cache.
const TASK_BYTES: usize = tuned(1 << 18, 300);
/// With many parts tasks grow, so that a part's runs stay about this long.
const RUN_ENTRIES: usize = tuned(32, 1);

/// A task's entries, each with its part, in order of arrival.
pub(crate) struct Staging<E> {
    pub entries: Vec<E>,
    pub parts: Vec<u32>,
}

impl<E> Staging<E> {
    #[inline(always)]
    pub fn push(&mut self, part: u32, entry: E) {
        self.entries.push(entry);
        self.parts.push(part);
    }
}

struct Task {
    store: usize,
    /// Where each part's run starts in the store, and then where the last one ends.
    bounds: Vec<usize>,
}

pub(crate) struct Partition<E> {
    stores: Vec<Vec<E>>,
    tasks: Vec<Task>,
}

impl<E: Zeroable + Copy + Send> Partition<E> {
    /// Partitions what `stage` makes of each range of `rows`, about `expected` entries in all.
    /// Also returns what `stage` does, in row order.
    pub fn build<T: Send>(
        rows: Range<usize>,
        parts: usize,
        expected: usize,
        stage: impl Fn(Range<usize>, &mut Staging<E>) -> Result<T> + Sync,
    ) -> Result<(Self, Vec<T>)> {
        const MAX_TASK_ROWS: usize = tuned(1 << 18, 64);
        let task_entries = (TASK_BYTES / size_of::<E>()).max(parts * RUN_ENTRIES);
        let task_count =
            (expected / task_entries).max(rows.len() / MAX_TASK_ROWS.max(task_entries));
        // Reading the rows is worth sharing out too.
        let task_count = task_count.max((rows.len() >> 14).min(4));
        let staged = expected / task_count.max(1) * 9 / 8;
        let new_worker = |store: usize| {
            let staging =
                Staging { entries: Vec::with_capacity(staged), parts: Vec::with_capacity(staged) };
            (
                store,
                memory::with_capacity(
                    expected * 9 / 8 / threads::num_threads().min(task_count.max(1)),
                ),
                staging,
            )
        };
        let ranges = threads::split(rows, task_count);
        let (outcomes, workers) =
            threads::map_with(ranges, new_worker, |(store, entries, staging), rows| {
                staging.entries.clear();
                staging.parts.clear();
                let outcome = stage(rows, staging)?;
                Ok((
                    Task { store: *store, bounds: append_by_part(staging, parts, entries) },
                    outcome,
                ))
            })?;
        let (tasks, outcomes) = outcomes.into_iter().unzip();
        Ok((
            Self { stores: workers.into_iter().map(|(_, entries, _)| entries).collect(), tasks },
            outcomes,
        ))
    }

    #[inline(always)]
    fn run(&self, task: &Task, part: usize) -> &[E] {
        &self.stores[task.store][task.bounds[part]..task.bounds[part + 1]]
    }

    /// The entries of `part`, in row order.
    pub fn runs(&self, part: usize) -> impl Iterator<Item = &[E]> + Clone {
        const RUNS_AHEAD: usize = 3;
        const MOST_LINES: usize = 16;
        self.tasks.iter().enumerate().map(move |(i, task)| {
            // A run is too short for the processor to notice that it is being read.
            if let Some(later) = self.tasks.get(i + RUNS_AHEAD).map(|task| self.run(task, part)) {
                let lines = (0..later.len()).step_by((64 / size_of::<E>()).max(1));
                lines.take(MOST_LINES).for_each(|entry| memory::prefetch(later, entry));
            }
            self.run(task, part)
        })
    }

    pub fn len(&self, part: usize) -> usize {
        self.tasks.iter().map(|task| task.bounds[part + 1] - task.bounds[part]).sum()
    }
}

/// Which of `parts` holds the rows of the key `id`.
#[inline(always)]
pub(crate) fn part_of(id: u64, parts: u32) -> u32 {
    let hash = id.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
    ((hash * u64::from(parts)) >> 32) as u32
}

/// The middle step of a counting sort: turns each count into the place, from `first` on, at which
/// its items start. Returns where the last ones end.
#[inline(always)]
pub(crate) fn counts_to_starts<T: Copy + Add<Output = T>>(counts: &mut [T], first: T) -> T {
    counts.iter_mut().fold(first, |start, count| start + std::mem::replace(count, start))
}

/// A counting sort onto the end of `store`; returns the bounds of the runs.
fn append_by_part<E: Zeroable + Copy>(
    staging: &Staging<E>,
    parts: usize,
    store: &mut Vec<E>,
) -> Vec<usize> {
    let base = store.len();
    if parts == 1 {
        store.extend_from_slice(&staging.entries);
        return vec![base, store.len()];
    }
    // Slot p + 1 counts part p, then marks where its next entry goes, and so ends where it ends.
    let mut bounds = vec![0; parts + 1];
    let cursors = &mut bounds[1..];
    staging.parts.iter().for_each(|&part| cursors[part as usize] += 1);
    store.resize(counts_to_starts(cursors, base), E::zeroed());
    let store = &mut store[..];
    for (&entry, &part) in staging.entries.iter().zip(&staging.parts) {
        let cursor = &mut cursors[part as usize];
        let place = std::mem::replace(cursor, *cursor + 1);
        store[place] = entry;
    }
    bounds[0] = base;
    bounds
}
