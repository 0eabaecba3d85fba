//! The sequential test of one series.
//!
//! Each direction has a Shiryaev–Roberts statistic for each of a few sizes of drift:
//! R ← (R + budget) × Λ, where Λ is the period's likelihood under that drift over its likelihood at
//! the edge of the tolerance. Without drift Λ averages at most 1, so raising an alert whenever ΣR
//! reaches 1 gives, on average, no more alerts than the budgets add up to. The likelihood is
//! negative binomial, which lets a period's rate wobble.

use std::array::from_fn;
use std::f64::consts::LN_2;

use bytemuck::{Pod, Zeroable};

use super::wobble::{Count, Shown, Wobble};
use crate::simd::math::{exp, ln};
use crate::simd::{self, vectorized};
use crate::tally::SampleSums;

const SIZES: usize = 4;
/// How far beyond the tolerance each test expects the log of the ratio to be, and its share of the
/// budget. A test also finds drifts from half its size up.
const DRIFTS: [f64; SIZES] = [0.04, 0.12, 0.3, 0.9];
const SHARES: [f64; SIZES] = [0.05, 0.1, 0.7, 0.15];
/// An alert ends when the latest periods are this much likelier, in log, without its drift.
const RECOVERED: f64 = 8.0;
/// The sign of ln(observed / predicted) on each side: where scores are over, and under.
const SIGNS: [f64; 2] = [-1.0, 1.0];

/// How a level is to judge the open period.
#[derive(Clone, Copy)]
pub(super) struct Look {
    /// The tolerance on each side, as a log ratio.
    pub boundaries: [f64; 2],
    /// The false alarms that the level may raise in a period.
    pub budget: f64,
    /// When the period began, and its latest time.
    pub start: f64,
    pub now: f64,
    /// How many periods with rows came before, and how many days.
    pub step: f64,
    pub day: f64,
    /// What the open sums' weights have been multiplied by.
    pub factor: f64,
}

impl Look {
    #[inline(always)]
    fn boundary(&self, sign: f64) -> f64 {
        self.boundaries[usize::from(sign > 0.0)]
    }
}

/// The open period of one series.
#[derive(Clone, Copy, Default)]
pub(super) struct OpenPeriod {
    pub count: Count,
    /// The weight that is the evidence of one positive.
    pub unit: f64,
    pub dispersion: f64,
    pub budget: f64,
}

/// ln Λ of ln(observed / predicted) being `then`, rather than `null`.
#[inline(always)]
fn evidence(Count { observed, predicted }: Count, dispersion: f64, null: f64, then: f64) -> f64 {
    let growth =
        (1.0 + exp(then) * predicted * dispersion) / (1.0 + exp(null) * predicted * dispersion);
    observed * (then - null) - (observed + 1.0 / dispersion) * ln(growth)
}

/// Λ for each test of each side.
pub(super) type Ratios = [[f64; SIZES]; 2];
/// How many series' [`Ratios`] are found together, which lets that be a vector loop.
pub(super) const TOGETHER: usize = 16;

/// The ratios of up to [`TOGETHER`] series, each with its open period.
pub(super) fn ratios<'s>(
    series: impl Iterator<Item = (&'s Series, &'s OpenPeriod)>,
    look: &Look,
) -> [Ratios; TOGETHER] {
    const TESTS: usize = 2 * SIZES;
    let [mut observed, mut predicted, mut dispersions, mut nulls, mut ratios] =
        [[[0.0; TESTS]; TOGETHER]; 5];
    let mut count = 0;
    for (i, (series, period)) in series.enumerate() {
        let own: [f64; 2] = from_fn(|side| series.sides[side].null(look, SIGNS[side]));
        for test in 0..TESTS {
            nulls[i][test] = SIGNS[test / SIZES] * own[test / SIZES];
            ratios[i][test] = SIGNS[test / SIZES] * (own[test / SIZES] + DRIFTS[test % SIZES]);
        }
        (observed[i], predicted[i]) =
            ([period.count.observed; TESTS], [period.count.predicted; TESTS]);
        (dispersions[i], count) = ([period.dispersion; TESTS], i + 1);
    }
    vectorized!({
        let counts = observed.as_flattened().iter().zip(predicted.as_flattened());
        let tests = counts.zip(dispersions.as_flattened().iter().zip(nulls.as_flattened()));
        for (ratio, ((&observed, &predicted), (&dispersion, &null))) in
            ratios[..count].as_flattened_mut().iter_mut().zip(tests)
        {
            *ratio = evidence(Count { observed, predicted }, dispersion, null, *ratio);
        }
    });
    simd::apply(ratios[..count].as_flattened_mut(), exp);
    bytemuck::cast(ratios)
}

