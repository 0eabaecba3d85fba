//! Borrowed columns of times and of durations, read as seconds.

use std::ops::Range;

use super::{BLOCK, Column, Domain, Values, with_slice};
use crate::error::same_length;
use crate::simd::{self, memory, vectorized};
use crate::{Error, Result};

/// From 1980 to 2200. Milliseconds read as seconds lie above this; days, hours, and seconds read
/// as a finer unit lie below.
const PLAUSIBLE: Range<f64> = 315_532_800.0..7_258_118_400.0;
const SECOND: i64 = 1_000_000_000;
const NOT_A_TIME: i64 = i64::MIN;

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
    /// Whether each row has a time, where the column's own values do not say.
    presence: Option<Column<'a>>,
}

impl<'a> Times<'a> {
    /// A time for each row.
    pub fn new(column: Column<'a>, ticks: Ticks) -> Self {
        Self { column, ticks, is_constant: false, presence: None }
    }

    /// One time for every row.
    pub fn constant(name: &'a str, time: &'a f64, ticks: Ticks) -> Self {
        Self {
            column: Column::new(name, std::slice::from_ref(time)),
            ticks,
            is_constant: true,
            presence: None,
        }
    }

    /// Marks, with a boolean for each row, those that have a time. NaN and NaT never are one.
    pub fn with_presence(self, presence: Option<Column<'a>>) -> Self {
        Self { presence, ..self }
    }

