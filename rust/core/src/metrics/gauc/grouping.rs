//! Brings each group's rows together and ranks them.
//!
//! Rows are partitioned by a hash of their group into parts that fit the cache, and by class.
//! Within a part a counting sort lays out each group's two classes, whose pairs are then counted. A
//! group that holds much of the log would leave one thread with most of the work, so it goes to the
//! AUC kernel.

use std::ops::Range;

use super::layout::{Layout, Member, Wanted};
use crate::columns::{BLOCK, Block, Domain, Ordinal, Rows, Values, blocks, sample_rows};
use crate::keys::GroupIds;
use crate::metrics::auc::{Ranking, for_each_ranked_block, is_float32, rank};
use crate::ranking::{Partition, Staging, part_of};
use crate::simd::{self, vectorized};
use crate::{Error, Result, threads, tuned};

const PART_ROWS: usize = tuned(1 << 15, 16);
/// The partition may take this many bytes for each row; wider members are taken in several rounds.
const BYTES_PER_ROW: usize = 16;

/// A layout's places are 32 bits wide.
const MOST_PART_ROWS: usize = tuned(u32::MAX as usize, 5000);

/// The rows that have weight but no key.
#[derive(Clone, Copy, Default)]
pub(super) struct Ungrouped {
    pub rows: usize,
    pub weight: f64,
}

/// Calls `add` with the id and ranking of every group that has weight, on one of the returned
/// totals.
pub(super) fn rank_groups<T: Default + Send>(
    rows: &Rows,
    ids: &GroupIds,
    wanted: Wanted,
    add: impl Fn(&mut T, u64, Ranking) + Sync,
) -> Result<(Vec<T>, Ungrouped)> {
    let soft = has_soft_labels(rows)?;
    let job = Job { rows, ids, giants: giant_groups(ids, rows.len()), soft, wanted };
    match (is_float32(rows), soft || rows.is_weighted()) {
        (true, false) => job.run::<u32, 0, T>(add),
        (true, true) => job.run::<u32, 1, T>(add),
        (false, false) => job.run::<u64, 0, T>(add),
        (false, true) => job.run::<u64, 1, T>(add),
    }
}

fn has_soft_labels(rows: &Rows) -> Result<bool> {
    if !matches!(rows.label.first_chunk(), Values::F32(_) | Values::F64(_)) {
        return Ok(false);
    }
    let soft = threads::map(threads::spans(rows.len(), 1 << 18), |range| {
        let mut labels = [0.0; BLOCK];
        Ok(blocks(range).any(|range| {
            let labels = &mut labels[..range.len()];
            rows.label.read(range.start, labels, Domain::Label).is_err()
                || !simd::all_binary(labels)
        }))
    })?;
    Ok(soft.contains(&true))
}

/// The groups that hold about a quarter or more of a large log.
fn giant_groups(ids: &GroupIds, len: usize) -> Vec<u64> {
    const SAMPLE: usize = 128;
    if len < 8 * PART_ROWS {
        return Vec::new();
    }
    let id_of = |row| {
        let (mut id, mut absent) = ([0], [false]);
        ids.read(row, &mut id, &mut absent).is_ok_and(|_| !absent[0]).then_some(id[0])
    };
    let mut sample: Vec<u64> = sample_rows(len, SAMPLE).filter_map(id_of).collect();
    sample.sort_unstable();
    sample
        .chunk_by(|a, b| a == b)
        .filter(|same| same.len() >= SAMPLE / 4)
        .map(|same| same[0])
        .collect()
}

struct Job<'a> {
    rows: &'a Rows<'a>,
    ids: &'a GroupIds<'a>,
    giants: Vec<u64>,
    soft: bool,
    wanted: Wanted,
}

