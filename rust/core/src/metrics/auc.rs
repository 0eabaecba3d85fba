//! The exact area under the ROC curve: sort the rarer class, and rank every other row against it.

use std::ops::Range;

use crate::columns::{BLOCK, Block, Domain, Ordinal, Rows, Values, blocks, sample_rows};
use crate::ranking::{
    Class, ClassIndex, Entry, Grid, PART_ROWS, Partition, SLACK, Sorter, Staging, Stretches,
    auc_of_classes,
};
use crate::simd::{self, memory, positive_positions, vectorized};
use crate::{Result, threads, tuned};

const GRAIN: usize = tuned(1 << 15, 24);

/// The weight of each class, and their AUC: NaN unless both have some.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ranking {
    pub positives: f64,
    pub negatives: f64,
    pub auc: f64,
}

/// The chance that a positive outscores a negative, a tie counting half; NaN with one class.
pub fn auc(rows: &Rows) -> Result<f64> {
    rows.run(Domain::Label, Domain::Rank, |rows| {
        let ranking = if is_float32(rows) { rank::<u32>(rows) } else { rank::<u64>(rows) }?;
        rows.require_weight(ranking.positives + ranking.negatives)?;
        Ok(ranking.auc)
    })
}

pub(super) fn is_float32(rows: &Rows) -> bool {
    matches!(rows.score.first_chunk(), Values::F32(_))
}

/// Calls `visit` on each block of `range`, with the ordinals of its scores in place of the scores.
#[inline]
pub(super) fn for_each_ranked_block<O: Ordinal>(
    rows: &Rows,
    range: Range<usize>,
    mut visit: impl FnMut(&Block, &[O]) -> Result<()>,
) -> Result<()> {
    let (mut block, mut ordinals) = (Block::new(rows), [O::zeroed(); BLOCK]);
    for range in blocks(range) {
        let ordinals = &mut ordinals[..range.len()];
        O::read(rows.score, range.start, ordinals)?;
        rows.read_outcomes(range, &mut block)?;
        visit(&block, ordinals)?;
    }
    Ok(())
}

pub(super) fn rank<O: Ordinal>(rows: &Rows) -> Result<Ranking> {
    if rows.len() <= BLOCK {
        return rank_one_block::<O>(rows);
    }
    let (positive, share) = rarer_class(rows);
    // Soft labels put every row in both classes. Indexing half at a time then halves the memory.
    let rounds = (rows.len() >> 30) + if share > 0.6 { 2 } else { 1 };
    let (mut parts, mut other_total) = (Vec::new(), 0.0);
    for range in threads::split(0..rows.len(), rounds) {
        let expected = (range.len() as f64 * share) as usize;
        let index = with_sorted_class::<O, _>(rows, range, positive, expected, |sorted| {
            ClassIndex::new(sorted, positive)
        })?;
        let pairs;
        (pairs, other_total) = rank_against(rows, &index, !positive, share)?;
        parts.extend((index.total > 0.0).then(|| (index.total, index.auc(pairs, other_total))));
    }
    let total: f64 = parts.iter().map(|(weight, _)| weight).sum();
    let auc =
        parts.iter().map(|(weight, auc)| weight / total * auc).reduce(|a, b| (a + b).min(1.0));
    let (positives, negatives) = if positive { (total, other_total) } else { (other_total, total) };
    Ok(Ranking { positives, negatives, auc: auc.filter(|_| other_total > 0.0).unwrap_or(f64::NAN) })
}

/// The rows of one block that have weight in one class.
struct Members<O> {
    ordinals: [O; BLOCK + SLACK],
    weights: [f64; BLOCK + SLACK],
    len: usize,
}

impl<O: Ordinal> Members<O> {
    fn new() -> Self {
        Self { ordinals: [O::zeroed(); BLOCK + SLACK], weights: [0.0; BLOCK + SLACK], len: 0 }
    }

    fn select(&mut self, block: &Block, ordinals: &[O], positive: bool) {
        let (mut weights, mut positions) = ([0.0; BLOCK], [0; BLOCK]);
        let weights = block.class_weights(positive, &mut weights);
        let positions = positive_positions(weights, &mut positions);
        for ((ordinal, weight), &i) in
            self.ordinals.iter_mut().zip(&mut self.weights).zip(positions)
        {
            (*ordinal, *weight) = (ordinals[usize::from(i)], weights[usize::from(i)]);
        }
        self.len = positions.len();
    }

    fn class(&self, weighted: bool) -> Class<'_, O> {
        let total = simd::sum(&self.weights[..self.len]);
        Class {
            ordinals: &self.ordinals,
            weights: weighted.then_some(&self.weights),
            len: self.len,
            total,
        }
    }
}

fn rank_one_block<O: Ordinal>(rows: &Rows) -> Result<Ranking> {
    let (mut positives, mut negatives) = (Members::<O>::new(), Members::new());
    for_each_ranked_block(rows, 0..rows.len(), |block, ordinals| {
        positives.select(block, ordinals, true);
        negatives.select(block, ordinals, false);
        Ok(())
    })?;
    let weighted = rows.is_weighted() || positives.len + negatives.len > rows.len();
    let (positives, negatives) = (positives.class(weighted), negatives.class(weighted));
    let has_pairs = positives.len > 0 && negatives.len > 0;
    let auc = if has_pairs {
        vectorized!(simd => auc_of_classes(simd, positives, negatives))
    } else {
        f64::NAN
    };
    Ok(Ranking { positives: positives.total, negatives: negatives.total, auc })
}

