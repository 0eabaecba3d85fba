//! Sums that are bound by memory, taken straight from the caller's columns in one pass.
//!
//! Copying into a [`Block`] would cost more than the sum. So the usual log (labels of 0 and 1,
//! float scores and weights) is read in place and checked as it goes. Blocks convert any other, and
//! name the fault in a stretch that fails the check.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{f32x8, f64x8, prelude::*, u8x64, u32x8, u64x8};

use super::adjust::LEAST_EXPOSURE;
use super::number::narrow;
use super::{Block, Column, Domain, Rows, Scale, Values, with_slice};
use crate::simd::{LANES, add_lanes, memory, vectorized};
use crate::{Result, tuned};

/// What a row adds to a sum.
pub(crate) trait Term {
    /// The most rows between two calls of [`Self::flush`].
    const STRETCH: usize = tuned(8192, 24);

    /// Whether the caller needs Σ weight × label.
    const NEEDS_POSITIVES: bool = false;

    /// Whether the term ignores the label, so that exposures can be read in place as weights.
    const TAKES_EXPOSURE: bool = false;

    /// `sum` plus the weighted terms of `rows`.
    fn add<S: Simd>(&mut self, sum: f64x8<S>, rows: Vectors<S>) -> f64x8<S>;

    /// Follows each stretch, which had this many vectors.
    fn flush(&mut self, _vectors: usize) {}
}

/// Consecutive rows. Some may be padding, with a score and label of zero, which must add nothing.
/// They are checked only afterwards, so no value may cause a panic.
pub(crate) struct Vectors<S: Simd> {
    /// How many vectors came before these in their stretch.
    pub position: usize,
    pub score: f64x8<S>,
    pub label: f64x8<S>,
    pub weight: f64x8<S>,
    /// Whether a label may lie between 0 and 1.
    pub soft: bool,
}

/// What multiplies each row's term.
type Factor = u8;
const ONE: Factor = 0;
const WEIGHT: Factor = 1;
const EXPOSURE: Factor = 2;

const fn limit(factor: Factor) -> f64 {
    if factor == EXPOSURE { Domain::Exposure.bounds().1 } else { Scale::SAFE_LIMIT }
}

/// Σ weight, Σ weight × label if it is needed, and Σ weight × term.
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

    /// Whether all were from +0 to `limit`. Such floats order as their bits, and all others are
    /// above.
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

/// Labels that have been checked already.
trait Label: Copy + Default {
    const SOFT: bool;

    fn load<S: Simd>(simd: S, labels: &[Self; LANES]) -> f64x8<S>;
}

impl Label for u8 {
    const SOFT: bool = false;

    /// A mask, since conversions compete with the additions.
    #[inline(always)]
    fn load<S: Simd>(simd: S, flags: &[u8; LANES]) -> f64x8<S> {
        let flags = u64x8::load_array(simd, widened(flags));
        f64x8::from_bits((u64x8::splat(simd, 0) - flags) & 1f64.to_bits())
    }
}

impl Label for f64 {
    const SOFT: bool = true;

    #[inline(always)]
    fn load<S: Simd>(simd: S, labels: &[f64; LANES]) -> f64x8<S> {
        f64x8::load_array_ref(simd, labels)
    }
}

#[inline(always)]
fn widened<T: Copy + Into<W>, W: Copy + Default>(values: &[T; LANES]) -> [W; LANES] {
    let mut wide = [W::default(); LANES];
    for lane in 0..LANES {
        wide[lane] = values[lane].into();
    }
    wide
}

/// The last few of `values`, and then zeros.
#[inline(always)]
fn padded<T: Copy + Default>(values: &[T]) -> [T; LANES] {
    let (mut vector, rest) = ([T::default(); LANES], values.as_chunks::<LANES>().1);
    vector[..rest.len()].copy_from_slice(rest);
    vector
}

struct Sums<S: Simd, P: Lanes, W: Lanes> {
    vectors: usize,
    totals: [f64x8<S>; 3],
    seen: (P::Seen<S>, W::Seen<S>),
}