    /// The column, unless this is one time for every row.
    pub fn column(&self) -> Option<&Column<'a>> {
        (!self.is_constant).then_some(&self.column)
    }

    /// Refuses times on another kind of clock than `other`'s.
    pub(crate) fn compare_with(&self, other: &Self) -> Result<()> {
        if self.is_zoned() == other.is_zoned() {
            return Ok(());
        }
        let (zoned, plain) = if self.is_zoned() { (self, other) } else { (other, self) };
        Err(Error::Invalid(format!(
            "{} has a zone or is in epoch seconds, but {} has no zone; they cannot be compared",
            zoned.name(),
            plain.name()
        )))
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
            return self.fill(seconds);
        }
        read_ticks(&self.column, start, seconds);
        self.finish(seconds, |i| start + i)
    }

    /// Reads the one time of a constant.
    fn fill(&self, seconds: &mut [f64]) -> Result<()> {
        let mut time = [self.column.get(0)];
        self.finish(&mut time, |_| 0).map(|()| seconds.fill(time[0]))
    }

    /// [`Self::read`] of the rows at some `positions` in a block of `rows`.
    pub(crate) fn gather(
        &self,
        rows: Range<usize>,
        positions: &[u16],
        seconds: &mut [f64],
    ) -> Result<()> {
        let seconds = &mut seconds[..positions.len()];
        let Some(column) = self.column() else { return self.fill(seconds) };
        column.gather(rows.clone(), positions, seconds);
        self.finish(seconds, |i| rows.start + usize::from(positions[i]))
    }

    /// Refuses the first time that is missing or not plausible.
    pub fn require_plausible(&self) -> Result<()> {
        super::blocks(0..self.column.len()).try_for_each(|rows| self.check(rows))
    }

    /// The checks of [`Self::read`] alone.
    pub(crate) fn check(&self, rows: Range<usize>) -> Result<()> {
        let Some(column) = self.column() else { return self.read(0, &mut [0.0]) };
        if let Some(Values::I64(ticks)) = column.within_one_chunk(rows.clone()) {
            // A day's margin leaves the rounding at the ends to `read`.
            let [low, high] = [PLAUSIBLE.start + 86_400.0, PLAUSIBLE.end - 86_400.0]
                .map(|seconds| (seconds * SECOND as f64 / self.tick() as f64) as i64);
            // Either a sign or a borrow sets the top bit.
            let faults = vectorized!({
                let (low, high, mut faults) = (low + 1, high, 0);
                for ticks in ticks.chunks(64) {
                    (0..8).for_each(|line| memory::prefetch(ticks, 2 * BLOCK + 8 * line));
                    for &tick in ticks {
                        faults |= tick | tick.wrapping_sub(low) | high.wrapping_sub(tick);
                    }
                }
                faults
            });
            if faults >= 0 {
                return Ok(());
            }
        }
        self.read(rows.start, &mut [0.0; BLOCK][..rows.len()])
    }

    /// The positions, in up to a block of `rows`, of those that have a time.
    pub(crate) fn present<'p>(
        &self,
        rows: Range<usize>,
        positions: &'p mut [u16; BLOCK],
    ) -> Result<&'p [u16]> {
        let has_nat = self.ticks != Ticks::EpochSeconds;
        if has_nat
            && self.presence.is_none()
            && let Some(Values::I64(ticks)) = self.column.within_one_chunk(rows.clone())
        {
            return Ok(simd::positions_of_others(ticks, NOT_A_TIME, positions));
        }
        let flags = &mut [0.0; BLOCK][..rows.len()];
        self.column.fill(rows.start, flags, |chunk, rows, flags| match chunk {
            Values::I64(ticks) if has_nat => {
                simd::map(&ticks[rows], flags, |tick| (tick != NOT_A_TIME).into())
            }
            Values::F64(ticks) => simd::map(&ticks[rows], flags, |tick| (!tick.is_nan()).into()),
            Values::F32(ticks) => simd::map(&ticks[rows], flags, |tick| (!tick.is_nan()).into()),
            _ => flags.fill(1.0),
        });
        if let Some(presence) = &self.presence {
            let marks = &mut [0.0; BLOCK][..rows.len()];
            presence.read(rows.start, marks, Domain::Label)?;
            simd::update(flags, marks, |flag, mark| flag * mark);
        }
        Ok(simd::positive_positions(flags, positions))
    }

    /// The nanoseconds in one tick.
    fn tick(&self) -> i64 {
        match self.ticks {
            Ticks::EpochSeconds => SECOND,
            Ticks::Datetime { nanoseconds, .. } => nanoseconds,
        }
    }

    /// Turns ticks into seconds, refusing the first that is not plausible. `row` says where each
    /// is.
    fn finish(&self, seconds: &mut [f64], row: impl Fn(usize) -> usize) -> Result<()> {
        into_seconds(seconds, self.tick());
        #[expect(clippy::manual_range_contains, reason = "this form has no branch")]
        let is_bad = |time: f64| !((time >= PLAUSIBLE.start) & (time < PLAUSIBLE.end));
        if !simd::any(seconds, seconds, move |time, _| is_bad(time)) {
            return Ok(());
        }
        let i = seconds.iter().position(|&time| is_bad(time)).unwrap_or(0);
        Err(self.refuse(row(i), seconds[i]))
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
            _ if self.column.get(row) == NOT_A_TIME as f64 => {
                Error::bad_value(self.name(), row, "missing (NaT)", MISSING)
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

/// A length of time for each row, which may be negative.
#[derive(Clone, Debug)]
pub struct Durations<'a> {
    /// The ticks. The least `i64` is not a duration (NaT).
    pub column: Column<'a>,
    /// The length of one tick.
    pub nanoseconds: i64,
}

impl Durations<'_> {
    /// Reads up to a block of rows from `start` on, refusing the first that is missing.
    pub(crate) fn read(&self, start: usize, seconds: &mut [f64]) -> Result<()> {
        read_ticks(&self.column, start, seconds);
        let is_missing = |tick: f64| (tick == NOT_A_TIME as f64) | tick.is_nan();
        if simd::any(seconds, seconds, move |tick, _| is_missing(tick)) {
            let row = start + seconds.iter().position(|&tick| is_missing(tick)).unwrap_or(0);
            return Err(Error::bad_value(
                self.column.name(),
                row,
                "NaT",
                "drop or fill the rows that have none",
            ));
        }
        into_seconds(seconds, self.nanoseconds);
        Ok(())
    }
}

fn read_ticks(column: &Column, start: usize, output: &mut [f64]) {
    column.fill(start, output, |chunk, rows, output| match chunk {
        Values::I64(ticks) => simd::map(&ticks[rows], output, simd::math::to_double),
        _ => with_slice!(chunk, rows, ticks => simd::map(ticks, output, |tick| tick as f64)),
    });
}

/// Whole seconds stay exact, so they are the same in every unit.
fn into_seconds(ticks: &mut [f64], nanoseconds: i64) {
    if nanoseconds == SECOND {
        return;
    }
    if SECOND % nanoseconds.max(1) == 0 {
        let in_a_second = SECOND as f64 / nanoseconds as f64;
        simd::apply(ticks, move |ticks| ticks / in_a_second);
    } else {
        let length = nanoseconds as f64 / SECOND as f64;
        simd::apply(ticks, move |ticks| ticks * length);
    }
}

/// Whether a file may hold this time, in seconds since 1970. Zero stands for none.
pub(crate) fn is_storable_time(seconds: f64) -> bool {
    (0.0..=PLAUSIBLE.end).contains(&seconds)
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
