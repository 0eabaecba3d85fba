//! The periods of a log that is read in parts, none of which can tell a silence from rows that
//! another part holds.

use super::period::{Period, joined, periods};
use super::{Clock, HalfLives};
use crate::columns::{Rows, is_storable_time};
use crate::model::file::{Reader, Writer};
use crate::{Error, Result};

const NAME: &str = "timeline";

/// Stays empty without a half-life.
#[derive(Clone, Debug, Default)]
pub(crate) struct Timeline(Vec<Period>);

impl Timeline {
    pub fn of_rows(rows: &Rows, half_lives: HalfLives) -> Result<Self> {
        let timed = rows.times.zip(half_lives.silence());
        timed.map_or(Ok(Vec::new()), |(times, silence)| periods(rows, times, silence)).map(Self)
    }

    pub fn merge(&mut self, other: Self, half_lives: HalfLives) {
        self.0.extend(other.0);
        self.0 = joined(std::mem::take(&mut self.0), half_lives.silence().unwrap_or(0.0));
    }

    /// `clock` as all the rows in one batch would have left it, or the error that they would get.
    pub fn settle(&self, clock: Clock) -> Result<Clock> {
        clock.guarded(&self.0).map_err(|error| match error {
            Error::BadValue { argument, value, rule, .. } => {
                Error::Invalid(format!("{argument}: a row is {value}; {rule}"))
            }
            error => error,
        })
    }

    pub fn write(&self, file: &mut Writer) {
        let numbers = |period: &Period| [period.earliest, period.newest, period.rows as f64];
        file.put::<f64, _>(NAME, &self.0.iter().map(numbers).collect::<Vec<_>>());
    }

    pub fn read(file: &Reader) -> Result<Self> {
        let period = |[earliest, newest, rows]: [f64; 3]| Period {
            earliest,
            newest,
            rows: rows as u64,
            first: (0, earliest),
        };
        let periods: Vec<_> = file.get::<f64, _>(NAME)?.into_iter().map(period).collect();
        let is_valid =
            |own: &Period| is_storable_time(own.earliest) && is_storable_time(own.newest);
        file.require(NAME, periods.iter().all(is_valid)).map(|()| Self(periods))
    }
}