impl<S: Simd, P: Lanes, W: Lanes> Sums<S, P, W> {
    #[inline(always)]
    fn add<L: Label, T: Term, const FACTOR: Factor>(
        &mut self,
        simd: S,
        term: &mut T,
        score: &[P; LANES],
        label: &[L; LANES],
        weight: Option<&[W; LANES]>,
    ) {
        const AHEAD: usize = 1024;
        memory::prefetch(score, AHEAD);
        weight.into_iter().for_each(|weight| memory::prefetch(weight, AHEAD));
        let (score, label) = (P::load(simd, score, 1.0, &mut self.seen.0), L::load(simd, label));
        let [total, positives, terms] = &mut self.totals;
        let weight = match weight {
            None => f64x8::splat(simd, 1.0),
            Some(weight) => {
                let weight = W::load(simd, weight, const { limit(FACTOR) }, &mut self.seen.1);
                *total += weight;
                if FACTOR == EXPOSURE {
                    *positives +=
                        weight.simd_lt(LEAST_EXPOSURE).select(label, f64x8::splat(simd, 0.0));
                } else if T::NEEDS_POSITIVES {
                    *positives = weight.mul_add(label, *positives);
                }
                weight
            }
        };
        *terms = term
            .add(*terms, Vectors { position: self.vectors, score, label, weight, soft: L::SOFT });
        self.vectors += 1;
    }
}

/// The totals of some rows, and whether the scores and weights were ordinary. Without weights, only
/// the terms are summed. With exposures, the only positives counted are those that had no chance.
fn sum<P: Lanes, L: Label, W: Lanes, const FACTOR: Factor>(
    term: &mut impl Term,
    scores: &[P],
    labels: &[L],
    weights: &[W],
) -> (Totals, bool) {
    vectorized!(simd => {
        let (term, len) = (&mut *term, labels.len());
        let (scores, weights) =
            (&scores[..len], if FACTOR != ONE { &weights[..len] } else { weights });
        let blank = || Sums::<_, P, W> {
            vectors: 0,
            totals: [f64x8::splat(simd, 0.0); 3],
            seen: (P::nothing_seen(simd), W::nothing_seen(simd)),
        };
        let (mut sums, mut other_terms) = (blank(), f64x8::splat(simd, 0.0));
        let vectors = scores.as_chunks().0.iter().zip(labels.as_chunks().0);
        if FACTOR != ONE {
            for ((score, label), weight) in vectors.zip(weights.as_chunks().0) {
                sums.add::<_, _, FACTOR>(simd, term, score, label, Some(weight));
            }
        } else {
            for (score, label) in vectors {
                sums.add::<_, _, FACTOR>(simd, term, score, label, None);
                // Taking turns, an addition does not wait for the one before.
                std::mem::swap(&mut sums.totals[2], &mut other_terms);
            }
        }
        if len % LANES > 0 {
            sums.add::<_, _, FACTOR>(
                simd,
                term,
                &padded(scores),
                &padded(labels),
                (FACTOR != ONE).then_some(&padded(weights)),
            );
        }
        term.flush(sums.vectors);
        let ([total, positives, terms], (scores, weights)) = (sums.totals, sums.seen);
        let is_ordinary =
            P::all_within(scores, 1.0) && W::all_within(weights, const { limit(FACTOR) });
        ([add_lanes(total), add_lanes(positives), add_lanes(terms + other_terms)], is_ordinary)
    })
}

/// How many of `flags` are 1, unless any is more.
fn count_flags(flags: &[u8]) -> Option<usize> {
    assert!(flags.len() / 64 <= u8::MAX.into());
    vectorized!(simd => {
        let (vectors, rest) = flags.as_chunks::<64>();
        let (mut counts, mut all) = (u8x64::splat(simd, 0), u8x64::splat(simd, 0));
        for vector in vectors {
            let vector = u8x64::load_array_ref(simd, vector);
            (counts, all) = (counts + vector, all | vector);
        }
        let count = counts.pairwise_widening_add().reduce_sum();
        let (count, all) =
            rest.iter().fold((count, all.reduce_max()), |(count, all), &flag| {
                (count.wrapping_add(flag.into()), all | flag)
            });
        (all <= 1).then_some(count.into())
    })
}

/// The labels of `rows` as bytes that should be 0 or 1.
fn flags<'a>(labels: &Column<'a>, rows: Range<usize>, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    match labels.within_one_chunk(rows.clone()) {
        Some(Values::Bool(bytes) | Values::U8(bytes)) => return Some(bytes),
        Some(Values::I8(bytes)) => return Some(bytemuck::cast_slice(bytes)),
        _ => buffer.resize(rows.len(), 0),
    }
    let mut are_flags = true;
    labels.fill(rows.start, buffer, |chunk, rows, flags| match chunk {
        Values::Bool(bytes) => flags.copy_from_slice(&bytes[rows]),
        Values::Bits { .. } => _ = chunk.slice(rows).unpack(flags),
        _ => are_flags &= with_slice!(chunk, rows, values => narrow(values, flags)),
    });
    are_flags.then_some(buffer)
}

