//! Bayes-SIR: smoothed isotonic regression for each segment, of rates that are shrunk towards
//! those of the other segments.
//!
//! Scores are cut into ranges that all segments share. In each, the segments' rates are taken to
//! come from a beta distribution, and a segment's rate is its posterior mean. SIR then pools those
//! rates and joins them. Two things are added so that nothing needs tuning:
//!
//! - Within a range, rates follow the curve of all rows. So a wide range does not flatten the
//!   curve, and a segment is not blamed for where in the range its scores lie.
//! - There are 1, 2, 4 and 8 ranges in turn, and each segment averages the four results by how well
//!   they explain its rows.
//!
//! With a fast half-life, the quick correction is then built into the knots.

mod bins;
mod prior;

use self::bins::Bins;
use self::prior::{Group, Prior};
use super::pooled::recent_shifts;
use super::segment_tally::SegmentTally;

use crate::keys::{Segments, TypedKey};
use crate::limits::MAX_FIELDS;
use crate::model::{Part, Shifts};

use crate::simd::math::{logit, sigmoid};
use crate::tally::{SampleSums, by_segment, total};
use crate::{Model, Result, threads, tuned};

const LEVELS: usize = 4;
const MOST_RANGES: usize = 1 << (LEVELS - 1);
/// One number for each level; zero for those that have more ranges than there are bins.
type ByLevel = [f64; LEVELS];

/// Segments that are worth a thread.
const GRAIN: usize = tuned(256, 2);
/// Steps of expectation-maximisation for how common each number of ranges is.
const SHARE_STEPS: usize = 50;

pub(super) fn fit(tally: &SegmentTally) -> Result<Model> {
    let cells = tally.by_segment.in_order();
    let segments: Vec<_> = by_segment(&cells).collect();
    let totals: Vec<SampleSums> = segments.iter().map(|cells| total(cells)).collect();
    let overall = tally.by_score.total();
    let sampling =
        tally.sampling(if totals.is_empty() { std::slice::from_ref(&overall) } else { &totals });
    let bins = Bins::new(tally, &overall, sampling.unit(&overall))?;

    let ranges = 1 << bins.len().min(MOST_RANGES).ilog2();
    let range_of: Vec<usize> = (0..bins.len()).map(|bin| bin * ranges / bins.len()).collect();
    let mut groups = vec![Group::default(); segments.len() * ranges];
    fill_in_parallel(&mut groups, ranges, |segment, groups| {
        let unit = sampling.unit(&totals[segment]);
        for cell in segments[segment] {
            let (bin, rate) = bins.look_up(cell);
            groups[range_of[bin]] += Group::of(&cell.summary.sums, rate, unit);
        }
    })?;
    let posterior = Posterior::new(&bins, &groups, ranges)?;

    let model = |shifts: Option<&Shifts>| {
        let curve = |i: usize| {
            let number = segments[i][0].segment;
            let codes = tally.segments.tuples.codes(number);
            (number, posterior.curve(Some(i), shifts.map_or(0.0, |shifts| shifts.total(codes))))
        };
        // A wave at a time, since the model holds the curves in half the room.
        let own = threads::spans(segments.len(), 64 * GRAIN).flat_map(|wave| {
            let tasks = threads::split(wave.clone(), wave.len() / GRAIN);
            let curves = threads::uninterrupted(|| {
                threads::map(tasks, |task| Ok(task.map(curve).collect::<Vec<_>>()))
            });
            curves.expect("no task fails").into_iter().flatten()
        });
        let unseen = posterior.curve(None, shifts.map_or(0.0, |shifts| shifts.overall));
        Model::by_segment(&tally.segments, unseen, own)
    };
    let slow = model(None)?;
    let logit_of = |number, score| logit(rate(&slow, &tally.segments, number, score));
    let Some((shifts, converged)) = recent_shifts(tally, logit_of)? else { return Ok(slow) };
    drop(slow);
    Ok(model(Some(&shifts))?.with_converged(converged))
}

/// What `model` predicts for a valid score in one of the `segments` that it was made from.
fn rate(model: &Model, segments: &Segments, number: u32, score: f64) -> f64 {
    let (mut key, dictionaries) = ([TypedKey::MISSING; MAX_FIELDS], &segments.fields.dictionaries);
    for (field, dictionary) in dictionaries.iter().enumerate() {
        key[field] = TypedKey { kind: dictionary.kind(), key: segments.key(number, field) };
    }
    model.predict_one(score, &key[..dictionaries.len()]).expect("the score and the key are valid")
}

/// Has `fill` write `width` items of `output` for each segment.
fn fill_in_parallel<T: Send>(
    output: &mut [T],
    width: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Result<()> {
    let tasks = output.chunks_mut(GRAIN * width).enumerate();
    threads::map(tasks, |(task, output)| {
        (task * GRAIN..).zip(output.chunks_mut(width)).for_each(|(i, output)| fill(i, output));
        Ok(())
    })
    .map(drop)
}

struct Posterior<'a> {
    bins: &'a Bins,
    /// For each segment, its rows in each range of the finest level.
    groups: &'a [Group],
    ranges: usize,
    /// For each way to cut the scores, the prior in each of its ranges.
    levels: Vec<Vec<Prior>>,
    /// The share of segments that each level describes best.
    shares: ByLevel,
    /// For each segment, the likelihood of its rows, relative to the greatest.
    evidence: Vec<ByLevel>,
}

