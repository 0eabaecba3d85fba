//! How old a state's sums are.
//!
//! Sums are kept as of a *landmark*: a row counts 2^((time − landmark) / half-life), so adding
//! rows never touches those before, and their order cannot matter. The landmark moves only when the
//! newest row has left it far behind. A solver gets a copy that is aged to the newest row.

use std::f64::consts::LN_2;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::period::{Period, periods};
use crate::columns::{Rows, is_storable_time, show_time};
use crate::model::file::{Reader, Writer};
use crate::simd::{self, math};
use crate::{Error, Result};

/// A silence of this many half-lives leaves a billionth of what came before it.
const ERASING: f64 = 30.0;
/// The half-lives by which the newest row may pass a landmark.
const LANDMARK_LAG: f64 = 16.0;
/// From this many half-lives a row counts as exactly nothing, so no sum sinks into subnormals.
const OBLIVION: f64 = 128.0;
/// A cell with less than this share of its tally's weight is left out of fits.
const FITTED_SHARE: f64 = 1e-14;
/// With less than this it is dropped for good. Beside any cell that is ever fitted, that is a
/// rounding error, so it does not matter when the drop happened.
const KEPT_SHARE: f64 = 1e-24;
const DAY: Duration = Duration::from_secs(86_400);
const NAME: &str = "state.clock";

/// One value for each half-life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Paces<T> {
    pub slow: T,
    pub fast: T,
}

impl<T> Paces<T> {
    fn map<U>(self, f: impl Fn(T) -> U) -> Paces<U> {
        Paces { slow: f(self.slow), fast: f(self.fast) }
    }

    fn zip<U>(self, other: Paces<U>) -> Paces<(T, U)> {
        Paces { slow: (self.slow, other.slow), fast: (self.fast, other.fast) }
    }
}

/// How quickly a calibrator forgets. By default it never does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HalfLives(Paces<Option<Duration>>);

impl HalfLives {
    /// The half-life of the fit, and the shorter one of a quick correction on top of it.
    pub fn new(half_life: Option<Duration>, fast_half_life: Option<Duration>) -> Result<Self> {
        for (name, duration) in [("half_life", half_life), ("fast_half_life", fast_half_life)] {
            if duration.is_some_and(|duration| duration < Duration::from_millis(1)) {
                return Err(Error::Invalid(format!("{name} must be at least a millisecond")));
            }
        }
        if let (Some(slow), Some(fast)) = (half_life, fast_half_life)
            && fast >= slow
        {
            let [slow, fast] = [slow, fast].map(humantime::format_duration);
            return Err(Error::Invalid(format!(
                "fast_half_life must be shorter than half_life; got {fast} and {slow}"
            )));
        }
        Ok(Self(Paces { slow: half_life, fast: fast_half_life }))
    }

    /// Whether they are as [`Self::new`] would make them.
    pub(crate) fn are_valid(self) -> bool {
        Self::new(self.0.slow, self.0.fast).is_ok()
    }

    /// Which of the two are set.
    pub(crate) fn given(self) -> Paces<bool> {
        self.0.map(|duration| duration.is_some())
    }

    fn seconds(self) -> Paces<Option<f64>> {
        self.0.map(|duration| duration.map(|duration| duration.as_secs_f64()))
    }

    /// The longest silence that may come before new rows, in seconds. The quick correction alone is
    /// meant to be replaced, and must not stop a fit that never forgets from outliving an outage.
    pub(super) fn silence(self) -> Option<f64> {
        let half_life = self.0.slow.or(self.0.fast.map(|fast| fast.max(DAY)))?;
        Some(ERASING * half_life.as_secs_f64())
    }
}

/// What is left of a weight after this many half-lives.
#[inline(always)]
fn remainder(half_lives: f64) -> f64 {
    let remainder = math::exp(-LN_2 * math::at_most(half_lives, OBLIVION));
    if half_lives < OBLIVION { remainder } else { 0.0 }
}

/// Weighs rows as of a landmark.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ageing {
    landmark: f64,
    half_life: f64,
}

impl Ageing {
    /// The same with a half-life `speed` times as short.
    pub fn hastened(self, speed: i32) -> Self {
        Self { half_life: self.half_life / f64::from(speed), ..self }
    }