impl OpenPeriod {
    #[inline(always)]
    fn streak(&self, since: f64) -> Streak {
        let Count { observed, predicted } = self.count;
        let unit = self.unit * (1.0 + self.dispersion * predicted);
        Streak { since, predicted: self.unit * predicted, observed: self.unit * observed, unit }
    }
}

/// Some successive periods.
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(super) struct Streak {
    pub since: f64,
    pub predicted: f64,
    pub observed: f64,
    /// The variance of `observed` over its mean.
    pub unit: f64,
}

impl Streak {
    #[inline(always)]
    fn joined(self, later: Self) -> Self {
        let predicted = self.predicted + later.predicted;
        let share = if predicted > 0.0 { later.predicted / predicted } else { 1.0 };
        Self {
            predicted,
            observed: self.observed + later.observed,
            unit: self.unit + share * (later.unit - self.unit),
            ..self
        }
    }

    /// Whether the drift is as bad as need be told. Without positives, it would seem to grow for
    /// ever.
    fn is_total(&self) -> bool {
        self.predicted.max(self.observed) >= 8.0 * self.predicted.min(self.observed)
    }

    /// The log ratio on one side, kept finite by half a positive.
    fn drift(&self, sign: f64) -> f64 {
        sign * ((self.observed + self.unit / 2.0) / (self.predicted + self.unit / 2.0)).ln()
    }
}

#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
struct Test {
    /// R, which has a term for each period in which the drift may have begun.
    sum: f64,
    /// The greatest of those terms, and the periods behind it.
    greatest: f64,
    streak: Streak,
}

#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
struct Alarm {
    /// When it was raised; 0 if there is none.
    raised: f64,
    /// The periods that raised it, and those since.
    before: Streak,
    after: Streak,
    /// The evidence that it is over, as a cumulative sum that never falls below 0.
    recovery: f64,
}

impl Alarm {
    /// Takes in a period, and tells whether the drift is over.
    fn recovers(&mut self, period: &OpenPeriod, look: &Look, sign: f64) -> bool {
        let drift = self.before.joined(self.after).drift(sign).max(look.boundary(sign) + DRIFTS[0]);
        self.recovery = (self.recovery
            + evidence(period.count, period.dispersion, sign * drift, sign * look.boundary(sign)))
        .max(0.0);
        self.after = self.after.joined(period.streak(look.start));
        // A false alarm's drift dwindles towards the boundary, where that evidence hardly grows.
        let is_refuted = self.after.predicted >= 2.0 * self.before.predicted
            && self.after.drift(sign) <= look.boundary(sign);
        self.recovery > RECOVERED || is_refuted
    }
}

#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
struct Side {
    tests: [Test; SIZES],
    alarm: Alarm,
    /// When an alert was raised on the open period so far; 0 if none was.
    announced: f64,
}

impl Side {
    /// During an alert, the tests look for a drift that is twice as large again.
    #[inline(always)]
    fn null(&self, look: &Look, sign: f64) -> f64 {
        if self.alarm.raised > 0.0 {
            self.alarm.before.drift(sign).max(look.boundary(sign)) + LN_2
        } else {
            look.boundary(sign)
        }
    }

    #[inline(always)]
    fn fires(&self, period: &OpenPeriod, ratios: &[f64]) -> bool {
        let terms =
            (0..SIZES).map(|i| (self.tests[i].sum + period.budget / 2.0 * SHARES[i]) * ratios[i]);
        terms.sum::<f64>() >= 1.0 && !(self.alarm.raised > 0.0 && self.alarm.before.is_total())
    }

