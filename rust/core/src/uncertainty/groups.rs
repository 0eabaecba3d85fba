//! Visiting a log group by group: rows are partitioned by a hash of their group into parts that fit
//! the cache, and each part is put in order by a counting sort.

use bytemuck::Zeroable;

use crate::columns::{BLOCK, Block, Rows};
use crate::keys::{GroupIds, IdTable};
use crate::ranking::{Partition, Staging, counts_to_starts, part_of};
use crate::{Result, threads, tuned};

const PART_ROWS: usize = tuned(1 << 14, 16);
/// Larger logs are read several times, and only a share of their groups is held each time.
const ROUND_ROWS: usize = tuned(1 << 24, 200);
const MOST_ROUNDS: usize = 3;
const MOST_TASKS: usize = 64;

#[derive(Clone, Copy, Zeroable)]
struct Member<M> {
    id: u64,
    row: M,
}

/// Calls `add` with what `describe` makes of the rows of each group that have weight, on one of the
/// returned totals. Each total comes from `new_total`, and costs about as much as `total_cost`
/// rows. Also tells whether any row with weight has no group.
pub(crate) fn for_each_group<M: Zeroable + Copy + Send + Sync, T: Send>(
    rows: &Rows,
    ids: &GroupIds,
    describe: impl Fn(&Block, &mut [M]) -> Result<()> + Sync,
    (new_total, total_cost): (impl Fn() -> T + Sync, usize),
    add: impl Fn(&mut T, &[M]) + Sync,
) -> Result<(Vec<T>, bool)> {
    let len = rows.len();
    let part_count = len / PART_ROWS + 1;
    let (mut totals, mut any_ungrouped) = (Vec::new(), false);
    for parts in threads::split(0..part_count, len.div_ceil(ROUND_ROWS).min(MOST_ROUNDS)) {
        let stage = |range, staging: &mut Staging<Member<M>>| {
            let (mut words, mut absent) = ([0; BLOCK], [false; BLOCK]);
            let (mut described, mut ungrouped) = (vec![M::zeroed(); BLOCK], false);
            rows.for_each_block(range, |block| {
                let (words, absent) = (&mut words[..block.len], &mut absent[..block.len]);
                let any_absent = ids.read(block.start, words, absent)?;
                describe(block, &mut described[..block.len])?;
                let part = |id| part_of(id, part_count as u32).wrapping_sub(parts.start as u32);
                let members = words.iter().zip(&described).map(|(&id, &row)| Member { id, row });
                if !any_absent && !block.weighted && parts.len() == part_count {
                    staging.parts.extend(words.iter().map(|&id| part(id)));
                    staging.entries.extend(members);
                    return Ok(());
                }
                for ((member, &absent), &weight) in members.zip(&*absent).zip(block.weights()) {
                    ungrouped |= absent && weight > 0.0;
                    if !absent && weight > 0.0 && (part(member.id) as usize) < parts.len() {
                        staging.push(part(member.id), member);
                    }
                }
                Ok(())
            })?;
            Ok(ungrouped)
        };
        let expected = len / part_count * parts.len();
        let (partition, ungrouped) = Partition::build(0..len, parts.len(), expected, stage)?;
        any_ungrouped |= ungrouped.contains(&true);

        let tasks = (expected / (8 * total_cost + 1)).clamp(2, MOST_TASKS);
        let (more, _) = threads::map_with(
            threads::split(0..parts.len(), tasks),
            |_| Arrangement::default(),
            |arrangement, parts| {
                let mut total = new_total();
                for part in parts {
                    threads::checkpoint()?;
                    arrangement.arrange(&partition, part).for_each(|group| add(&mut total, group));
                }
                Ok(total)
            },
        )?;
        totals.extend(more);
    }
    Ok((totals, any_ungrouped))
}

/// Buffers that a thread reuses from part to part.
struct Arrangement<M> {
    table: IdTable<u32>,
    ids: Vec<u64>,
    /// Each row's group, counted from 1.
    numbers: Vec<u32>,
    /// Where each group ends in `sorted`, after a 0.
    ends: Vec<usize>,
    sorted: Vec<M>,
}

impl<M> Default for Arrangement<M> {
    fn default() -> Self {
        let (ids, numbers, ends, sorted) = Default::default();
        Self { table: IdTable::with_capacity(PART_ROWS / 4), ids, numbers, ends, sorted }
    }
}

impl<M: Zeroable + Copy + Send> Arrangement<M> {
    fn arrange(
        &mut self,
        partition: &Partition<Member<M>>,
        part: usize,
    ) -> impl Iterator<Item = &[M]> {
        let Self { table, ids, numbers, ends, sorted } = self;
        ids.clear();
        partition.runs(part).for_each(|run| ids.extend(run.iter().map(|member| member.id)));
        table.clear();
        numbers.resize(ids.len(), 0);
        for (ids, numbers) in ids.chunks(BLOCK).zip(numbers.chunks_mut(BLOCK)) {
            table.number_all(ids, numbers, |_| {});
        }

        ends.clear();
        ends.resize(table.len() + 1, 0);
        let ends = &mut ends[..];
        numbers.iter().for_each(|&number| ends[number as usize] += 1);
        counts_to_starts(ends, 0);
        sorted.resize(ids.len(), M::zeroed());
        let (sorted, mut numbers) = (&mut sorted[..], &numbers[..]);
        for run in partition.runs(part) {
            for (member, &number) in run.iter().zip(numbers) {
                let end = &mut ends[number as usize];
                sorted[*end] = member.row;
                *end += 1;
            }
            numbers = &numbers[run.len()..];
        }
        let sorted = &*sorted;
        ends.windows(2).map(move |bounds| &sorted[bounds[0]..bounds[1]])
    }
}
