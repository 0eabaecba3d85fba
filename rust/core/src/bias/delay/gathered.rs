//! What the pass over the clicks keeps for a delay curve. Delays and ages are shares of the window.

use std::cmp::Ordering;
use std::ops::Range;
use std::time::Duration;

use fearless_simd::{f64x2, prelude::*};

use super::clicks::{Clicks, Conversion, GRAIN, Scratch};
use super::grid::{self, POINTS};
use crate::bins::KeyNumbers;
use crate::columns::{BLOCK, Column, Domain, Scale, blocks};
use crate::keys::IdTable;
use crate::simd::math::{at_least, at_most};
use crate::simd::vectorized;
use crate::tally::Sums;
use crate::{Error, Result, threads};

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

/// The latest conversions of clicks that are not mature, which all came `ago` microseconds before
/// now.
#[derive(Clone, Copy)]
struct Latest {
    ago: i64,
    count: u64,
    /// Whether their clicks' ages are all multiples of that.
    is_grid: bool,
}

impl Latest {
    const NONE: Self = Self { ago: i64::MAX, count: 0, is_grid: true };

    fn of(ago: i64, age: i64) -> Self {
        Self { ago, count: 1, is_grid: age.checked_rem(ago) == Some(0) }
    }

    fn joined(self, other: Self) -> Self {
        match self.ago.cmp(&other.ago) {
            Ordering::Less => self,
            Ordering::Greater => other,
            Ordering::Equal => Self {
                count: self.count + other.count,
                is_grid: self.is_grid && other.is_grid,
                ..self
            },
        }
    }
}

/// The sums of all conversions.
pub(super) struct Totals {
    pub weight: f64,
    squares: f64,
    /// Σ weight × delay.
    pub delays: f64,

    /// For each point, the weight of those whose span starts there, and ends there.
    pub ends: Vec<[f64; 2]>,
    /// For each point, the shortest and the longest delay in the step that ends there.
    pub reach: Vec<[f64; 2]>,
    latest: Latest,
}

impl Totals {
    #[inline(always)]
    fn add(&mut self, event: &Event) {
        self.weight += event.weight;
        self.squares += event.weight * event.weight;
        self.delays += event.weight * event.delay;

        if let Some((first, last)) = event.span() {
            self.ends[first][0] += event.weight;
            self.ends[last][1] += event.weight;
            let [shortest, longest] = self.reach[first];
            self.reach[first] = [at_most(event.delay, shortest), at_least(event.delay, longest)];
        }
    }

    /// The age that the clicks of this `share` of the conversions have reached, or of enough of
    /// them.
    pub fn age_reached(&self, share: f64) -> f64 {
        const ENOUGH: f64 = 30.0;
        let (wanted, mut found) = ((share * self.weight).min(ENOUGH * self.unit()), 0.0);
        let point = self.ends.iter().rposition(|ends| {
            found += ends[1];
            found >= wanted
        });
        grid::share(point.unwrap_or(0))
    }

