//! Every distinct score from the highest down, with the weight of each class at or above it.
//!
//! The rows are partitioned by range of score, and a few parts at a time are sorted on all threads.
//! Only the running sums are sequential, so their bits are those of a plain sort and cumulative
//! sum.

use std::ops::{AddAssign, ControlFlow, Range};
use std::sync::Mutex;

use bytemuck::Zeroable;

use super::{Entry, Grid, PART_ROWS, Partition, Sorter, Staging};
use crate::columns::{BLOCK, Ordinal, Rows, sample_rows, score_of};
use crate::simd;
use crate::{Error, Result, threads, tuned};

/// A wave of tasks pays for its threads, and is still in the cache when it is summed.
const PARTS_PER_TASK: usize = tuned(4, 2);
const TASKS_PER_THREAD: usize = tuned(4, 1);

/// The weight of each class in some rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Zeroable)]
pub(crate) struct ByClass<T = f64> {
    pub negatives: T,
    pub positives: T,
}

impl<T: AddAssign> AddAssign for ByClass<T> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.negatives += other.negatives;
        self.positives += other.positives;
    }
}

/// What an entry holds besides its score.
trait Mass: Zeroable + Copy + Send + Sync {
    fn of_row(positive: bool, weight: f64) -> Self;

    fn by_class(self) -> ByClass;

    /// The entries of `parts`, in order of ordinal.
    fn sorted(rows: &Partition<Entry<u64, Self>>, parts: Range<usize>) -> Vec<Entry<u64, Self>>;
}

/// Rows without weights, whose ties can be counted in any order.
impl Mass for ByClass<u32> {
    #[inline(always)]
    fn of_row(positive: bool, _: f64) -> Self {
        Self { negatives: u32::from(!positive), positives: u32::from(positive) }
    }

    #[inline(always)]
    fn by_class(self) -> ByClass {
        ByClass { negatives: self.negatives.into(), positives: self.positives.into() }
    }

    fn sorted(rows: &Partition<Entry<u64, Self>>, parts: Range<usize>) -> Vec<Entry<u64, Self>> {
        let mut sorter = Sorter::new();
        let mut sorted = Vec::with_capacity(parts.clone().map(|part| rows.len(part)).sum());
        parts.for_each(|part| sorted.extend_from_slice(sorter.sort(rows.runs(part))));
        sorted
    }
}

/// A row's weight, negated for a negative. Ties stay apart and in row order: which points of a
/// curve count as collinear depends on the last bit of the running sums.
#[derive(Clone, Copy, Zeroable)]
struct SignedWeight(f64);

impl Mass for SignedWeight {
    #[inline(always)]
    fn of_row(positive: bool, weight: f64) -> Self {
        Self(if positive { weight } else { -weight })
    }

    #[inline(always)]
    fn by_class(self) -> ByClass {
        ByClass { negatives: (-self.0).max(0.0), positives: self.0.max(0.0) }
    }

    fn sorted(rows: &Partition<Entry<u64, Self>>, parts: Range<usize>) -> Vec<Entry<u64, Self>> {
        let mut sorted = Vec::with_capacity(parts.clone().map(|part| rows.len(part)).sum());
        for part in parts {
            let start = sorted.len();
            let all = rows.runs(part).flatten();
            sorted.extend(all.filter(|entry| { entry.mass }.0 != 0.0));
            sorted[start..].sort_by_key(|entry: &Entry<u64, Self>| entry.ordinal);
        }
        sorted
    }
}

/// A distinct score, and the rows that score at least that.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Threshold {
    pub score: f64,
    pub reached: ByClass,
}

/// Calls `visit` with each threshold and the weight of all rows, until it breaks. Returns false,
/// without a visit, unless both classes have weight. `rows` are already being run.
pub(crate) fn for_each_threshold(
    rows: &Rows,
    visit: impl FnMut(Threshold, ByClass) -> ControlFlow<()> + Send,
) -> Result<bool> {
    if rows.is_weighted() || u32::try_from(rows.len()).is_err() {
        descend::<SignedWeight>(rows, visit)
    } else {
        descend::<ByClass<u32>>(rows, visit)
    }
}