impl Job<'_> {
    fn run<O: Ordinal, const WEIGHTED: usize, T: Default + Send>(
        &self,
        add: impl Fn(&mut T, u64, Ranking) + Sync,
    ) -> Result<(Vec<T>, Ungrouped)> {
        let len = self.rows.len();
        let members = len * if self.soft { 2 } else { 1 };
        let part_count = members / PART_ROWS + 1;
        let rounds =
            (members * size_of::<Member<O, WEIGHTED>>()).div_ceil(len.max(1) * BYTES_PER_ROW);
        let (mut totals, mut ungrouped) = (Vec::new(), Ungrouped::default());
        for parts in threads::split(0..part_count, rounds) {
            let stage = |range, staging: &mut _| {
                self.stage::<O, WEIGHTED>(range, part_count, &parts, staging)
            };
            let expected = members / part_count * parts.len();
            let (partition, left_out) = Partition::build(0..len, 2 * parts.len(), expected, stage)?;
            let (rows, weight) = left_out
                .iter()
                .fold((0, 0.0), |sum, task| (sum.0 + task.rows, sum.1 + task.weight));
            ungrouped = Ungrouped { rows, weight };
            let (part_totals, _) = threads::map_with(
                0..parts.len(),
                |_| Layout::new(),
                |layout, part| {
                    if partition.len(2 * part) + partition.len(2 * part + 1) > MOST_PART_ROWS {
                        return Err(Error::Invalid("a group has 2^32 rows or more".into()));
                    }
                    let mut total = T::default();
                    layout.arrange(&partition, part, self.wanted);
                    layout.rank(
                        #[inline(always)]
                        |id, ranking| add(&mut total, id, ranking),
                    );
                    Ok(total)
                },
            )?;
            totals.extend(part_totals);
        }

        let mut total = T::default();
        for &giant in &self.giants {
            let ranking = rank::<O>(
                &self.rows.filtered(&|start, weights| self.keep_only(giant, start, weights)),
            )?;
            if ranking.positives + ranking.negatives > 0.0 {
                add(&mut total, giant, ranking);
            }
        }
        totals.push(total);
        Ok((totals, ungrouped))
    }

    fn keep_only(&self, group: u64, start: usize, weights: &mut [f64]) {
        let (ids, absent) =
            (&mut [0; BLOCK][..weights.len()], &mut [false; BLOCK][..weights.len()]);
        // Staging has already read, and so checked, every key.
        let _ = self.ids.read(start, ids, absent);
        vectorized!({
            let group = group;
            for ((weight, &id), &absent) in weights.iter_mut().zip(&*ids).zip(&*absent) {
                *weight = if (id == group) & !absent { *weight } else { 0.0 };
            }
        });
    }

    /// Stages the rows of `range` whose groups fall in `wanted`, of `part_count` parts. Part p has
    /// its negatives in slot 2p of the partition and its positives in slot 2p + 1.
    fn stage<O: Ordinal, const WEIGHTED: usize>(
        &self,
        range: Range<usize>,
        part_count: usize,
        wanted: &Range<usize>,
        staging: &mut Staging<Member<O, WEIGHTED>>,
    ) -> Result<Ungrouped> {
        let (mut ids, mut absent, mut slots) = ([0; BLOCK], [false; BLOCK], [0u32; BLOCK]);
        let mut ungrouped = Ungrouped::default();
        let (first_part, slot_count) = (wanted.start as u32, 2 * wanted.len() as u32);
        let takes_every_row = WEIGHTED == 0 && wanted.len() == part_count && self.giants.is_empty();
        for_each_ranked_block(self.rows, range, |block: &Block, ordinals: &[O]| {
            let (ids, absent, slots) =
                (&mut ids[..block.len], &mut absent[..block.len], &mut slots[..block.len]);
            let any_absent = self.ids.read(block.start, ids, absent)?;
            vectorized!({
                let (part_count, first_part) = (part_count, first_part);
                for ((slot, id), &label) in slots.iter_mut().zip(&*ids).zip(block.labels()) {
                    let part = part_of(*id, part_count as u32);
                    *slot = part.wrapping_sub(first_part).wrapping_mul(2) + u32::from(label > 0.0);
                }
                for &giant in &self.giants {
                    slots
                        .iter_mut()
                        .zip(&*ids)
                        .for_each(|(slot, &id)| *slot = if id == giant { u32::MAX } else { *slot });
                }
            });
            let member = |i: usize, weight: f64| Member {
                id: ids[i],
                ordinal: ordinals[i],
                weight: [weight; WEIGHTED],
            };
            if takes_every_row && !any_absent {
                staging.parts.extend_from_slice(slots);
                let member = |(&id, &ordinal)| Member { id, ordinal, weight: [1.0; WEIGHTED] };
                staging.entries.extend(ids.iter().zip(ordinals).map(member));
                return Ok(());
            }
            if any_absent {
                for ((slot, &weight), _) in slots
                    .iter_mut()
                    .zip(block.weights())
                    .zip(&*absent)
                    .filter(|(_, absent)| **absent)
                {
                    *slot = u32::MAX;
                    ungrouped.rows += usize::from(weight > 0.0);
                    ungrouped.weight += weight;
                }
            }
            let (mut taken, mut count) = ([0u16; BLOCK], 0);
            for (i, (&slot, &weight)) in (0..).zip(slots.iter().zip(block.weights())) {
                taken[count % BLOCK] = i;
                count += usize::from((slot < slot_count) & (weight > 0.0));
            }
            for i in taken[..count].iter().map(|&i| usize::from(i)) {
                let (label, weight) = (block.labels()[i], block.weights()[i]);
                if label * (1.0 - label) == 0.0 {
                    staging.push(slots[i], member(i, weight));
                } else {
                    staging.push(slots[i], member(i, weight * label));
                    staging.push(slots[i] - 1, member(i, weight * (1.0 - label)));
                }
            }
            Ok(())
        })?;
        Ok(ungrouped)
    }
}
