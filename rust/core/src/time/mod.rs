//! Times, durations, and forgetting by half-life.
//!
//! A row's weight halves with each half-life of its age, and age counts from the newest row.

mod clock;
mod period;
mod timeline;

use std::time::Duration;

pub use clock::HalfLives;
pub(crate) use clock::{Ageing, Alignment, Clock, Fade, Paces};
pub(crate) use timeline::Timeline;

pub use crate::columns::{Durations, Ticks, Times};
use crate::{Error, Result};

/// The duration in `text`, such as "24h", "90m", "1.5 days" or "1h 30m". Errors call it `argument`.
pub fn parse_duration(argument: &str, text: &str) -> Result<Duration> {
    // pandas spells days and weeks in capitals.
    humantime::parse_duration(&text.replace('D', "d").replace('W', "w")).map_err(|reason| {
        Error::Invalid(format!(
            "{argument} must be a duration with a unit, such as \"90m\", \"24h\" or \"7d\"; \
             got {text:?} ({reason})"
        ))
    })
}

/// Refuses new times that have a zone where those so far have none, or the reverse.
pub(crate) fn require_same_zone(so_far: bool, new: bool) -> Result<()> {
    if so_far == new {
        return Ok(());
    }
    let kind = |zoned| if zoned { "zoned or epoch seconds" } else { "without a zone" };
    Err(Error::Invalid(format!(
        "time: the new times are {}, but those so far are {}; they cannot be compared",
        kind(new),
        kind(so_far)
    )))
}