fn descend<M: Mass>(
    rows: &Rows,
    mut visit: impl FnMut(Threshold, ByClass) -> ControlFlow<()> + Send,
) -> Result<bool> {
    let parts = rows.len() / PART_ROWS + 1;
    let (entries, total) = partition::<M>(rows, parts)?;
    rows.require_weight(total.negatives + total.positives)?;
    if total.negatives == 0.0 || total.positives == 0.0 {
        return Ok(false);
    }
    let mut reached = ByClass::default();
    let sum_up = Mutex::new(|stretches: &[Vec<Entry<u64, M>>]| {
        let mut running = reached;
        for sorted in stretches {
            for ties in sorted.chunk_by(|a, b| { a.ordinal } == { b.ordinal }) {
                ties.iter().for_each(|entry| running += { entry.mass }.by_class());
                visit(
                    Threshold { score: 0.0 - score_of(ties[0].ordinal), reached: running },
                    total,
                )?;
            }
        }
        reached = running;
        ControlFlow::Continue(())
    });
    let mut stretches = threads::split(0..parts, parts.div_ceil(PARTS_PER_TASK));
    let mut sorted = Vec::from_iter(stretches.next().map(|parts| M::sorted(&entries, parts)));
    while !sorted.is_empty() {
        // The first task sums the last wave, while the others sort the next. `None` ends the walk.
        let wave = stretches.by_ref().take(TASKS_PER_THREAD * threads::num_threads().min(parts));
        let tasks: Vec<_> = std::iter::once(None).chain(wave.map(Some)).collect();
        let results = threads::map(tasks.into_iter(), |task| match task {
            None => Ok(threads::lock(&sum_up)(&sorted).is_continue().then(Vec::new)),
            Some(parts) => Ok(Some(M::sorted(&entries, parts))),
        })?;
        sorted = results.into_iter().map_while(|stretch| stretch).skip(1).collect();
    }
    Ok(true)
}

/// The rows in parts of falling score, under the ordinals of their negated scores; and their
/// weight.
fn partition<M: Mass>(rows: &Rows, parts: usize) -> Result<(Partition<Entry<u64, M>>, ByClass)> {
    let sampled = sample_rows(rows.len(), if parts > 1 { (parts * 16).max(128) } else { 0 });
    let sample: Vec<u64> = sampled.map(|row| u64::of(-rows.score.get(row))).collect();
    let grid = Grid::fit(&sample, parts);
    let stage = |range, staging: &mut Staging<Entry<u64, M>>| {
        let (mut ordinals, mut cells, mut weights) = ([0; BLOCK], [0; BLOCK], [0.0; BLOCK]);
        let mut total = ByClass::default();
        rows.for_each_block(range, |block| {
            if !simd::all_binary(block.labels()) {
                return Err(Error::Invalid(format!("{} must be 0 or 1", rows.label.name())));
            }
            let ordinals = &mut ordinals[..block.len];
            simd::map(block.scores(), ordinals, |score| u64::of(-score));
            staging.parts.extend_from_slice(grid.cells(ordinals, &mut cells));
            let rows = ordinals.iter().zip(block.labels()).zip(block.weights());
            staging.entries.extend(rows.map(|((&ordinal, &label), &weight)| Entry {
                ordinal,
                mass: M::of_row(label > 0.0, weight),
            }));
            let mut weight_of = |positive| simd::sum(block.class_weights(positive, &mut weights));
            total += ByClass { negatives: weight_of(false), positives: weight_of(true) };
            Ok(())
        })?;
        Ok(total)
    };
    let (entries, totals) = Partition::build(0..rows.len(), parts, rows.len(), stage)?;
    let mut total = ByClass::default();
    totals.into_iter().for_each(|more| total += more);
    Ok((entries, total))
}