    /// Replaces each time with the factor on the weight of a row from then.
    pub fn weigh(self, times: &mut [f64]) {
        let (landmark, rate) = (self.landmark, self.half_life.recip());
        simd::apply(
            times,
            #[inline(always)]
            move |time| remainder((landmark - time) * rate),
        );
    }
}

/// Multiplies a tally's sums by `factor`, and drops each cell with under `least_share` of its
/// weight.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fade {
    pub factor: f64,
    pub least_share: f64,
}

impl Fade {
    /// Drops only what can never matter again.
    pub const TIDY: Self = Self { factor: 1.0, least_share: KEPT_SHARE };

    /// See [`Ageing::hastened`].
    pub fn hastened(self, speed: i32) -> Self {
        Self { factor: self.factor.powi(speed), ..self }
    }
}

/// What brings two tallies to one landmark.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alignment {
    /// For the tally that is added to, if its landmark moves.
    pub own: Option<Fade>,
    /// The factor on the other.
    pub other: f64,
}

impl Alignment {
    /// See [`Ageing::hastened`].
    pub fn hastened(self, speed: i32) -> Self {
        Self { own: self.own.map(|fade| fade.hastened(speed)), other: self.other.powi(speed) }
    }
}

impl Default for Alignment {
    fn default() -> Self {
        Self { own: None, other: 1.0 }
    }
}

/// The times of the rows behind a state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    half_lives: HalfLives,
    zoned: bool,
    /// When the last long silence ended.
    since: f64,
    newest: f64,
    landmarks: Paces<f64>,
    /// Set for a batch that has yet to be accepted.
    batch: Option<Batch>,
}

#[derive(Clone, Copy, Debug)]
struct Batch {
    /// The first row after the last long silence, and its time.
    first: (usize, f64),
    /// When that silence began, if the rows after it are only a few strays.
    strayed_from: Option<f64>,
}

impl Clock {
    /// Checks the times of `rows`. There is no clock without a half-life or a row with weight.
    pub fn of_rows(rows: &Rows, half_lives: HalfLives) -> Result<Option<Self>> {
        let Some(times) = rows.times else {
            let name = if half_lives.given().slow { "half_life" } else { "fast_half_life" };
            return half_lives.silence().map_or(Ok(None), |_| {
                Err(Error::Invalid(format!("{name} needs time=, which says how old each row is")))
            });
        };
        rows.check_lengths()?;
        let periods = periods(rows, times, half_lives.silence().unwrap_or(f64::INFINITY))?;
        Ok(half_lives
            .silence()
            .and_then(|_| Self::of_periods(&periods, times.is_zoned(), half_lives)))
    }

    fn of_periods(periods: &[Period], zoned: bool, half_lives: HalfLives) -> Option<Self> {
        /// Rows are strays if they would erase this many times their number, or are alone.
        const OUTNUMBERED: u64 = 10;
        let (last, earlier) = periods.split_last()?;
        let most = if last.rows == 1 { 2 } else { last.rows.saturating_mul(OUTNUMBERED) };
        let are_strays = earlier.iter().any(|period| period.rows >= most);
        let strayed_from = earlier.last().filter(|_| are_strays).map(|period| period.newest);
        Some(Self {
            half_lives,
            zoned,
            since: last.earliest,
            newest: last.newest,
            landmarks: Paces { slow: last.newest, fast: last.newest },
            batch: Some(Batch { first: last.first, strayed_from }),
        })
    }

    /// The same clock, to which [`Self::join`] joins any other of its kind however far apart.
    pub fn unguarded(self) -> Self {
        Self { since: 0.0, batch: None, ..self }
    }

    /// Undoes [`Self::unguarded`], given the periods of all its rows. Refuses strays among them.
    pub(super) fn guarded(self, periods: &[Period]) -> Result<Self> {
        let (whole, _) = Self::join(None, Self::of_periods(periods, self.zoned, self.half_lives))?;
        Ok(Self { since: whole.map_or(self.since, |whole| whole.since), ..self })
    }

