//! A log of clicks and their conversions, as it stands at some time.

use std::ops::Range;
use std::time::Duration;

use crate::columns::{BLOCK, Column, Times, blocks, show_time};
use crate::error::same_length;
use crate::simd::math::to_integer;
use crate::simd::{self, vectorized};
use crate::{Error, Result, threads, tuned};

pub(super) const GRAIN: usize = tuned(1 << 15, 24);

/// When each click happened, and when it converted if it has.
#[derive(Clone, Copy)]
pub struct Clicks<'a> {
    /// A time for each row.
    pub click_time: &'a Times<'a>,
    /// A row without a time here has not converted, and nor has one whose time is after `now`.
    pub conversion_time: &'a Times<'a>,
    /// Up to when conversions are known.
    pub now: &'a Times<'a>,
    /// A conversion that comes later than this after its click does not count.
    pub window: Duration,
}

/// A conversion that counts. Times are in microseconds.
#[derive(Clone, Copy)]
pub(super) struct Conversion {
    /// Its row's place in the block.
    pub position: usize,
    pub delay: i64,
    pub age: i64,
}

/// Where [`Clicks::label`] writes, with an item for each row. Ages are in microseconds, and are
/// negative for a click that had not yet happened.
pub struct WindowLabels<'o> {
    /// 1 for a conversion within the window, and otherwise 0.
    pub label: &'o mut [u8],
    /// How old the click is now.
    pub age: &'o mut [i64],
    /// 1 if its window has closed, and otherwise 0.
    pub mature: &'o mut [u8],
    /// How old it was at the time `since`; empty without one.
    pub earlier_age: &'o mut [i64],
}

/// Writes the microseconds from each of `earlier` to each of `later`. Rounding undoes that of the
/// seconds, so equal times are equal whatever their units.
fn subtract(earlier: &[f64], later: &[f64], lengths: &mut [i64]) {
    vectorized!({
        for ((length, &earlier), &later) in lengths.iter_mut().zip(earlier).zip(later) {
            *length = to_integer((later - earlier) * 1e6);
        }
    });
}

impl<'a> Clicks<'a> {
    /// The column of clicks, with which the other times are checked to pair.
    pub fn column(&self) -> Result<&'a Column<'a>> {
        let one_time = |times: &Times| {
            Error::Invalid(format!("{} must have a time for each row", times.name()))
        };
        let clicks = self.click_time.column().ok_or_else(|| one_time(self.click_time))?;
        self.conversion_time.column().ok_or_else(|| one_time(self.conversion_time))?;
        self.conversion_time.pair_with(clicks)?;
        self.now.pair_with(clicks)?;
        if !clicks.is_empty() {
            self.now.compare_with(self.click_time)?;
        }
        Ok(clicks)
    }

    pub(super) fn window_microseconds(&self) -> i64 {
        self.window.as_micros().try_into().unwrap_or(i64::MAX)
    }

