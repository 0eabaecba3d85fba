//! What the pass over the clicks keeps for a delay curve. Delays and ages are shares of the window.

use std::ops::Range;

use super::clicks::{Clicks, Conversion, GRAIN, Scratch};
use super::grid::{self, POINTS};
use crate::bins::KeyNumbers;
use crate::columns::{BLOCK, Column, Domain, Scale, blocks};
use crate::keys::IdTable;
use crate::simd::math::{at_least, at_most};
use crate::simd::vectorized;
use crate::tally::Sums;
use crate::{Result, threads};

/// A conversion that has weight.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub delay: f64,
    pub age: f64,
    pub weight: f64,
    pub segment: u32,
}

impl Event {
    /// The points from which, and up to which, it is at risk; `None` if it lies in a step that its
    /// click has not yet lived through.
    #[inline(always)]
    pub fn span(&self) -> Option<(usize, usize)> {
        let (first, last) = (grid::covering(self.delay), grid::reached(self.age));
        (first <= last).then_some((first, last))
    }
}

/// The sums of all conversions.
pub(super) struct Totals {
    pub weight: f64,
    squares: f64,
    /// Σ weight × delay.
    pub delays: f64,
    pub oldest: f64,
    /// For each point, the weight of those whose span starts there, and ends there.
    pub ends: Vec<[f64; 2]>,
    /// For each point, the longest delay in the step that ends there.
    pub longest: Vec<f64>,
}

impl Totals {
    #[inline(always)]
    fn add(&mut self, event: &Event) {
        self.weight += event.weight;
        self.squares += event.weight * event.weight;
        self.delays += event.weight * event.delay;
        self.oldest = at_least(event.age, self.oldest);
        if let Some((first, last)) = event.span() {
            self.ends[first][0] += event.weight;
            self.ends[last][1] += event.weight;
            self.longest[first] = at_least(event.delay, self.longest[first]);
        }
    }

    /// Weights are sampling weights, so this much of them is the evidence of one conversion.
    pub fn unit(&self) -> f64 {
        self.squares / self.weight
    }
}

pub(super) struct Gathered {
    pub all: Totals,
    /// Kept only where there are segments.
    pub events: Vec<Event>,
    /// The clicks that have not converted, if they were asked for. The high half of an id is a segment,
    /// and the rows of one have nearly the same age, which is their score.
    pub waiting: IdTable<Sums>,
}

impl Gathered {
    fn blank() -> Self {
        let all = Totals {
            weight: 0.0,
            squares: 0.0,
            delays: 0.0,
            oldest: 0.0,
            ends: vec![[0.0; 2]; POINTS],
            longest: vec![0.0; POINTS],
        };
        Self { all, events: Vec::new(), waiting: IdTable::default() }
    }

    pub fn new(
        clicks: &Clicks,
        weight: Option<(&Column, Scale)>,
        segments: Option<&KeyNumbers>,
        with_waiting: bool,
    ) -> Result<Self> {
        let len = clicks.column()?.len();
        // A task's table of waiting clicks is as large for few rows as for many.
        let tasks = if with_waiting && segments.is_some() { 4 } else { 32 };
        let ranges = threads::spans(len, GRAIN.max(len / tasks));
        let parts = threads::map(ranges, |range| {
            Self::of_range(clicks, weight, segments, with_waiting, range)
        })?;
        Ok(parts.into_iter().reduce(Self::joined).unwrap_or_else(Self::blank))
    }

    fn of_range(
        clicks: &Clicks,
        weight: Option<(&Column, Scale)>,
        numbers: Option<&KeyNumbers>,
        with_waiting: bool,
        range: Range<usize>,
    ) -> Result<Self> {
        let (mut own, mut scratch, window) =
            (Self::blank(), Scratch::new(), clicks.window_microseconds() as f64);
        let (mut weights, mut unconverted, mut segments) = ([1.0; BLOCK], [0.0; BLOCK], [0; BLOCK]);
        let first = range.start;
        for rows in blocks(range) {
            let (start, len) = (rows.start, rows.len());
            if let Some((column, scale)) = weight {
                scale.read(column, start, &mut weights[..len], Domain::Weight)?;
            }
            numbers.map_or(Ok(()), |numbers| numbers.read(start, &mut segments[..len]))?;
            if with_waiting {
                unconverted = weights;
            }
            clicks.click_time.check(rows.clone())?;
            if clicks.now.column().is_some() || start == first {
                clicks.now.check(rows.clone())?;
            }
            clicks.for_each_conversion(
                rows.clone(),
                &mut scratch,
                |Conversion { position, delay, age }| {
                    let (weight, segment) = (weights[position], segments[position]);
                    let event = Event {
                        delay: delay as f64 / window,
                        age: age as f64 / window,
                        weight,
                        segment,
                    };
                    if weight > 0.0 {
                        own.all.add(&event);
                        if numbers.is_some() {
                            own.events.push(event);
                        }
                    }
                    unconverted[position] = 0.0;
                },
            )?;
            if with_waiting {
                let (clicked, now) = clicks.read_until(clicks.now, rows, &mut scratch)?;
                own.add_waiting(
                    (clicked, now),
                    1e6 / window,
                    numbers.map(|_| &segments),
                    &unconverted,
                );
            }
        }
        Ok(own)
    }

    fn add_waiting(
        &mut self,
        (clicked, now): (&mut [f64], &[f64]),
        per_second: f64,
        segments: Option<&[u32; BLOCK]>,
        weights: &[f64; BLOCK],
    ) {
        let (ages, ids) = (clicked, &mut [0; BLOCK][..now.len()]);
        vectorized!({
            // Without segments, neighbouring rows go to different copies, and do not wait for each other.
            let (per_second, copies) = (per_second, if segments.is_some() { 0 } else { 3 });
            let rows = ages.iter_mut().zip(now).zip(segments.unwrap_or(&[0; BLOCK]));
            for (i, (id, ((age, &now), &segment))) in ids.iter_mut().zip(rows).enumerate() {
                *age = at_most(at_least((now - *age) * per_second, 0.0), 1.0);
                *id = u64::from(segment) << 32
                    | (grid::reached(*age) as u64 + 1) << (copies & 2)
                    | i as u64 & copies;
            }
        });
        self.waiting.add_all(ids, |i| {
            let weight = weights[i % BLOCK];
            Sums { weight, positives: 0.0, predicted: weight * ages[i] }
        });
    }

    fn joined(mut self, later: Self) -> Self {
        let (own, more) = (&mut self.all, later.all);
        (own.weight, own.squares) = (own.weight + more.weight, own.squares + more.squares);
        (own.delays, own.oldest) = (own.delays + more.delays, own.oldest.max(more.oldest));
        own.ends
            .as_flattened_mut()
            .iter_mut()
            .zip(more.ends.as_flattened())
            .for_each(|(own, more)| *own += more);
        own.longest.iter_mut().zip(more.longest).for_each(|(own, more)| *own = own.max(more));
        self.events.extend(later.events);
        later.waiting.iter().for_each(|(id, sums)| *self.waiting.entry(id) += sums);
        self
    }

    /// Numbers the events' segments, which are below `count`, from 1. Returns the old number for each
    /// new one, and the new one, or 0, for each old.
    pub fn renumber(&mut self, count: usize) -> (Vec<u32>, Vec<u32>) {
        let (mut used, mut renumbered) = (Vec::new(), vec![0; count]);
        for event in &mut self.events {
            let number = &mut renumbered[event.segment as usize];
            if *number == 0 {
                used.push(event.segment);
                *number = used.len() as u32;
            }
            event.segment = *number;
        }
        (used, renumbered)
    }
}
