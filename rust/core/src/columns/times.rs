//! A borrowed column of times, read as seconds since 1970.

use std::ops::Range;

use super::{Column, with_slice};
use crate::error::same_length;
use crate::{Error, Result, simd};

/// From 1980 to 2200. Milliseconds read as seconds lie above this; days, hours, and seconds read
/// as a finer unit lie below.
const PLAUSIBLE: Range<f64> = 315_532_800.0..7_258_118_400.0;
const SECOND: i64 = 1_000_000_000;

/// What the numbers in a column of times count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ticks {
    /// Seconds since 1970. They name instants, as times with a zone do.
    EpochSeconds,
    /// The ticks since 1970 of a datetime type. The least `i64` is not a time (NaT).
    Datetime {
        /// The length of one tick.
        nanoseconds: i64,
        /// Whether the ticks count in UTC, rather than on a clock of unknown zone.
        zoned: bool,
    },
}

impl Ticks {
    /// Whether the times are instants. Those that are not can only be compared with their like.
    pub fn is_zoned(self) -> bool {
        !matches!(self, Self::Datetime { zoned: false, .. })
    }
}

/// When each row happened.
#[derive(Clone, Debug)]
pub struct Times<'a> {
    column: Column<'a>,
    ticks: Ticks,
    is_constant: bool,
}

impl<'a> Times<'a> {
    /// A time for each row.
    pub fn new(column: Column<'a>, ticks: Ticks) -> Self {
        Self { column, ticks, is_constant: false }
    }

    /// One time for every row.
    pub fn constant(name: &'a str, time: &'a f64, ticks: Ticks) -> Self {
        Self { column: Column::new(name, std::slice::from_ref(time)), ticks, is_constant: true }
    }

    /// What errors call the column.
    pub fn name(&self) -> &'a str {
        self.column.name()
    }

    pub(crate) fn is_zoned(&self) -> bool {
        self.ticks.is_zoned()
    }

    /// Refuses times that do not pair with the rows of `column`.
    pub(crate) fn pair_with(&self, column: &Column) -> Result<()> {
        if self.is_constant { Ok(()) } else { same_length(self.column.extent(), column.extent()) }
    }

    /// Reads up to a block of rows from `start` on, refusing the first that is not plausible.
    pub(crate) fn read(&self, start: usize, seconds: &mut [f64]) -> Result<()> {
        if self.is_constant {
            seconds.fill(self.column.get(0));
        } else {
            self.column.fill(start, seconds, |chunk, rows, seconds| {
                with_slice!(chunk, rows, ticks => simd::map(ticks, seconds, |tick| tick as f64));
            });
        }
        // Whole seconds stay exact, so they are the same in every unit.
        match self.ticks {
            Ticks::EpochSeconds | Ticks::Datetime { nanoseconds: SECOND, .. } => {}
            Ticks::Datetime { nanoseconds, .. } if SECOND % nanoseconds.max(1) == 0 => {
                let in_a_second = SECOND as f64 / nanoseconds as f64;
                simd::apply(seconds, move |ticks| ticks / in_a_second);
            }
            Ticks::Datetime { nanoseconds, .. } => {
                let length = nanoseconds as f64 / SECOND as f64;
                simd::apply(seconds, move |ticks| ticks * length);
            }
        }
        let is_bad = |time: f64| !PLAUSIBLE.contains(&time);
        if !simd::any(seconds, seconds, move |time, _| is_bad(time)) {
            return Ok(());
        }
        let i = seconds.iter().position(|&time| is_bad(time)).unwrap_or(0);
        Err(self.refuse(if self.is_constant { 0 } else { start + i }, seconds[i]))
    }

    #[cold]
    fn refuse(&self, row: usize, seconds: f64) -> Error {
        const MISSING: &str = "drop or fill the rows that have no time";
        match self.ticks {
            _ if seconds.is_nan() => self.column.refuse(row, MISSING),
            Ticks::EpochSeconds => self.column.refuse(
                row,
                "numbers are read as seconds since 1970, and must fall in the years 1980 to 2199; \
                 convert milliseconds or any other unit first",
            ),
            _ if self.column.get(row) == i64::MIN as f64 => {
                Error::bad_value(self.name(), row, "NaT", MISSING)
            }
            Ticks::Datetime { zoned, .. } => Error::bad_value(
                self.name(),
                row,
                show_time(seconds, zoned),
                "times must fall in the years 1980 to 2199; \
                 check the unit in which these were converted",
            ),
        }
    }
}

/// A time as messages show it.
pub(crate) fn show_time(seconds: f64, zoned: bool) -> String {
    const YEAR_10000: f64 = 253_402_300_800.0;
    if !(0.0..YEAR_10000).contains(&seconds) {
        return format!("{seconds:?} seconds from 1970");
    }
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds as u64);
    let text = humantime::format_rfc3339_seconds(time).to_string();
    if zoned { text } else { text.replace('Z', "") }
}