/// A segment's `groups`, joined into `count` ranges.
fn joined(groups: &[Group], count: usize) -> impl Iterator<Item = Group> {
    groups.chunks(groups.len() / count).map(Group::sum)
}

impl<'a> Posterior<'a> {
    fn new(bins: &'a Bins, groups: &'a [Group], ranges: usize) -> Result<Self> {
        let level = |count: usize| {
            let width = ranges / count;
            threads::map(0..count, |range| {
                let part = |own: &[Group]| Group::sum(&own[range * width..][..width]);
                Prior::fit(groups.chunks(ranges).map(part))
            })
        };
        let levels = (0..=ranges.ilog2()).map(|i| level(1 << i)).collect::<Result<Vec<_>>>()?;

        let mut evidence = vec![[0.0; LEVELS]; groups.len() / ranges];
        fill_in_parallel(evidence.as_flattened_mut(), LEVELS, |segment, evidence| {
            let evidence = &mut evidence[..levels.len()];
            for (priors, evidence) in levels.iter().zip(&mut *evidence) {
                let own = joined(&groups[segment * ranges..][..ranges], priors.len());
                *evidence = priors.iter().zip(own).map(|(prior, own)| prior.evidence(own)).sum();
            }
            let best = evidence.iter().copied().fold(f64::MIN, f64::max);
            evidence.iter_mut().for_each(|evidence| *evidence = (*evidence - best).exp());
        })?;
        let shares = shares(&evidence, levels.len())?;
        Ok(Self { bins, groups, ranges, levels, shares, evidence })
    }

    /// The curve of a segment, or of one that has not been seen, with `lift` added to its logits.
    fn curve(&self, segment: Option<usize>, lift: f64) -> Part {
        let no_rows = [Group::default(); MOST_RANGES];
        let groups = segment.map_or(&no_rows[..], |segment| &self.groups[segment * self.ranges..]);
        let (groups, bins) = (&groups[..self.ranges], self.bins.len());
        let mut logits: Vec<f64> = self.bins.logits().iter().map(|logit| logit + lift).collect();
        let chances = segment.map_or(self.shares, |i| chances(self.shares, self.evidence[i]));
        for (priors, chance) in self.levels.iter().zip(chances) {
            let mut shifts = [0.0; MOST_RANGES];
            let own = joined(groups, priors.len());
            for ((shift, prior), own) in shifts.iter_mut().zip(priors).zip(own) {
                *shift = chance * prior.shift(own);
            }
            for (bin, logit) in logits.iter_mut().enumerate() {
                *logit += between_ranges(&shifts[..priors.len()], (bin as f64 + 0.5) / bins as f64);
            }
        }
        let finest = &self.levels[self.levels.len() - 1];
        self.bins.curve(logits.into_iter().enumerate().map(|(bin, logit)| {
            let (range, rate) = (bin * self.ranges / bins, sigmoid(logit));
            // However alike the segments are, a prior knows no more than all their rows do.
            (rate, groups[range].rows + finest[range].rows(rate).min(self.bins.rows[bin]))
        }))
    }
}

/// The chance that each level describes a segment with this `evidence`.
#[inline(always)]
fn chances(shares: ByLevel, evidence: ByLevel) -> ByLevel {
    let joint: ByLevel = std::array::from_fn(|level| shares[level] * evidence[level]);
    let scale = joint.iter().sum::<f64>().recip();
    joint.map(|joint| joint * scale)
}

/// The share of segments that each of the first `levels` describes, by expectation-maximisation.
fn shares(evidence: &[ByLevel], levels: usize) -> Result<ByLevel> {
    // One imagined segment for each level keeps it in play.
    let imagined: ByLevel = std::array::from_fn(|level| f64::from(level < levels));
    let mut shares = imagined;
    for _ in 0..SHARE_STEPS {
        threads::checkpoint()?;
        let counts = evidence.iter().fold(imagined, |counts, &evidence| {
            let chances = chances(shares, evidence);
            std::array::from_fn(|level| counts[level] + chances[level])
        });
        shares = counts.map(|count| count / (evidence.len() + levels) as f64);
    }
    Ok(shares)
}

/// The value at `position`, from 0 to 1, of the straight lines between `values`, which stand at the
/// middles of equal ranges.
fn between_ranges(values: &[f64], position: f64) -> f64 {
    let last = values.len() - 1;
    let place = (position * values.len() as f64 - 0.5).clamp(0.0, last as f64);
    let index = place as u32 as usize;
    let (from, to) = (values[index], values[last.min(index + 1)]);
    from + (place - index as f64) * (to - from)
}
