//! Sums that are bound by memory, taken straight from the caller's columns in one pass.
//!
//! Copying into a [`Block`] would cost more than the sum. So the usual log (labels of 0 and 1, float
//! scores and weights) is read in place and checked as it goes. A stretch that is anything else, or
//! fails the check, is read again as blocks, which convert it or name the fault.

use std::ops::Range;

use fearless_simd::{f32x8, f64x8, prelude::*, u8x64, u32x8, u64x8};

use super::number::narrow;
use super::{Block, Rows, Scale, Values, with_slice};
use crate::simd::{LANES, add_lanes, vectorized};
use crate::{Result, tuned};

const STRETCH: usize = tuned(4096, 24);

/// What a row adds to a sum. It must be zero for a score and label of zero.
pub(crate) trait Term: Copy + Sync {
    /// `SOFT` is whether a label may lie between 0 and 1.
    fn of<S: Simd, const SOFT: bool>(self, score: f64x8<S>, label: f64x8<S>) -> f64x8<S>;
}

/// Σ weight, Σ weight × label, and Σ weight × term.
type Totals = [f64; 3];

/// A type of column that is read a vector at a time.
trait Lanes: Copy + Default {
    /// What is kept about the values so far, to check them afterwards.
    type Seen<S: Simd>: Copy;

    fn nothing_seen<S: Simd>(simd: S) -> Self::Seen<S>;

    fn load<S: Simd>(
        simd: S,
        values: &[Self; LANES],
        limit: f64,
        seen: &mut Self::Seen<S>,
    ) -> f64x8<S>;

    /// Whether all were from +0 to `limit`. Such floats order as their bits, and all others are above.
    fn all_within<S: Simd>(seen: Self::Seen<S>, limit: f64) -> bool;
}

impl Lanes for f32 {
    type Seen<S: Simd> = u32x8<S>;

    #[inline(always)]
    fn nothing_seen<S: Simd>(simd: S) -> u32x8<S> {
        u32x8::splat(simd, 0)
    }

    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[f32; LANES], _: f64, seen: &mut u32x8<S>) -> f64x8<S> {
        *seen = seen.max(f32x8::load_array_ref(simd, values).to_bits());
        f64x8::load_array(simd, widened(values))
    }

    #[inline(always)]
    fn all_within<S: Simd>(seen: u32x8<S>, limit: f64) -> bool {
        seen.reduce_max() <= (limit as f32).min(f32::MAX).to_bits()
    }
}

impl Lanes for f64 {
    type Seen<S: Simd> = u64x8<S>;

    #[inline(always)]
    fn nothing_seen<S: Simd>(simd: S) -> u64x8<S> {
        u64x8::splat(simd, 0)
    }

    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[f64; LANES], limit: f64, seen: &mut u64x8<S>) -> f64x8<S> {
        let values = f64x8::load_array_ref(simd, values);
        // Either a sign or a borrow sets the top bit.
        *seen |= values.to_bits() | (u64x8::splat(simd, limit.to_bits()) - values.to_bits());
        values
    }

    #[inline(always)]
    fn all_within<S: Simd>(seen: u64x8<S>, _: f64) -> bool {
        seen.reduce_max() >> 63 == 0
    }
}

#[inline(always)]
fn widened<T: Copy + Into<f64>>(values: &[T; LANES]) -> [f64; LANES] {
    let mut doubles = [0.0; LANES];
    for lane in 0..LANES {
        doubles[lane] = values[lane].into();
    }
    doubles
}

/// Labels that have been checked already.
trait Label: Copy + Default + Into<f64> {
    const SOFT: bool;
}

impl Label for u8 {
    const SOFT: bool = false;
}

impl Label for f64 {
    const SOFT: bool = true;
}

/// The last few of `values`, and then zeros.
#[inline(always)]
fn padded<T: Copy + Default>(values: &[T]) -> [T; LANES] {
    let (mut vector, rest) = ([T::default(); LANES], values.as_chunks::<LANES>().1);
    vector[..rest.len()].copy_from_slice(rest);
    vector
}

struct Sums<S: Simd, P: Lanes, W: Lanes> {
    totals: [f64x8<S>; 3],
    seen: (P::Seen<S>, W::Seen<S>),
}

impl<S: Simd, P: Lanes, W: Lanes> Sums<S, P, W> {
    #[inline(always)]
    fn add<L: Label>(
        &mut self,
        simd: S,
        term: impl Term,
        score: &[P; LANES],
        label: &[L; LANES],
        weight: Option<&[W; LANES]>,
    ) {
        let score = P::load(simd, score, 1.0, &mut self.seen.0);
        let label = f64x8::load_array(simd, widened(label));
        let term = if L::SOFT {
            term.of::<S, true>(score, label)
        } else {
            term.of::<S, false>(score, label)
        };
        let [total, positives, terms] = &mut self.totals;
        match weight {
            None => *terms += term,
            Some(weight) => {
                let weight = W::load(simd, weight, Scale::SAFE_LIMIT, &mut self.seen.1);
                (*total, *positives, *terms) =
                    (*total + weight, *positives + weight * label, *terms + weight * term);
            }
        }
    }
}

