//! Counting the pairs of a positive and a negative that the scores put in the right order.
//!
//! Only the smaller class is ever sorted; each row of the other is ranked against it. A handful of
//! rows is not even sorted, but compared with everything.

use fearless_simd::{f64x8, mask64x8, prelude::*};

use super::{Entry, OrdinalIndex, Sorter};
use crate::columns::{BLOCK, Ordinal};
use crate::simd::math::{exponent, power_of_two};
use crate::simd::{self, add_lanes, memory};
use crate::tuned;

/// How far past its rows a [`Class`] is read, so that every load is a whole vector.
pub(crate) const SLACK: usize = 16;

/// The positives or the negatives of some rows. The slices run [`SLACK`] finite values past `len`.
#[derive(Clone, Copy)]
pub(crate) struct Class<'a, O> {
    pub ordinals: &'a [O],
    /// `None` when every weight is 1.
    pub weights: Option<&'a [f64]>,
    pub len: usize,
    pub total: f64,
}

/// The AUC of two classes, neither of them empty, both with weights or both without.
#[inline(always)]
pub(crate) fn auc_of_classes<S: Simd, O: Ordinal>(
    simd: S,
    positives: Class<O>,
    negatives: Class<O>,
) -> f64 {
    const DIRECT_PAIRS: usize = tuned(1 << 16, 12);
    let few_positives = positives.len <= negatives.len;
    let (few, many) = if few_positives { (positives, negatives) } else { (negatives, positives) };
    if few.len > tuned(4 * O::WINDOW, 2) && few.len * many.len > DIRECT_PAIRS {
        return auc_by_index(few, many, few_positives);
    }
    // A pair counts twice if it is in order and once if tied. Against a negative, those are the
    // rows above and not below it: the complements of what `compare` gives.
    let flip = if few_positives { 0 } else { u64::MAX };
    let mut twice_pairs = 0;
    let mut twice_share = f64x8::splat(simd, 0.0);
    for start in (0..many.len).step_by(O::WINDOW) {
        let window = &many.ordinals[start..start + O::WINDOW];
        let present = (1 << (many.len - start).min(O::WINDOW)) - 1;
        let (Some(few_weights), Some(many_weights)) = (few.weights, many.weights) else {
            for ordinal in &few.ordinals[..few.len] {
                let (first, second) = ordinal.compare(simd, window);
                twice_pairs += u64::from(
                    ((first ^ flip) & present | ((second ^ flip) & present) << 32).count_ones(),
                );
            }
            continue;
        };
        let zero = f64x8::splat(simd, 0.0);
        let mut beaten = [zero; 2];
        for (ordinal, &weight) in few.ordinals[..few.len].iter().zip(few_weights) {
            let (first, second) = ordinal.compare(simd, window);
            let weight = f64x8::splat(simd, weight);
            for (half, beaten) in beaten[..O::WINDOW / 8].iter_mut().enumerate() {
                let first =
                    mask64x8::from_bitmask(simd, ((first ^ flip) & present) >> (8 * half) & 0xFF);
                let second =
                    mask64x8::from_bitmask(simd, ((second ^ flip) & present) >> (8 * half) & 0xFF);
                *beaten += first.select(weight, zero) + second.select(weight, zero);
            }
        }
        for (half, &beaten) in beaten[..O::WINDOW / 8].iter().enumerate() {
            // Dividing first keeps the product of two tiny weights from vanishing.
            twice_share += beaten / few.total
                * f64x8::from_slice(simd, &many_weights[start + 8 * half..][..8]);
        }
    }
    match few.weights {
        None => twice_pairs as f64 / (2.0 * few.total * many.total),
        Some(_) => (add_lanes(twice_share) / (2.0 * many.total)).min(1.0),
    }
}

#[inline(never)]
fn auc_by_index<O: Ordinal>(few: Class<O>, many: Class<O>, few_positives: bool) -> f64 {
    let entry = |i: usize| Entry {
        ordinal: few.ordinals[i],
        mass: few.weights.map_or(1.0, |weights| weights[i]),
    };
    let entries: Vec<_> = (0..few.len).map(entry).collect();
    let mut sorter = Sorter::new();
    let index = ClassIndex::new(&[sorter.sort(std::iter::once(&entries[..]))], few_positives);
    let mut beaten = [0.0; BLOCK];
    let mut pairs = 0.0;
    for (block, ordinals) in many.ordinals[..many.len].chunks(BLOCK).enumerate() {
        let beaten = index.in_order(ordinals, &mut beaten);
        pairs += many.weights.map_or_else(
            || simd::sum(beaten),
            |weights| simd::dot(beaten, &weights[block * BLOCK..]),
        );
    }
    index.auc(pairs, many.total)
}