    /// The clock of a state once `other`'s rows are added to `own`'s, and how to add their tallies.
    pub fn join(
        own: Option<Self>,
        other: Option<Self>,
    ) -> Result<(Option<Self>, Paces<Alignment>)> {
        let Some(other) = other else { return Ok((own, Paces::default())) };
        let Some(own) = own else {
            return match other.batch.and_then(|batch| batch.strayed_from) {
                Some(before) => Err(other.too_far_ahead(before)),
                None => Ok((Some(Self { batch: None, ..other }), Paces::default())),
            };
        };
        super::require_same_zone(own.zoned, other.zoned)?;
        let silence = own.half_lives.silence().unwrap_or(f64::INFINITY);
        if other.since - own.newest > silence {
            return Err(other.too_far_ahead(own.newest));
        }
        let newest = own.newest.max(other.newest);
        let is_long_past = own.since - other.newest > silence;
        let paces = own.half_lives.seconds().zip(own.landmarks.zip(other.landmarks));
        let moves = paces.map(|(half_life, (own, other))| {
            let Some(half_life) = half_life else { return (own, Alignment::default()) };
            let landmark = if newest - own > LANDMARK_LAG * half_life { newest } else { own };
            let factor = |from: f64| remainder((landmark - from) / half_life);
            let fade = (landmark != own).then(|| Fade { factor: factor(own), ..Fade::TIDY });
            (landmark, Alignment { own: fade, other: factor(other) })
        });
        let clock = Self {
            since: if is_long_past { own.since } else { own.since.min(other.since) },
            newest,
            landmarks: moves.map(|(landmark, _)| landmark),
            batch: None,
            ..own
        };
        Ok((Some(clock), moves.map(|(_, alignment)| alignment)))
    }

    /// The error for these rows, whose last period comes long after the time `before`.
    #[cold]
    fn too_far_ahead(&self, before: f64) -> Error {
        let silence = Duration::from_secs_f64(self.half_lives.silence().unwrap_or(0.0));
        let rule = format!(
            "the rows before it end at {}, and a jump of more than {} would erase them; \
             correct the time, or fit afresh without the older rows",
            show_time(before, self.zoned),
            humantime::format_duration(silence),
        );
        match self.batch {
            Some(Batch { first: (row, time), .. }) => {
                Error::bad_value("time", row, show_time(time, self.zoned), &rule)
            }
            None => Error::Invalid(format!(
                "the other calibrator has a row at {}; {rule}",
                show_time(self.since, self.zoned)
            )),
        }
    }

    /// How to weigh rows that go into this clock's tallies.
    pub fn ageing(&self) -> Paces<Option<Ageing>> {
        let paces = self.half_lives.seconds().zip(self.landmarks);
        paces.map(|(half_life, landmark)| Some(Ageing { landmark, half_life: half_life? }))
    }

    /// What ages this clock's tallies to the newest row, for a fit.
    pub fn for_fit(&self) -> Paces<Option<Fade>> {
        let fade = |Ageing { landmark, half_life }| Fade {
            factor: remainder((self.newest - landmark) / half_life),
            least_share: FITTED_SHARE,
        };
        self.ageing().map(|ageing| ageing.map(fade))
    }

    /// What rids this clock's tallies of the cells that have decayed to nothing.
    pub fn for_tidying(&self) -> Paces<Option<Fade>> {
        self.half_lives.given().map(|given| given.then_some(Fade::TIDY))
    }

    pub fn write(&self, file: &mut Writer) {
        let Paces { slow, fast } = self.landmarks;
        file.put::<f64, f64>(NAME, &[self.zoned.into(), self.since, self.newest, slow, fast]);
    }

    pub fn read(file: &Reader, half_lives: HalfLives) -> Result<Option<Self>> {
        if !file.has(NAME) {
            return Ok(None);
        }
        let values = file.get::<f64, f64>(NAME)?;
        let [zoned, since, newest, slow, fast] = values[..] else { return Err(file.invalid(NAME)) };
        let is_past = |time: &f64| (0.0..=newest).contains(time);
        let is_valid = is_storable_time(newest) && [since, slow, fast].iter().all(is_past);
        file.require(NAME, is_valid && half_lives.silence().is_some())?;
        let landmarks = Paces { slow, fast };
        Ok(Some(Self { half_lives, zoned: zoned != 0.0, since, newest, landmarks, batch: None }))
    }
}