    /// The times of up to a block of `rows`, in seconds: of their clicks, and `then`.
    pub(super) fn read_until<'s>(
        &self,
        then: &Times,
        rows: Range<usize>,
        scratch: &'s mut Scratch,
    ) -> Result<(&'s mut [f64], &'s [f64])> {
        let [clicked, later, _] =
            scratch.seconds.each_mut().map(|seconds| &mut seconds[..rows.len()]);
        self.click_time.read(rows.start, clicked)?;
        then.read(rows.start, later)?;
        Ok((clicked, later))
    }

    /// Writes the ages of those clicks at that time.
    fn read_ages(
        &self,
        then: &Times,
        rows: Range<usize>,
        scratch: &mut Scratch,
        ages: &mut [i64],
    ) -> Result<()> {
        let (clicked, later) = self.read_until(then, rows, scratch)?;
        subtract(clicked, later, ages);
        Ok(())
    }

    /// Calls `visit` on each conversion that counts, in up to a block of `rows`.
    pub(super) fn for_each_conversion(
        &self,
        rows: Range<usize>,
        scratch: &mut Scratch,
        mut visit: impl FnMut(Conversion),
    ) -> Result<()> {
        let positions = self.conversion_time.present(rows.clone(), &mut scratch.positions)?;
        if positions.is_empty() {
            return Ok(());
        }
        // A column without any time has no zone to disagree about.
        self.conversion_time.compare_with(self.click_time)?;
        for (times, seconds) in
            [self.click_time, self.conversion_time, self.now].iter().zip(&mut scratch.seconds)
        {
            times.gather(rows.clone(), positions, seconds)?;
        }
        let ([clicked, converted, now], window) = (&scratch.seconds, self.window_microseconds());
        let [delays, ages] =
            scratch.lengths.each_mut().map(|lengths| &mut lengths[..positions.len()]);
        subtract(clicked, converted, delays);
        subtract(clicked, now, ages);
        for (i, ((&position, &delay), &age)) in
            positions.iter().zip(&*delays).zip(&*ages).enumerate()
        {
            let position = usize::from(position);
            if delay < 0 {
                return Err(self.before_its_click(rows.start + position, converted[i], clicked[i]));
            }
            if delay <= age.min(window) {
                visit(Conversion { position, delay, age });
            }
        }
        Ok(())
    }

    #[cold]
    fn before_its_click(&self, row: usize, converted: f64, clicked: f64) -> Error {
        let zoned = self.click_time.is_zoned();
        let rule = format!(
            "that is {:.6} seconds before its click, at {}; \
             check that the columns are not swapped, and are in one zone",
            clicked - converted,
            show_time(clicked, zoned)
        );
        Error::bad_value(self.conversion_time.name(), row, show_time(converted, zoned), &rule)
    }

    /// Labels each click. With `since`, only conversions after that time count.
    pub fn label(&self, since: Option<&Times>, output: WindowLabels) -> Result<()> {
        let (clicks, window) = (self.column()?, self.window_microseconds());
        if let Some(since) = since.filter(|_| !clicks.is_empty()) {
            since.pair_with(clicks).and_then(|()| since.compare_with(self.now))?;
        }
        let WindowLabels { label, age, mature, earlier_age } = output;
        let lengths =
            [label.len(), age.len(), mature.len(), since.map_or(age.len(), |_| earlier_age.len())];
        lengths
            .into_iter()
            .try_for_each(|len| same_length(("the output", len), clicks.extent()))?;

        let ranges = threads::spans(clicks.len(), GRAIN);
        let lengths = || ranges.clone().map(|rows| rows.len());
        let flags = threads::pieces(label, lengths()).zip(threads::pieces(mature, lengths()));
        let earlier = threads::pieces(
            earlier_age,
            lengths().map(|len| if since.is_some() { len } else { 0 }),
        );
        let tasks = ranges.clone().zip(flags).zip(threads::pieces(age, lengths()).zip(earlier));
        let outcome = threads::map(tasks, |((range, (label, mature)), (age, earlier_age))| {
            let mut scratch = Scratch::new();
            for own in blocks(0..range.len()) {
                let rows = range.start + own.start..range.start + own.end;
                let (label, age) = (&mut label[own.clone()], &mut age[own.clone()]);
                self.read_ages(self.now, rows.clone(), &mut scratch, age)?;
                simd::map(age, &mut mature[own.clone()], move |age| u8::from(age >= window));
                let earlier_age = earlier_age.get_mut(own).unwrap_or_default();
                if let Some(since) = since {
                    self.read_ages(since, rows.clone(), &mut scratch, earlier_age)?;
                    if earlier_age
                        .iter()
                        .zip(&*age)
                        .fold(false, |any, (then, now)| any | (then > now))
                    {
                        return Err(Error::Invalid(format!(
                            "{} is later than {}",
                            since.name(),
                            self.now.name()
                        )));
                    }
                }
                label.fill(0);
                self.for_each_conversion(
                    rows,
                    &mut scratch,
                    |Conversion { position, delay, .. }| {
                        label[position] =
                            earlier_age.get(position).is_none_or(|&then| delay > then).into();
                    },
                )?;
            }
            Ok(())
        });
        outcome.map(drop)
    }
}

/// Buffers that are reused from block to block.
pub(super) struct Scratch {
    positions: [u16; BLOCK],
    seconds: [[f64; BLOCK]; 3],
    lengths: [[i64; BLOCK]; 2],
}

impl Scratch {
    pub fn new() -> Self {
        Self { positions: [0; BLOCK], seconds: [[0.0; BLOCK]; 3], lengths: [[0; BLOCK]; 2] }
    }
}