    /// Refuses times that are rounded down to a coarse unit, if now is the start of one that has no
    /// conversions yet. Each click would seem to have had one unit more than it has.
    pub fn require_last_unit(&self, window: Duration) -> Result<()> {
        let (Latest { count, is_grid, .. }, unit) =
            (self.latest, Duration::from_micros(self.latest.ago as u64));
        if count < 10 || !is_grid || unit < window / 1000 {
            return Ok(());
        }
        let unit = humantime::format_duration(unit);
        Err(Error::Invalid(format!(
            "the times seem to be rounded to {unit}, and no conversion is dated now; now must be \
             the last such time whose conversions are all in, so pass one that is {unit} earlier"
        )))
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
    /// The clicks that have not converted, if they were asked for. The high half of an id is a
    /// segment, and the rows of one have nearly the same age, which is their score.
    pub waiting: IdTable<Sums>,
    /// During a pass without segments, their weight and weight × age by point instead.
    unsegmented: Vec<[[f64; 2]; COPIES]>,
}

/// Neighbouring rows go to different copies of a sum, and do not wait for each other.
const COPIES: usize = 4;

#[inline(always)]
fn waiting_id(segment: u32, point: u32) -> u64 {
    u64::from(segment) << 32 | u64::from(point + 1)
}

impl Gathered {
    fn blank() -> Self {
        let all = Totals {
            weight: 0.0,
            squares: 0.0,
            delays: 0.0,
            latest: Latest::NONE,
            ends: vec![[0.0; 2]; POINTS],
            reach: vec![[1.0, 0.0]; POINTS],
        };
        Self { all, events: Vec::new(), waiting: IdTable::default(), unsegmented: Vec::new() }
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
                        if age < window as i64 && age - delay <= own.all.latest.ago {
                            own.all.latest = own.all.latest.joined(Latest::of(age - delay, age));
                        }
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
        Ok(own.settled())
    }

    fn add_waiting(
        &mut self,
        (clicked, now): (&mut [f64], &[f64]),
        per_second: f64,
        segments: Option<&[u32; BLOCK]>,
        weights: &[f64; BLOCK],
    ) {
        let (ages, points) = (clicked, &mut [0; BLOCK][..now.len()]);
        vectorized!({
            let per_second = per_second;
            for ((point, age), &now) in points.iter_mut().zip(&mut *ages).zip(now) {
                *age = at_most(at_least((now - *age) * per_second, 0.0), 1.0);
                *point = grid::reached(*age) as u32;
            }
        });
        let Some(segments) = segments else {
            self.unsegmented.resize(POINTS, [[0.0; 2]; COPIES]);
            let rows = points.iter().zip(&*ages).zip(weights).enumerate();
            return vectorized!(simd => {
                let table = &mut self.unsegmented[..];
                for (i, ((&point, &age), &weight)) in rows {
                    let sums = &mut table[point as usize][i % COPIES];
                    let row = f64x2::load_array(simd, [1.0, age]) * weight;
                    (f64x2::load_array(simd, *sums) + row).store_array(sums);
                }
            });
        };
        let ids = &mut [0; BLOCK][..now.len()];
        for ((id, &segment), &point) in ids.iter_mut().zip(segments).zip(&*points) {
            *id = waiting_id(segment, point);
        }
        self.waiting.add_all(ids, |i| {
            let weight = weights[i % BLOCK];
            Sums { weight, positives: 0.0, predicted: weight * ages[i] }
        });
    }

    /// Moves the unsegmented sums among the waiting ones.
    fn settled(mut self) -> Self {
        for (point, copies) in (0..).zip(std::mem::take(&mut self.unsegmented)) {
            for [weight, predicted] in copies.into_iter().filter(|sums| sums[0] > 0.0) {
                *self.waiting.entry(waiting_id(0, point)) +=
                    Sums { weight, positives: 0.0, predicted };
            }
        }
        self
    }

    fn joined(mut self, later: Self) -> Self {
        let (own, more) = (&mut self.all, later.all);
        (own.weight, own.squares) = (own.weight + more.weight, own.squares + more.squares);
        (own.delays, own.latest) = (own.delays + more.delays, own.latest.joined(more.latest));
        own.ends
            .as_flattened_mut()
            .iter_mut()
            .zip(more.ends.as_flattened())
            .for_each(|(own, more)| *own += more);
        own.reach
            .iter_mut()
            .zip(more.reach)
            .for_each(|(own, more)| *own = [own[0].min(more[0]), own[1].max(more[1])]);
        self.events.extend(later.events);
        later.waiting.iter().for_each(|(id, sums)| *self.waiting.entry(id) += sums);
        self
    }

    /// Numbers the events' segments, which are below `count`, from 1. Returns the old number for
    /// each new one, and the new one, or 0, for each old.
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
