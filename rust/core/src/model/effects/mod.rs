//! What each segment adds to the curve: a sum of offsets and slopes in logit space.

mod stored;

use std::ops::{Add, AddAssign};

use bytemuck::{Pod, Zeroable};

use crate::columns::BLOCK;
use crate::keys::{Fields, Tuples};
use crate::simd;
use crate::simd::math::{at_least, exp, power_of_two};

/// The least total slope. A higher score must give a higher rate in every segment, or ads would
/// tie.
pub(crate) const MIN_SLOPE: f64 = 0.05;

/// A line in the curve's value: `offset + slope × value`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Zeroable, Pod)]
#[repr(C)]
pub(crate) struct Effect {
    pub offset: f64,
    pub slope: f64,
}

impl Add for Effect {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { offset: self.offset + other.offset, slope: self.slope + other.slope }
    }
}

impl AddAssign for Effect {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Effect {
    /// The logit at `value` when this is a segment's total effect.
    #[inline(always)]
    pub fn logit(self, value: f64) -> f64 {
        self.offset + at_least(self.slope, MIN_SLOPE) * value
    }

    /// The rate at `value`.
    pub fn rate(self, value: f64) -> f64 {
        Self::rate_at_odds_against(exp(-self.logit(value)))
    }

    /// An ad predicted at 0 never wins again, so the range is squeezed to what float32 can tell
    /// from 0 and 1. Squeezing, unlike clipping, keeps the order.
    #[inline(always)]
    pub fn rate_at_odds_against(odds: f64) -> f64 {
        const LEAST: f64 = f32::MIN_POSITIVE as f64;
        const GREATEST: f64 = 1.0 - power_of_two(-24);
        LEAST + GREATEST / (1.0 + odds)
    }
}

/// The effects of the combinations of several fields.
#[derive(Clone, Debug)]
pub(crate) struct Cross {
    /// Positions among the model's fields.
    pub fields: Vec<usize>,
    pub tuples: Tuples,
    /// By tuple number. The first, for unseen combinations, is zero.
    pub effects: Vec<Effect>,
}

#[derive(Clone, Debug)]
pub(crate) struct Effects {
    pub fields: Fields,
    /// The effect that all rows share.
    pub base: Effect,
    /// For each field, by code. The first, for unseen keys, is zero.
    pub by_field: Vec<Vec<Effect>>,
    pub crosses: Vec<Cross>,
}

impl Effects {
    /// The effects of a model without segments: the curve's value is the logit.
    pub fn none() -> Self {
        let base = Effect { offset: 0.0, slope: 1.0 };
        Self { fields: Fields::default(), base, by_field: Vec::new(), crosses: Vec::new() }
    }

    /// The rate where the curve has `value`, given the segment's code in each field.
    pub fn rate(&self, codes: &[u32], value: f64) -> f64 {
        self.total(codes).rate(value)
    }

    /// Turns up to a block of the curve's `values` into rates.
    pub fn apply(&self, codes: &[[u32; BLOCK]], values: &mut [f64]) {
        let totals = &mut [Effect::default(); BLOCK][..values.len()];
        self.totals(codes, totals);
        // Each step is a loop of its own, since the processor overlaps only short ones.
        simd::update(values, totals, |value, total| -total.logit(value));
        simd::apply(values, exp);
        simd::apply(values, Effect::rate_at_odds_against);
    }

    /// The total effect of one segment, given its code in each field.
    fn total(&self, codes: &[u32]) -> Effect {
        let of_fields =
            self.by_field.iter().zip(codes).map(|(effects, &code)| effects[code as usize]);
        let of_crosses = self
            .crosses
            .iter()
            .map(|cross| cross.effects[cross.tuples.number(|i| codes[cross.fields[i]]) as usize]);
        of_fields.chain(of_crosses).fold(self.base, Effect::add)
    }

    /// [`Self::total`] for a block of rows.
    fn totals(&self, codes: &[[u32; BLOCK]], totals: &mut [Effect]) {
        let add = |totals: &mut [Effect], effects: &[Effect], numbers: &[u32]| {
            totals
                .iter_mut()
                .zip(numbers)
                .for_each(|(total, &number)| *total += effects[number as usize]);
        };
        totals.fill(self.base);
        self.by_field.iter().zip(codes).for_each(|(effects, codes)| add(totals, effects, codes));
        for cross in &self.crosses {
            let numbers = &mut [0; BLOCK][..totals.len()];
            cross.tuples.look_up(|i| &codes[cross.fields[i]], numbers);
            add(totals, &cross.effects, numbers);
        }
    }
}