    /// Closes a period. Returns whether that raises an alert which has not been announced.
    #[inline(always)]
    fn close(&mut self, period: &OpenPeriod, look: &Look, sign: f64, ratios: &[f64]) -> bool {
        let (fires, announced, streak) = (
            self.fires(period, ratios),
            std::mem::take(&mut self.announced),
            period.streak(look.start),
        );
        for ((test, ratio), share) in self.tests.iter_mut().zip(ratios).zip(SHARES) {
            let budget = period.budget / 2.0 * share;
            test.streak = if test.greatest > budget { test.streak.joined(streak) } else { streak };
            (test.sum, test.greatest) =
                ((test.sum + budget) * ratio, test.greatest.max(budget) * ratio);
        }
        if fires || announced > 0.0 {
            let leading = self
                .tests
                .iter()
                .max_by(|a, b| a.sum.total_cmp(&b.sum))
                .map_or(streak, |test| test.streak);
            let raised = if announced > 0.0 { announced } else { look.now };
            *self = Self {
                alarm: Alarm { raised, before: leading, ..Alarm::default() },
                ..Self::default()
            };
        } else if self.alarm.raised > 0.0 && self.alarm.recovers(period, look, sign) {
            *self = Self::default();
        }
        fires && announced == 0.0
    }
}

#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(super) struct Series {
    /// The open period's rows.
    pub open: SampleSums,
    /// The step and the day of the last period that had rows.
    pub last_step: f64,
    last_day: f64,
    pub wobble: Wobble,
    /// Predicted and observed positives as of that step, forgotten over about a day.
    recent: [f64; 2],
    sides: [Side; 2],
}

impl Series {
    /// Every time that an alert of it may come to show.
    pub fn times(&self) -> impl Iterator<Item = f64> {
        self.sides.into_iter().flat_map(|Side { tests, alarm, announced }| {
            let streaks =
                tests.map(|test| test.streak).into_iter().chain([alarm.before, alarm.after]);
            streaks.map(|streak| streak.since).chain([alarm.raised, announced])
        })
    }

    /// Judges the open period so far. Returns the sides on which that raises an alert.
    pub fn glance(&mut self, period: &OpenPeriod, look: &Look, ratios: &Ratios) -> [bool; 2] {
        from_fn(|position| {
            let side = &mut self.sides[position];
            let is_new = side.announced == 0.0 && side.fires(period, &ratios[position]);
            side.announced = if is_new { look.now } else { side.announced };
            is_new
        })
    }

    /// Closes the open period. Returns the sides on which that raises an alert, and what the period
    /// shows of the wobble.
    pub fn close(
        &mut self,
        period: &OpenPeriod,
        look: &Look,
        ratios: &Ratios,
    ) -> ([bool; 2], Shown) {
        let raised =
            from_fn(|side| self.sides[side].close(period, look, SIGNS[side], &ratios[side]));
        let shown = self.wobble.learn(period.count, period.dispersion, [self.last_step, look.step]);
        (self.recent, self.open) = (self.recent(look), SampleSums::default());
        (self.last_step, self.last_day) = (look.step, look.day);
        (raised, shown)
    }

    /// Whether a side has an alert, or has announced one.
    pub fn is_alarmed(&self, side: usize) -> bool {
        self.sides[side].alarm.raised > 0.0 || self.sides[side].announced > 0.0
    }

    /// When the alert of a side was raised, if it has one, and the periods since its drift began.
    pub fn alarm(&self, side: usize) -> Option<(f64, Streak)> {
        let Alarm { raised, before, after, .. } = self.sides[side].alarm;
        (raised > 0.0)
            .then(|| (raised, if after.unit > 0.0 { before.joined(after) } else { before }))
    }

    /// The positives that were predicted and observed lately, the open period's included.
    #[inline(always)]
    pub fn recent(&self, look: &Look) -> [f64; 2] {
        let (left, open) = (exp(self.last_day - look.day), self.open.sums);
        [
            left * self.recent[0] + open.predicted / look.factor,
            left * self.recent[1] + open.positives / look.factor,
        ]
    }
}
