//! What each segment adds to the curve: a sum of offsets and slopes in logit space.

mod stored;

use std::ops::{Add, AddAssign};

use bytemuck::{Pod, Zeroable};

use super::rates::{GREATEST_RATE, LEAST_RATE};
use crate::columns::BLOCK;
use crate::keys::{Fields, Tuples};
use crate::simd;
use crate::simd::math::{at_least, at_most, exp};

/// The least total slope. A higher score must give a higher rate in every segment, or ads would
/// tie.
pub(crate) const MIN_SLOPE: f64 = 0.05;

/// The curve's values fall in three zones: below, within and above a reach either side of zero.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Zones {
    pub reach: f64,
}

impl Zones {
    /// How much of the way from zero to `value` lies in each zone.
    #[inline(always)]
    pub fn split(self, value: f64) -> [f64; 3] {
        let middle = at_most(at_least(value, -self.reach), self.reach);
        [at_most(value + self.reach, 0.0), middle, at_least(value - self.reach, 0.0)]
    }
}

/// A broken line in the curve's value: its height at zero, and its slope in each zone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Zeroable, Pod)]
#[repr(C, align(32))]
pub(crate) struct Effect {
    pub offset: f64,
    pub slopes: [f64; 3],
}

impl Add for Effect {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let ([a, b, c], [d, e, f]) = (self.slopes, other.slopes);
        Self { offset: self.offset + other.offset, slopes: [a + d, b + e, c + f] }
    }
}

impl AddAssign for Effect {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Effect {
    /// The line's height at `value`.
    #[inline(always)]
    pub fn at(self, zones: Zones, value: f64) -> f64 {
        let ([low, middle, high], [a, b, c]) = (zones.split(value), self.slopes);
        self.offset + (a * low + b * middle + c * high)
    }

    /// A segment's total effect as it is applied: no slope is under the floor.
    #[inline(always)]
    pub fn floored(self) -> Self {
        let [a, b, c] = self.slopes;
        let slopes = [at_least(a, MIN_SLOPE), at_least(b, MIN_SLOPE), at_least(c, MIN_SLOPE)];
        Self { slopes, ..self }
    }

    /// The rate, squeezed away from 0 and 1. Squeezing, unlike clipping, keeps the order.
    #[inline(always)]
    pub fn rate_at_odds_against(odds: f64) -> f64 {
        LEAST_RATE + GREATEST_RATE / (1.0 + odds)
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

impl Cross {
    /// The number of the combination in a segment that has these codes, one for every field.
    #[inline]
    pub fn number(&self, codes: &[u32]) -> u32 {
        self.tuples.number(|i| codes[self.fields[i]])
    }
}

/// Moves in logit, for all rows and for each key of each field.
#[derive(Clone, Debug)]
pub(crate) struct Shifts {
    pub overall: f64,
    /// For each field, by code.
    pub by_field: Vec<Vec<f64>>,
}

impl Shifts {
    /// The shift of one segment, given its code in each field.
    pub fn total(&self, codes: &[u32]) -> f64 {
        let of_fields = self.by_field.iter().zip(codes).map(|(own, &code)| own[code as usize]);
        self.overall + of_fields.sum::<f64>()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Effects {
    pub fields: Fields,
    pub zones: Zones,
    /// The effect that all rows share.
    pub base: Effect,
    /// For each field, by code. The first is for unseen keys.
    pub by_field: Vec<Vec<Effect>>,
    pub crosses: Vec<Cross>,
    /// The part of those offsets that is the quick correction, kept only to explain them.
    pub recent: Option<Shifts>,
}

impl Effects {
    /// The effects of a model without segments: the curve's value is the logit.
    pub fn none() -> Self {
        Self {
            fields: Fields::default(),
            zones: Zones::default(),
            base: Effect { offset: 0.0, slopes: [1.0; 3] },
            by_field: Vec::new(),
            crosses: Vec::new(),
            recent: None,
        }
    }

    /// Adds a quick correction to the offsets.
    pub fn shift(&mut self, shifts: Shifts) {
        self.base.offset += shifts.overall;
        for (effects, shifts) in self.by_field.iter_mut().zip(&shifts.by_field) {
            effects.iter_mut().zip(shifts).for_each(|(effect, shift)| effect.offset += shift);
        }
        self.recent = Some(shifts);
    }

    /// The logit where the curve has `value`, given the segment's code in each field.
    #[inline]
    pub fn logit(&self, codes: &[u32], value: f64) -> f64 {
        self.total(codes).floored().at(self.zones, value)
    }

    /// The rate there.
    pub fn rate(&self, codes: &[u32], value: f64) -> f64 {
        Effect::rate_at_odds_against(exp(-self.logit(codes, value)))
    }

    /// Turns up to a block of the curve's `values` into rates.
    pub fn apply(&self, codes: &[[u32; BLOCK]], values: &mut [f64]) {
        let zones = self.zones;
        if self.by_field.is_empty() {
            let total = self.base.floored();
            simd::apply(values, move |value| -total.at(zones, value));
        } else {
            let totals = &mut [self.base; BLOCK][..values.len()];
            self.add_to(codes, totals);
            simd::update(values, totals, move |value, total| -total.floored().at(zones, value));
        }
        // Each step is a loop of its own, since the processor overlaps only short ones.
        simd::apply(values, exp);
        simd::apply(values, Effect::rate_at_odds_against);
    }

    /// The total effect of one segment, given its code in each field.
    pub fn total(&self, codes: &[u32]) -> Effect {
        let of_fields =
            self.by_field.iter().zip(codes).map(|(effects, &code)| effects[code as usize]);
        let of_crosses =
            self.crosses.iter().map(|cross| cross.effects[cross.number(codes) as usize]);
        of_fields.chain(of_crosses).fold(self.base, Effect::add)
    }

    /// Adds the effects of a block of rows' keys to their `totals`.
    fn add_to(&self, codes: &[[u32; BLOCK]], totals: &mut [Effect]) {
        let add = |totals: &mut [Effect], effects: &[Effect], numbers: &[u32]| {
            simd::vectorized!({
                for (total, &number) in totals.iter_mut().zip(numbers) {
                    *total += effects[number as usize];
                }
            });
        };
        self.by_field.iter().zip(codes).for_each(|(effects, codes)| add(totals, effects, codes));
        for cross in &self.crosses {
            let numbers = &mut [0; BLOCK][..totals.len()];
            cross.tuples.look_up(|i| &codes[cross.fields[i]], numbers);
            add(totals, &cross.effects, numbers);
        }
    }
}
