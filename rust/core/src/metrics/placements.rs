//! DeLong's placements: the share of the other class that each row is in order with. Their mean is
//! the AUC, and their spread is its error.

use super::auc::{for_each_ranked_block, is_float32, rarer_class, with_sorted_class};
use crate::columns::{BLOCK, Domain, Ordinal, Rows};
use crate::ranking::OrdinalIndex;
use crate::simd::memory;
use crate::tally::SampleSums;
use crate::{Error, Result, threads, tuned};

const GRAIN: usize = tuned(1 << 15, 24);

/// The weight of the negatives and of the positives among rows that count as tied. Partly exposed
/// rows can make the first negative.
pub(crate) type RocStep = [f64; 2];

/// The share of the positives above `step`, and of the negatives below it. Ties count half.
#[inline(always)]
pub(crate) fn placements(below: RocStep, step: RocStep, totals: RocStep) -> [f64; 2] {
    let share = |class: usize| (below[class] + step[class] / 2.0) / totals[class];
    [1.0 - share(1), share(0)]
}

/// For each class, what turns a placement less the AUC into a term of the AUC's error.
pub(crate) fn term_factors(totals: RocStep, whole: &SampleSums) -> [f64; 2] {
    const ROUNDING: f64 = 1e-9;
    let squares = [whole.negative_squares, whole.positive_squares];
    // A sample variance divides by one row less than there are, so it needs two of a class.
    [0, 1].map(|class| match 1.0 - squares[class] / totals[class] / totals[class] {
        free @ ROUNDING.. => 1.0 / (totals[class] * free.sqrt()),
        _ => f64::NAN,
    })
}

/// Calls `visit` on each of `steps`, which are in order of score, with its [`placements`].
fn place(steps: &mut [RocStep], mut visit: impl FnMut(&mut RocStep, [f64; 2], RocStep)) -> RocStep {
    let totals = steps.iter().fold([0.0; 2], |sum, step| [sum[0] + step[0], sum[1] + step[1]]);
    let mut below = [0.0; 2];
    for step in steps {
        let placements = placements(below, *step, totals);
        below = [below[0] + step[0], below[1] + step[1]];
        visit(step, placements, totals);
    }
    totals
}

/// The AUC of `steps`, which are in order of score; NaN with one class.
pub(crate) fn auc_of_steps(steps: &mut [RocStep]) -> f64 {
    let mut pairs = 0.0;
    let [negatives, positives] = place(steps, |step, [_, below], _| pairs += step[1] * below);
    if negatives > 0.0 { (pairs / positives).clamp(0.0, 1.0) } else { f64::NAN }
}

/// Turns each of `steps` into what a unit of its negatives and of its positives adds to the error
/// of the AUC, and returns that AUC. `whole` holds the sums of all their rows.
pub(crate) fn into_auc_terms(steps: &mut [RocStep], whole: &SampleSums) -> f64 {
    let (auc, mut factors) = (auc_of_steps(steps), None);
    place(steps, |step, placements, totals| {
        let factors = factors.get_or_insert_with(|| term_factors(totals, whole));
        *step = [0, 1].map(|class| (placements[class] - auc) * factors[class]);
    });
    auc
}

/// The exact AUC of a log, and each row's bearing on it.
pub(crate) struct Placements {
    pub auc: f64,
    /// Each row's step. Steps alternate: the rows between two scores of the rarer class, then those
    /// at the next such score.
    steps: Vec<u32>,
    terms: Vec<[f64; 2]>,
}

impl Placements {
    /// `whole` holds the sums of `rows`, which are being run.
    pub fn new(rows: &Rows, whole: &SampleSums) -> Result<Self> {
        let (steps, mut terms) = rows.run(Domain::Label, Domain::Rank, |rows| {
            if is_float32(rows) { find_steps::<u32>(rows) } else { find_steps::<u64>(rows) }
        })?;
        if rows.exposure.is_some() && !whole.sums.has_negatives() {
            terms.iter_mut().for_each(|step| step[0] = 0.0);
        }
        Ok(Self { auc: into_auc_terms(&mut terms, whole), steps, terms })
    }

    /// For each row from `start` on, what a unit of its weight adds to the error of the AUC, as a
    /// negative and as a positive.
    #[inline]
    pub fn terms(&self, start: usize) -> impl Iterator<Item = [f64; 2]> {
        const AHEAD: usize = 32;
        let (steps, terms) = (&self.steps[start..], &self.terms[..]);
        steps.iter().enumerate().map(move |(i, &step)| {
            memory::prefetch(terms, steps.get(i + AHEAD).map_or(0, |&later| later as usize));
            terms[step as usize]
        })
    }
}

/// Each row's step, and the weights of the steps.
fn find_steps<O: Ordinal>(rows: &Rows) -> Result<(Vec<u32>, Vec<RocStep>)> {
    let (positive, share) = rarer_class(rows);
    // The sorted class must have no negative weights.
    let positive = positive || rows.exposure.is_some();
    let expected = (rows.len() as f64 * share) as usize;
    let (ordinals, mut weights) =
        with_sorted_class::<O, _>(rows, 0..rows.len(), positive, expected, |parts| {
            let len = parts.iter().map(|part| part.len()).sum::<usize>();
            let mut ordinals = memory::with_capacity(len + O::WINDOW);
            let mut weights = memory::zeroed::<RocStep>(2 * len + 2);
            for (entry, steps) in parts.iter().copied().flatten().zip(weights.chunks_mut(2)) {
                ordinals.push(entry.ordinal);
                steps[1][usize::from(positive)] = entry.mass;
            }
            (ordinals, weights)
        })?;
    if weights.len() > u32::MAX as usize {
        return Err(Error::Invalid("the rarer class has over 2^31 scores; use batches".into()));
    }
    let (index, step_count) = (OrdinalIndex::new(ordinals), weights.len());

    let mut steps = memory::zeroed::<u32>(rows.len());
    // Each task clears and adds a table of its own, so it needs many rows for each step.
    let grain = (6 * step_count).min(rows.len() / 2).max(rows.len() / 64).max(GRAIN);
    threads::for_each_ordered(
        threads::spans_of(&mut steps, grain),
        |(range, steps)| {
            let (first, mut others) = (range.start, memory::zeroed::<f64>(step_count));
            let mut buffer = [0.0; BLOCK];
            for_each_ranked_block(rows, range, |block, ordinals: &[O]| {
                threads::checkpoint()?;
                let steps = &mut steps[block.start - first..][..block.len];
                index.map(ordinals, &[], steps, |below, is_tied| {
                    2 * below as u32 + u32::from(is_tied)
                });
                memory::prefetch_all(&others, steps);
                let weights = block.class_weights(!positive, &mut buffer);
                steps.iter().zip(weights).for_each(|(&step, w)| others[step as usize] += w);
                Ok(())
            })?;
            Ok(others)
        },
        |others| {
            let class = usize::from(!positive);
            weights.iter_mut().zip(others).for_each(|(step, more)| step[class] += more);
            Ok(())
        },
    )?;
    Ok((steps, weights))
}