/// From a sample: whether the positives are the rarer class, and the share of rows in that class.
pub(super) fn rarer_class(rows: &Rows) -> (bool, f64) {
    let stretch = tuned(64, 2);
    let (mut block, mut seen, mut positives, mut negatives) = (Block::new(rows), 0, 0, 0);
    for start in sample_rows(rows.len(), (rows.len() >> 13).clamp(4, 256)) {
        // A bad value is left to the full pass, which finds the first one.
        if rows.read_outcomes(start..rows.len().min(start + stretch), &mut block).is_ok() {
            seen += block.len;
            for (&label, &weight) in block.labels().iter().zip(block.weights()) {
                positives += usize::from((weight > 0.0) & (label > 0.0));
                negatives += usize::from((weight > 0.0) & (label < 1.0));
            }
        }
    }
    (positives <= negatives, (positives.min(negatives) + 1) as f64 / (seen + 1) as f64)
}

/// What `then` makes of one class's distinct scores within `range`, which it gets in order.
pub(super) fn with_sorted_class<O: Ordinal, T>(
    rows: &Rows,
    range: Range<usize>,
    positive: bool,
    expected: usize,
    then: impl FnOnce(&[&[Entry<O, f64>]]) -> T,
) -> Result<T> {
    let parts = expected / PART_ROWS + 1;
    // The grid follows all rows rather than this class's. That makes parts uneven, but each covers
    // a narrow range, which is what their sort needs.
    let mut sample = Vec::new();
    for row in
        sample_rows(range.len(), if parts > 1 { (parts * 16).clamp(128, 1 << 14) } else { 0 })
    {
        let mut ordinal = [O::zeroed()];
        sample
            .extend(O::read(rows.score, range.start + row, &mut ordinal).ok().map(|()| ordinal[0]));
    }
    let parts = if parts > 1 { parts * 2 } else { 1 };
    let grid = Grid::fit(&sample, parts);
    let (entries, _) =
        Partition::build(range, parts, expected, |range, staging: &mut Staging<Entry<O, f64>>| {
            let (mut members, mut cells) = (Members::new(), [0; BLOCK]);
            for_each_ranked_block(rows, range, |block, ordinals| {
                members.select(block, ordinals, positive);
                let ordinals = &members.ordinals[..members.len];
                staging.parts.extend_from_slice(grid.cells(ordinals, &mut cells));
                staging.entries.extend(
                    ordinals
                        .iter()
                        .zip(&members.weights)
                        .map(|(&ordinal, &mass)| Entry { ordinal, mass }),
                );
                Ok(())
            })
        })?;

    let lengths: Vec<usize> = (0..parts).map(|part| entries.len(part)).collect();
    let mut sorted = memory::zeroed(lengths.iter().sum());
    let outputs = threads::pieces(&mut sorted, lengths.into_iter()).enumerate();
    let (sorted, _) = threads::map_with(
        outputs,
        |_| Sorter::new(),
        |sorter, (part, output)| {
            let distinct = sorter.sort(entries.runs(part));
            let output = &mut output[..distinct.len()];
            output.copy_from_slice(distinct);
            Ok(&*output)
        },
    )?;
    drop(entries);
    Ok(then(&sorted))
}

/// The weighted sum of [`ClassIndex::in_order`] over the other class, and that class's weight.
fn rank_against<O: Ordinal>(
    rows: &Rows,
    index: &ClassIndex<O>,
    positive: bool,
    indexed_share: f64,
) -> Result<(f64, f64)> {
    let stretches = Stretches::new(index, rows.len());
    let grain = stretches.as_ref().map_or(GRAIN, Stretches::room);
    let weighted = rows.is_weighted() || rows.label.is_float();
    let new_queues = |_| stretches.as_ref().map(|stretches| stretches.queues(weighted));
    let (parts, _) =
        threads::map_with(threads::spans(rows.len(), grain), new_queues, |queues, range| {
            let (mut weights, mut in_order, mut pairs, mut total) =
                ([0.0; BLOCK], [0.0; BLOCK], 0.0, 0.0);
            // Ranking a few rows in vain costs less than picking out the rest.
            let mut members = (indexed_share > 0.2 && queues.is_none()).then(Members::new);
            for_each_ranked_block(rows, range, |block, ordinals| {
                let (ordinals, weights) = match &mut members {
                    None => (ordinals, block.class_weights(positive, &mut weights)),
                    Some(members) => {
                        members.select(block, ordinals, positive);
                        (&members.ordinals[..members.len], &members.weights[..members.len])
                    }
                };
                pairs += match queues {
                    Some(queues) => queues.add(ordinals, weights),
                    None => simd::dot(weights, index.in_order(ordinals, &mut in_order)),
                };
                total += simd::sum(weights);
                Ok(())
            })?;
            Ok((pairs + queues.as_mut().map_or(0.0, |queues| queues.flush()), total))
        })?;
    Ok(parts.into_iter().fold((0.0, 0.0), |sum, part| (sum.0 + part.0, sum.1 + part.1)))
}