/// One class, sorted, for ranking the rows of the other against.
pub(crate) struct ClassIndex<O> {
    index: OrdinalIndex<O>,
    /// The weight that is in order with a row of each rank: above it if this class is the
    /// positives, and otherwise below. Scaled so that the total is near 1. Empty if the index
    /// instead repeats each ordinal as often as its weight says, so that a rank is a weight: that
    /// saves a cache miss.
    in_order: Vec<f64>,
    positive: bool,
    scaled_total: f64,
    pub total: f64,
}

impl<O: Ordinal> ClassIndex<O> {
    /// An index of the entries of `parts`, which are in order and distinct.
    pub fn new(parts: &[&[Entry<O, f64>]], positive: bool) -> Self {
        let len: usize = parts.iter().map(|part| part.len()).sum();
        if let Some(ordinals) = Self::repeated(parts, len + len / 4) {
            let (total, in_order) = (ordinals.len() as f64, Vec::new());
            return Self {
                index: OrdinalIndex::new(ordinals),
                in_order,
                positive,
                scaled_total: total,
                total,
            };
        }
        let mut ordinals = memory::with_capacity(len + O::WINDOW);
        let mut in_order = memory::with_capacity(len + 2);
        in_order.extend((!positive).then_some(0.0));
        for part in parts {
            ordinals.extend(part.iter().map(|entry| entry.ordinal));
            in_order.extend(part.iter().map(|entry| entry.mass));
        }
        in_order.resize(len + 2, 0.0);

        let mut total = 0.0;
        let accumulate = |weight: &mut f64| {
            total += *weight;
            *weight = total;
        };
        if positive {
            in_order.iter_mut().rev().for_each(accumulate);
        } else {
            in_order.iter_mut().for_each(accumulate);
        }
        let scale = power_of_two(-exponent(total));
        simd::apply(&mut in_order, move |weight| weight * scale);
        Self {
            index: OrdinalIndex::new(ordinals),
            in_order,
            positive,
            scaled_total: total * scale,
            total,
        }
    }

    /// Each ordinal as often as its weight, if all weights are whole and come to at most `most`.
    fn repeated(parts: &[&[Entry<O, f64>]], most: usize) -> Option<Vec<O>> {
        let mut ordinals = memory::with_capacity(most + O::WINDOW);
        for part in parts {
            for &Entry { ordinal, mass } in *part {
                if mass == 1.0 {
                    ordinals.push(ordinal);
                } else if mass.fract() == 0.0 && ordinals.len() as f64 + mass <= most as f64 {
                    ordinals.resize(ordinals.len() + mass as usize, ordinal);
                } else {
                    return None;
                }
            }
        }
        (ordinals.len() <= most).then_some(ordinals)
    }

    pub(super) fn ordinals(&self) -> &[O] {
        self.index.ordinals()
    }

    pub(super) fn bytes(&self) -> usize {
        self.index.bytes() + size_of_val(&self.in_order[..])
    }

    /// For up to a block of rows of the other class, twice the scaled weight in order with each.
    pub fn in_order<'o>(&self, ordinals: &[O], output: &'o mut [f64; BLOCK]) -> &'o [f64] {
        let (index, in_order, output) =
            (&self.index, &self.in_order[..], &mut output[..ordinals.len()]);
        if !in_order.is_empty() {
            index.map(ordinals, in_order, output, move |below, is_tied| {
                in_order[below] + in_order[below + usize::from(is_tied)]
            });
            return output;
        }
        let mut twice_below = [0u32; BLOCK];
        index.map(ordinals, &[], &mut twice_below, move |below, is_tied| {
            (below + if is_tied { index.end_of_tie(below) } else { below }) as u32
        });
        let (base, sign) = if self.positive { (2.0 * self.total, -1.0) } else { (0.0, 1.0) };
        simd::map(&twice_below, output, move |twice_below| base + sign * f64::from(twice_below));
        output
    }

    /// The AUC, from the weighted sum of [`Self::in_order`] over the other class and its total
    /// weight.
    pub fn auc(&self, pairs: f64, other_total: f64) -> f64 {
        (pairs / (2.0 * self.scaled_total * other_total)).clamp(0.0, 1.0)
    }
}
