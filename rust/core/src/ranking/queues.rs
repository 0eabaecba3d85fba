//! Ranking rows against a class whose index is far larger than the cache.
//!
//! Taken as they come, rows would each miss the cache twice. So they wait in queues, one for each
//! stretch of the index, and a queue is ranked once it has several rows for each cache line there.

use super::{ClassIndex, Grid};
use crate::columns::{BLOCK, Ordinal, blocks};
use crate::simd::{self, memory};
use crate::tuned;

/// An index of fewer bytes stays in the last-level cache.
const LEAST_BYTES: usize = tuned(12 << 20, 256);
/// A task fills the queues once, so this is also the least number of tasks.
const LEAST_FILLS: usize = tuned(8, 0);
/// A stretch stays in the second-level cache.
const STRETCH_BYTES: usize = tuned(1 << 18, 64);
/// A queue is ranked at this length.
const FULL: usize = tuned(1 << 14, 19);
/// Its room. A power of two would put the ends of all queues in the same sets of the cache.
const LENGTH: usize = FULL + BLOCK + 16;

/// The stretches of an index.
pub(crate) struct Stretches<'i, O> {
    index: &'i ClassIndex<O>,
    grid: Grid<O>,
    count: usize,
}

impl<'i, O: Ordinal> Stretches<'i, O> {
    /// `None` if the index is too small to gain, or if the `rows` to be ranked would fill the queues
    /// too few times to share among threads.
    pub fn new(index: &'i ClassIndex<O>, rows: usize) -> Option<Self> {
        let count = index.bytes() / STRETCH_BYTES;
        (index.bytes() >= LEAST_BYTES && rows >= LEAST_FILLS * count * LENGTH).then(|| Self {
            index,
            grid: Grid::fit_sorted(index.ordinals(), count),
            count,
        })
    }

    /// How many rows all the queues hold.
    pub fn room(&self) -> usize {
        self.count * LENGTH
    }

    /// Empty queues. Unless they are `weighted`, every weight must be 0 or 1.
    pub fn queues(&self, weighted: bool) -> Queues<'_, O> {
        Queues {
            stretches: self,
            ordinals: memory::zeroed(self.room()),
            weights: memory::zeroed(if weighted { self.room() } else { 0 }),
            lengths: vec![0; self.count],
        }
    }
}

/// Rows that wait. Its methods return the weighted sum of [`ClassIndex::in_order`] over those that
/// they rank.
pub(crate) struct Queues<'s, O> {
    stretches: &'s Stretches<'s, O>,
    ordinals: Vec<O>,
    weights: Vec<f64>,
    lengths: Vec<usize>,
}

impl<O: Ordinal> Queues<'_, O> {
    /// Queues up to a block of rows, and ranks the queues that they fill.
    pub fn add(&mut self, ordinals: &[O], weights: &[f64]) -> f64 {
        let (mut places, mut full) = ([0; BLOCK], Vec::new());
        self.stretches.grid.cells(ordinals, &mut places);
        let (places, lengths) = (&mut places[..ordinals.len()], &mut self.lengths[..]);
        // In loops of their own, no load waits to learn where a store goes.
        for (place, &weight) in places.iter_mut().zip(weights) {
            let (queue, length) = (*place as usize, lengths[*place as usize]);
            *place = (queue * LENGTH + length) as u32;
            lengths[queue] = length + usize::from(weight > 0.0);
            if length == FULL {
                full.push(queue);
            }
        }
        scatter(ordinals, places, &mut self.ordinals);
        if !self.weights.is_empty() {
            scatter(weights, places, &mut self.weights);
        }
        full.into_iter().map(|queue| self.rank(queue)).sum()
    }

    /// Ranks all that wait.
    pub fn flush(&mut self) -> f64 {
        (0..self.lengths.len()).map(|queue| self.rank(queue)).sum()
    }

    #[inline(never)]
    fn rank(&mut self, queue: usize) -> f64 {
        let (start, mut in_order) = (queue * LENGTH, [0.0; BLOCK]);
        let waiting = blocks(start..start + std::mem::take(&mut self.lengths[queue]));
        let rank_block = |places: std::ops::Range<usize>| {
            let in_order =
                self.stretches.index.in_order(&self.ordinals[places.clone()], &mut in_order);
            self.weights
                .get(places)
                .map_or_else(|| simd::sum(in_order), |own| simd::dot(own, in_order))
        };
        waiting.map(rank_block).sum()
    }
}

#[inline(never)]
fn scatter<T: Copy>(values: &[T], places: &[u32], output: &mut [T]) {
    for (&value, &place) in values.iter().zip(places) {
        memory::prefetch(output, place as usize + 64 / size_of::<T>());
        output[place as usize] = value;
    }
}
