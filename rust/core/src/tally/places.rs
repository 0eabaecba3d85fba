//! Sums in an array, by place. Rows that are all alike need only two words for each place.

use std::mem::take;
use std::ops::AddAssign;

use bytemuck::Zeroable;

use super::{Ages, SampleSums, Summary, Sums};
use crate::columns::{BLOCK, Block};
use crate::simd::{self, memory};

/// How many rows and positives there are, among under 2³² rows of weight 1 whose labels are 0 or 1.
/// The rows are in the low half, so that counting both is one addition.
#[derive(Clone, Copy, Zeroable)]
pub(crate) struct WholeCounts(u64);

impl WholeCounts {
    #[inline(always)]
    pub fn of_row(label: f64) -> Self {
        // Of the doubles 0 and 1, only 1 has this bit.
        Self(1 | (label.to_bits() >> 61 & 1) << 32)
    }

    #[inline(always)]
    pub fn rows(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub fn positives(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

impl AddAssign for WholeCounts {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

/// The sums of such rows.
#[derive(Clone, Copy, Zeroable)]
#[repr(align(16))]
pub(crate) struct Counted {
    pub(super) counts: WholeCounts,
    predicted: f64,
}

impl From<Counted> for Sums {
    #[inline(always)]
    fn from(Counted { counts, predicted }: Counted) -> Self {
        Self { weight: counts.rows().into(), positives: counts.positives().into(), predicted }
    }
}

impl From<WholeCounts> for SampleSums {
    #[inline(always)]
    fn from(counts: WholeCounts) -> Self {
        Counted { counts, predicted: 0.0 }.into()
    }
}

impl From<Counted> for SampleSums {
    #[inline(always)]
    fn from(counted: Counted) -> Self {
        let sums = Sums::from(counted);
        let negative_squares = sums.weight - sums.positives;
        Self { sums, positive_squares: sums.positives, negative_squares }
    }
}

/// Each array grows as far as it is used.
pub(crate) struct SumsByPlace<S> {
    counted: Vec<Counted>,
    summaries: Vec<S>,
    /// Every place is below this.
    most: usize,
}

/// What [`SumsByPlace`] came to.
pub(super) enum Summed<S> {
    Counted(Vec<Counted>),
    Summaries(Vec<S>),
}

impl<S: Summary + From<Counted>> SumsByPlace<S> {
    /// Room for up to `most` places, and under 2³² rows.
    pub fn new(most: usize) -> Self {
        Self { counted: Vec::new(), summaries: Vec::new(), most }
    }

    /// Adds each row of `block` at its place, which is below `needed`.
    pub fn add(&mut self, block: &Block, places: &[u32], needed: usize, ages: Option<&Ages>) {
        let (summary, most) = (S::of_row(block), self.most);
        match ages {
            None if !block.weighted && simd::all_binary(block.labels()) => {
                let counted = grown(&mut self.counted, needed, most);
                let counts = &mut [WholeCounts::zeroed(); BLOCK][..block.len];
                simd::map(block.labels(), counts, WholeCounts::of_row);
                let is_large = size_of_val(counted) > 1 << 19;
                let rows = places.iter().zip(&*counts).zip(block.scores());
                for (i, ((&place, &counts), &score)) in rows.enumerate() {
                    if is_large {
                        fetch_ahead(counted, places, i);
                    }
                    let own = &mut counted[place as usize];
                    own.counts += counts;
                    own.predicted += score;
                }
            }
            None => add_each(grown(&mut self.summaries, needed, most), places, summary),
            Some(ages) => add_each(grown(&mut self.summaries, needed, most), places, move |i| {
                summary(i).decayed(ages.factor(i))
            }),
        }
    }

    pub(super) fn finish(mut self) -> Summed<S> {
        if self.summaries.is_empty() {
            return Summed::Counted(self.counted);
        }
        Summed::Summaries(self.take())
    }

    /// The sums by place, which then start again from nothing.
    pub fn take(&mut self) -> Vec<S> {
        let (mut all, counted) = (take(&mut self.summaries), take(&mut self.counted));
        all.resize(all.len().max(counted.len()), S::zeroed());
        all.iter_mut().zip(counted).for_each(|(all, own)| *all += own.into());
        all
    }
}

/// `places`, with at least `len` of them. There will never be more than `most`.
fn grown<T: Zeroable + Copy>(places: &mut Vec<T>, len: usize, most: usize) -> &mut [T] {
    if len > places.capacity() {
        let mut larger = memory::with_capacity(most.min(4 * len));
        larger.extend_from_slice(places);
        *places = larger;
    }
    places.resize(len.max(places.len()), T::zeroed());
    places
}

#[inline(always)]
fn add_each<S: Summary>(sums: &mut [S], places: &[u32], summary: impl Fn(usize) -> S) {
    for (i, &place) in places.iter().enumerate() {
        fetch_ahead(sums, places, i);
        sums[place as usize] += summary(i);
    }
}

/// Starts loading the sums of a row some way after row `i`.
#[inline(always)]
fn fetch_ahead<T>(sums: &[T], places: &[u32], i: usize) {
    const AHEAD: usize = 24;
    memory::prefetch(sums, places.get(i + AHEAD).map_or(0, |&place| place as usize));
}