/// The totals of some rows, and whether the scores and weights were ordinary. Without weights, only
/// the terms are summed.
fn sum<P: Lanes, L: Label, W: Lanes, const WEIGHTED: bool>(
    term: impl Term,
    scores: &[P],
    labels: &[L],
    weights: &[W],
) -> (Totals, bool) {
    vectorized!(simd => {
        let (term, len) = (term, labels.len());
        let (scores, weights) = (&scores[..len], if WEIGHTED { &weights[..len] } else { weights });
        let blank = || Sums::<_, P, W> { totals: [f64x8::splat(simd, 0.0); 3], seen: (P::nothing_seen(simd), W::nothing_seen(simd)) };
        let (mut sums, mut other_terms) = (blank(), f64x8::splat(simd, 0.0));
        let vectors = scores.as_chunks().0.iter().zip(labels.as_chunks().0);
        if WEIGHTED {
            for ((score, label), weight) in vectors.zip(weights.as_chunks().0) {
                sums.add(simd, term, score, label, Some(weight));
            }
        } else {
            for (score, label) in vectors {
                sums.add(simd, term, score, label, None);
                // Taking turns, an addition does not wait for the one before.
                std::mem::swap(&mut sums.totals[2], &mut other_terms);
            }
        }
        if len % LANES > 0 {
            sums.add(simd, term, &padded(scores), &padded(labels), WEIGHTED.then_some(&padded(weights)));
        }
        let ([total, positives, terms], (scores, weights)) = (sums.totals, sums.seen);
        let is_ordinary = P::all_within(scores, 1.0) && W::all_within(weights, Scale::SAFE_LIMIT);
        ([add_lanes(total), add_lanes(positives), add_lanes(terms + other_terms)], is_ordinary)
    })
}

/// How many of `flags` are 1, unless any is more.
fn count_flags(flags: &[u8]) -> Option<usize> {
    const { assert!(STRETCH / 64 < 256) };
    vectorized!(simd => {
        let (vectors, rest) = flags.as_chunks::<64>();
        let (mut counts, mut all) = (u8x64::splat(simd, 0), u8x64::splat(simd, 0));
        for vector in vectors {
            let vector = u8x64::load_array_ref(simd, vector);
            (counts, all) = (counts + vector, all | vector);
        }
        let count = counts.pairwise_widening_add().reduce_sum();
        let (count, all) = rest.iter().fold((count, all.reduce_max()), |(count, all), &flag| (count.wrapping_add(flag.into()), all | flag));
        (all <= 1).then_some(count.into())
    })
}

/// `labels` as bytes that should be 0 or 1.
fn flags<'a>(labels: Values<'a>, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    match labels {
        Values::Bool(bytes) | Values::U8(bytes) => return Some(bytes),
        Values::I8(bytes) => return Some(bytemuck::cast_slice(bytes)),
        _ => buffer.resize(labels.len(), 0),
    }
    if let Values::Bits { .. } = labels {
        labels.unpack(buffer);
        return Some(buffer);
    }
    with_slice!(labels, 0..labels.len(), values => narrow(values, buffer)).then_some(buffer)
}

fn sum_in_place<P: Lanes>(
    term: impl Term,
    scores: &[P],
    flags: &[u8],
    weights: Option<Values>,
) -> Option<Totals> {
    let positives = count_flags(flags)?;
    let (totals, is_ordinary) = match weights {
        Some(Values::F32(weights)) => sum::<_, _, _, true>(term, scores, flags, weights),
        Some(Values::F64(weights)) => sum::<_, _, _, true>(term, scores, flags, weights),
        Some(_) => return None,
        None => {
            let ([.., terms], is_ordinary) = sum::<_, _, f32, false>(term, scores, flags, &[]);
            ([flags.len() as f64, positives as f64, terms], is_ordinary)
        }
    };
    is_ordinary.then_some(totals)
}

impl Rows<'_> {
    /// The totals of `range`. The rows must be running on labels and probabilities.
    pub(crate) fn sweep(&self, range: Range<usize>, term: impl Term) -> Result<Totals> {
        let (mut totals, mut buffer, mut start) = ([0.0; 3], Vec::new(), range.start);
        let mut add = |more: Totals| totals = std::array::from_fn(|i| totals[i] + more[i]);
        while start < range.end {
            let (scores, labels) =
                (self.score.rest_of_chunk(start), self.label.rest_of_chunk(start));
            let weights = self.weight.map(|weight| weight.rest_of_chunk(start));
            let len = scores
                .len()
                .min(labels.len())
                .min(weights.map_or(STRETCH, |weights| weights.len()));
            let len = len.min(STRETCH).min(range.end - start);
            let flags =
                self.is_as_given().then(|| flags(labels.slice(0..len), &mut buffer)).flatten();
            let in_place = flags.and_then(|flags| match scores {
                Values::F32(scores) => sum_in_place(term, scores, flags, weights),
                Values::F64(scores) => sum_in_place(term, scores, flags, weights),
                _ => None,
            });
            match in_place {
                Some(more) => add(more),
                None => self.for_each_block(start..start + len, |block: &Block| {
                    add(sum::<_, _, _, true>(
                        term,
                        block.scores(),
                        block.labels(),
                        block.weights(),
                    )
                    .0);
                    Ok(())
                })?,
            }
            start += len;
        }
        Ok(totals)
    }
}