/// The floats of `rows` in one piece, so that no result depends on where a column's chunks meet.
fn floats<'a>(
    column: &Column<'a>,
    rows: Range<usize>,
    buffer: &'a mut Vec<f64>,
) -> Option<Values<'a>> {
    if !column.is_float() {
        return None;
    }
    if let Some(values) = column.within_one_chunk(rows.clone()) {
        return Some(values);
    }
    buffer.resize(rows.len(), 0.0);
    if column.is_float32() {
        let singles = &mut bytemuck::cast_slice_mut(buffer)[..rows.len()];
        column.fill(rows.start, singles, join);
        return Some(Values::F32(singles));
    }
    column.fill(rows.start, buffer, join);
    Some(Values::F64(buffer))
}

/// Copies `rows` of a chunk of floats, which are of the type of `output`.
fn join<F: Pod>(chunk: Values, rows: Range<usize>, output: &mut [F]) {
    with_slice!(chunk, rows, values => output.copy_from_slice(bytemuck::cast_slice(values)));
}

fn sum_in_place<P: Lanes>(
    term: &mut impl Term,
    scores: &[P],
    flags: &[u8],
    weights: Option<Values>,
) -> Option<(Totals, bool)> {
    let positives = count_flags(flags)?;
    match weights {
        Some(Values::F32(weights)) => Some(sum::<_, _, _, WEIGHT>(term, scores, flags, weights)),
        Some(Values::F64(weights)) => Some(sum::<_, _, _, WEIGHT>(term, scores, flags, weights)),
        Some(_) => None,
        None => {
            let ([.., terms], is_ordinary) = sum::<_, _, f32, ONE>(term, scores, flags, &[]);
            Some(([flags.len() as f64, positives as f64, terms], is_ordinary))
        }
    }
}

fn sum_exposed<P: Lanes>(
    term: &mut impl Term,
    scores: &[P],
    flags: &[u8],
    exposures: Values,
) -> Option<(Totals, bool)> {
    let positives = count_flags(flags)? as f64;
    let ([exposure, impossible, terms], is_ordinary) = match exposures {
        Values::F32(exposures) => sum::<_, _, _, EXPOSURE>(term, scores, flags, exposures),
        Values::F64(exposures) => sum::<_, _, _, EXPOSURE>(term, scores, flags, exposures),
        _ => return None,
    };
    Some(([exposure, positives, terms], is_ordinary && impossible == 0.0))
}

impl Rows<'_> {
    /// The totals of `range`. The rows must be running on labels and probabilities.
    pub(crate) fn sweep<T: Term>(&self, range: Range<usize>, term: &mut T) -> Result<Totals> {
        let (mut totals, mut buffers) = ([0.0; 3], (Vec::new(), Vec::new(), Vec::new()));
        let mut add = |more: Totals| totals = std::array::from_fn(|i| totals[i] + more[i]);
        let is_exposed = T::TAKES_EXPOSURE && self.exposure.is_some() && self.weight.is_none();
        let is_plain =
            if is_exposed { self.with_exposure(None).is_as_given() } else { self.is_as_given() };
        for start in range.clone().step_by(T::STRETCH) {
            let rows = start..range.end.min(start + T::STRETCH);
            let mut in_place = || {
                let flags = flags(self.label, rows.clone(), &mut buffers.0)?;
                let weights = match self.weight.or(self.exposure) {
                    Some(weight) => Some(floats(weight, rows.clone(), &mut buffers.1)?),
                    None => None,
                };
                match (floats(self.score, rows.clone(), &mut buffers.2)?, is_exposed) {
                    (Values::F32(scores), false) => sum_in_place(term, scores, flags, weights),
                    (Values::F64(scores), false) => sum_in_place(term, scores, flags, weights),
                    (Values::F32(scores), true) if T::TAKES_EXPOSURE => {
                        sum_exposed(term, scores, flags, weights?)
                    }
                    (Values::F64(scores), true) if T::TAKES_EXPOSURE => {
                        sum_exposed(term, scores, flags, weights?)
                    }
                    _ => None,
                }
            };
            match is_plain.then(&mut in_place).flatten() {
                Some((more, is_ordinary)) => {
                    if !is_ordinary {
                        // Only −0.0 fails the quick check and passes this one.
                        self.for_each_block(rows, |_| Ok(()))?;
                    }
                    add(more);
                }
                None => self.for_each_block(rows, |block: &Block| {
                    add(sum::<_, _, _, WEIGHT>(
                        term,
                        block.scores(),
                        block.labels(),
                        block.weights(),
                    )
                    .0);
                    Ok(())
                })?,
            }
        }
        Ok(totals)
    }
}
