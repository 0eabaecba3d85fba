//! Sorting one cache-sized part, and pooling its ties.
//!
//! A part covers a narrow range of scores, across which they are nearly uniform. So one counting
//! sort on their position in that range leaves almost every entry in place, and insertion does the
//! rest.

use std::ops::AddAssign;

use bytemuck::Zeroable;

use crate::columns::Ordinal;
use crate::tuned;

/// The size of part to aim for.
pub(crate) const PART_ROWS: usize = tuned(1 << 13, 12);
/// Up to this many entries, insertion is the fastest sort.
const FEW: usize = tuned(24, 3);

/// A score, and what its rows add up to.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, packed(4))]
pub(crate) struct Entry<O, M>
where
    O: Copy,
    M: Copy,
{
    pub ordinal: O,
    pub mass: M,
}

/// Appends `entry`, or adds it to the last one if they tie.
#[inline(always)]
fn push_pooled<O: Ordinal, M: Copy + AddAssign>(
    entries: &mut Vec<Entry<O, M>>,
    entry: Entry<O, M>,
) {
    match entries.last_mut() {
        Some(last) if { last.ordinal } == { entry.ordinal } => last.absorb(entry.mass),
        _ => entries.push(entry),
    }
}

impl<O: Copy, M: Copy + AddAssign> Entry<O, M> {
    #[inline(always)]
    pub fn absorb(&mut self, more: M) {
        let mut mass = self.mass;
        mass += more;
        self.mass = mass;
    }
}

/// Buffers that one thread reuses from part to part.
pub(crate) struct Sorter<O: Copy, M: Copy> {
    entries: Vec<Entry<O, M>>,
    scratch: Vec<Entry<O, M>>,
}

impl<O: Ordinal, M: Zeroable + Copy + AddAssign> Sorter<O, M> {
    pub fn new() -> Self {
        Self { entries: Vec::new(), scratch: Vec::new() }
    }

    /// One entry for each distinct ordinal of `runs`, in order. Ties are added in order of arrival.
    pub fn sort<'r>(&mut self, runs: impl Iterator<Item = &'r [Entry<O, M>]>) -> &[Entry<O, M>]
    where
        M: 'r,
    {
        self.entries.clear();
        // Pooling already here keeps a part that is mostly one score small.
        for run in runs {
            self.entries.reserve(run.len());
            run.iter().for_each(|&entry| push_pooled(&mut self.entries, entry));
        }
        self.scratch.resize(self.entries.len(), Entry::zeroed());
        distribute(&mut self.entries, &mut self.scratch);
        insertion_sort(&mut self.entries);
        self.entries.dedup_by(|later, earlier| {
            let tied = { later.ordinal } == { earlier.ordinal };
            if tied {
                earlier.absorb(later.mass);
            }
            tied
        });
        &self.entries
    }
}

/// Moves every entry to within [`FEW`] places of where it belongs, keeping ties in order.
fn distribute<O: Ordinal, M: Copy>(entries: &mut [Entry<O, M>], scratch: &mut [Entry<O, M>]) {
    const MAX_BUCKETS: usize = 1 << 16;
    if entries.len() <= FEW {
        return;
    }
    let ordinal = |entry: &Entry<O, M>| -> u64 { { entry.ordinal }.into() };
    let (low, high) =
        entries.iter().map(ordinal).fold((u64::MAX, 0), |(low, high), x| (low.min(x), high.max(x)));
    if low == high {
        return;
    }
    let bucket_bits = (entries.len() * 2).min(MAX_BUCKETS).next_power_of_two().ilog2();
    let shift = ((high - low).ilog2() + 1).saturating_sub(bucket_bits);
    let bucket = |entry: &Entry<O, M>| ((ordinal(entry) - low) >> shift) as usize;

    let mut cursors = vec![0u32; ((high - low) >> shift) as usize + 1];
    entries.iter().for_each(|entry| cursors[bucket(entry)] += 1);
    let (mut start, mut crowded) = (0, Vec::new());
    for cursor in &mut cursors {
        let count = std::mem::replace(cursor, start);
        if count as usize > FEW {
            crowded.push(start as usize..(start + count) as usize);
        }
        start += count;
    }
    let scratch = &mut scratch[..entries.len()];
    scratch.copy_from_slice(entries);
    for entry in &*scratch {
        let cursor = &mut cursors[bucket(entry)];
        entries[*cursor as usize] = *entry;
        *cursor += 1;
    }
    crowded.into_iter().for_each(|bucket| distribute(&mut entries[bucket], scratch));
}

fn insertion_sort<O: Ordinal, M: Copy>(entries: &mut [Entry<O, M>]) {
    for i in 1..entries.len() {
        let (entry, mut place) = (entries[i], i);
        while place > 0 && { entries[place - 1].ordinal } > { entry.ordinal } {
            entries[place] = entries[place - 1];
            place -= 1;
        }
        entries[place] = entry;
    }
}
