//! One part's rows, laid out by group and class.

use bytemuck::Zeroable;
use fearless_simd::Simd;

use crate::columns::{BLOCK, Ordinal};
use crate::keys::IdTable;
use crate::metrics::auc::Ranking;
use crate::ranking::{Class, Partition, SLACK, auc_of_classes, counts_to_starts};
use crate::simd::{sum_in, vectorized};
use crate::tuned;

/// Which groups must be told apart.
#[derive(Clone, Copy)]
pub(super) enum Wanted {
    Every,
    /// Groups without positives may come as one, under any id.
    Paired,
}

/// A row's weight in its class: `[f64; 1]`, or `[f64; 0]` where that is always 1.
type Weight<const WEIGHTED: usize> = [f64; WEIGHTED];

/// A row as a member of one class of one group.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, packed(4))]
pub(super) struct Member<O, const WEIGHTED: usize>
where
    O: Copy,
{
    pub id: u64,
    pub ordinal: O,
    pub weight: Weight<WEIGHTED>,
}

/// Buffers that a thread reuses from part to part.
pub(super) struct Layout<O: Copy, const WEIGHTED: usize> {
    /// The negatives and then the positives, in order of row.
    members: Vec<Member<O, WEIGHTED>>,
    numbers: IdTable<u32>,
    ids: Vec<u64>,
    /// Group g's negatives are class 2g and its positives class 2g + 1. This is each member's
    /// class.
    classes: Vec<u32>,
    /// Where each class ends in `ordinals` and `weights`.
    ends: Vec<u32>,
    ordinals: Vec<O>,
    weights: Vec<f64>,
    /// The weight of the negatives that were left out, for want of a positive in their group.
    unpaired: f64,
}

impl<O: Ordinal, const WEIGHTED: usize> Layout<O, WEIGHTED> {
    pub fn new() -> Self {
        Self {
            members: Vec::new(),
            numbers: IdTable::default(),
            ids: Vec::new(),
            classes: Vec::new(),
            ends: Vec::new(),
            ordinals: Vec::new(),
            weights: Vec::new(),
            unpaired: 0.0,
        }
    }

    pub fn arrange(
        &mut self,
        partition: &Partition<Member<O, WEIGHTED>>,
        part: usize,
        wanted: Wanted,
    ) {
        self.members.clear();
        self.members.reserve(partition.len(2 * part) + partition.len(2 * part + 1));
        partition.runs(2 * part).for_each(|run| self.members.extend_from_slice(run));
        self.unpaired = match wanted {
            Wanted::Every => 0.0,
            Wanted::Paired => self.drop_unpaired(partition.runs(2 * part + 1)),
        };
        let negatives = self.members.len();
        partition.runs(2 * part + 1).for_each(|run| self.members.extend_from_slice(run));
        self.number_groups();
        self.classes.iter_mut().for_each(|number| *number = 2 * (*number - 1));
        self.classes[negatives..].iter_mut().for_each(|class| *class += 1);

        let Self { members, ids, classes, ends, ordinals, weights, .. } = self;
        ends.clear();
        ends.resize(2 * ids.len(), 0);
        let ends = &mut ends[..];
        classes.iter().for_each(|&class| ends[class as usize] += 1);
        counts_to_starts(ends, 0);
        ordinals.resize(members.len() + SLACK, O::zeroed());
        weights.resize((members.len() + SLACK) * WEIGHTED, 0.0);
        let (ordinals, weights) = (&mut ordinals[..], &mut weights[..]);
        for (member, &class) in members.iter().zip(&*classes) {
            let place = ends[class as usize];
            ends[class as usize] = place + 1;
            ordinals[place as usize] = member.ordinal;
            { member.weight }.iter().for_each(|&weight| weights[place as usize] = weight);
        }
    }

    /// Drops most of the members whose group has none of `positives`, and returns their weight.
    /// Asking a filter of bits costs far less than numbering a group.
    fn drop_unpaired<'m>(
        &mut self,
        positives: impl Iterator<Item = &'m [Member<O, WEIGHTED>]>,
    ) -> f64
    where
        O: 'm,
    {
        const BITS: u32 = tuned(15, 6) as u32;
        let bit = |id: u64| (id.wrapping_mul(0xD6E8_FEB8_6659_FD93) >> (64 - BITS)) as usize;
        let mut filter = [0u64; 1 << (BITS - 6)];
        for bit in positives.flatten().map(|member| bit(member.id)) {
            filter[bit / 64] |= 1 << (bit % 64);
        }
        let (members, mut kept, mut dropped) = (&mut self.members[..], 0, 0.0);
        for i in 0..members.len() {
            let member = members[i];
            let is_paired = filter[bit(member.id) / 64] >> (bit(member.id) % 64) & 1;
            members[kept] = member;
            kept += is_paired as usize;
            { member.weight }
                .iter()
                .for_each(|weight| dropped += weight * f64::from(is_paired == 0));
        }
        let count = members.len() - kept;
        self.members.truncate(kept);
        if WEIGHTED == 0 { count as f64 } else { dropped }
    }

    /// Fills `ids`, and `classes` with each member's position among those, counted from 1.
    fn number_groups(&mut self) {
        const SPARSE_GROUPS: usize = 1 << 13;
        let Self { members, numbers, ids, classes, .. } = self;
        numbers.clear();
        // A sparse table has few collisions, each of which costs a mispredicted branch.
        numbers.reserve((members.len() / 4).min(SPARSE_GROUPS));
        ids.clear();
        classes.resize(members.len(), 0);
        let mut block = [0; BLOCK];
        for (members, found) in members.chunks(BLOCK).zip(classes.chunks_mut(BLOCK)) {
            let block = &mut block[..members.len()];
            block.iter_mut().zip(members).for_each(|(id, member)| *id = member.id);
            numbers.number_all(block, found, |id| ids.push(id));
        }
    }

    #[inline(always)]
    fn class<S: Simd>(&self, simd: S, start: u32, end: u32) -> Class<'_, O> {
        let (start, len) = (start as usize, (end - start) as usize);
        let weights = (WEIGHTED == 1).then(|| &self.weights[start..]);
        let total =
            if let Some(weights) = weights { sum_in(simd, &weights[..len]) } else { len as f64 };
        Class { ordinals: &self.ordinals[start..], weights, len, total }
    }

    #[inline(always)]
    pub fn rank(&self, mut add: impl FnMut(u64, Ranking)) {
        if self.unpaired > 0.0 {
            add(0, Ranking { positives: 0.0, negatives: self.unpaired, auc: f64::NAN });
        }
        vectorized!(simd => {
            let mut start = 0;
            for (&id, &[middle, end]) in self.ids.iter().zip(self.ends.as_chunks::<2>().0) {
                let negatives = self.class(simd, start, middle);
                let positives = self.class(simd, middle, end);
                let has_pairs = negatives.total > 0.0 && positives.total > 0.0;
                let auc = if has_pairs {
                    auc_of_classes(simd, positives, negatives)
                } else {
                    f64::NAN
                };
                add(
                    id,
                    Ranking { positives: positives.total, negatives: negatives.total, auc },
                );
                start = end;
            }
        });
    }
}
