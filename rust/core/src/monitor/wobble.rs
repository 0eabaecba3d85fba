//! How much true rates vary from one period to the next: the *dispersion*, or squared coefficient
//! of variation, of a period's rate.
//!
//! It is learned from how the positives of two successive periods split between them. A lasting
//! shift spoils just one such pair, so drift is not mistaken for wobble. Wobble that lasts a few
//! periods, such as a daily cycle, hides from those pairs, so pairs of longer spans are read too.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};

/// The periods in each of a pair.
const SPANS: [f64; 2] = [1.0, 6.0];
/// Until periods show otherwise, rates are taken to wobble by 20%.
const FIRST_DISPERSION: f64 = 0.04;
/// What is left, after a pair, of what a level has shown; and of what a series has.
const POOL_MEMORY: f64 = 0.97;
const OWN_MEMORY: f64 = 0.99;
/// A series differs from its level by about the level's dispersion, plus this.
const LEAST_DIFFERENCE: f64 = 0.002;
/// The standard errors by which a dispersion is overstated, since too low a one raises false
/// alarms.
const CAUTION: f64 = 0.5;
/// A pair counts as at most this many times as uneven as expected.
const MOST_SURPRISE: f64 = 16.0;

/// Positives in some periods, in units of evidence.
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(super) struct Count {
    pub observed: f64,
    pub predicted: f64,
}

/// Estimates of a dispersion: their sum, weighted by their information, and that information.
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
struct Estimates {
    sum: f64,
    information: f64,
}

impl Estimates {
    /// What two successive spans of so many `periods` show, where `dispersion` is expected.
    #[inline(always)]
    fn of_pair([earlier, later]: [Count; 2], periods: f64, dispersion: f64) -> Self {
        let both = earlier.observed + later.observed;
        let share = later.predicted / (earlier.predicted + later.predicted);
        // The split's variance is the binomial one times 1 + dispersion × gain.
        let gain = 2.0 * (both - 1.0) * share * (1.0 - share) / periods;
        if gain.is_nan() || gain <= 0.0 {
            return Self::default();
        }
        let expected = 1.0 + dispersion * gain;
        let square = (later.observed - both * share).powi(2) / (both * share * (1.0 - share));
        let information = 0.5 * (gain / expected).powi(2);
        Self { sum: information * (square.min(MOST_SURPRISE * expected) - 1.0) / gain, information }
    }

    /// These estimates, of which `memory` is left, with `more`.
    #[inline(always)]
    fn aged_with(self, memory: f64, more: Self) -> Self {
        Self {
            sum: memory * self.sum + more.sum,
            information: memory * self.information + more.information,
        }
    }

    fn pooled(self) -> f64 {
        const STEADYING: f64 = 0.1;
        (self.sum / (self.information + STEADYING)).max(0.0)
    }
}

/// What some pairs show, for each of the [`SPANS`].
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(super) struct Shown([Estimates; 2]);

impl Shown {
    /// What a level starts with.
    pub const FIRST: Self = Self([
        Estimates { sum: FIRST_DISPERSION, information: 1.0 },
        Estimates { sum: 0.0, information: 0.0 },
    ]);

    #[inline(always)]
    pub fn plus(self, more: Self) -> Self {
        Self(from_fn(|span| self.0[span].aged_with(1.0, more.0[span])))
    }

    /// A level's estimates after the period `step`, in which its series showed `all`. They may
    /// wobble together, so however many they are, they count as at most one pair.
    pub fn pool_after(self, all: Self, step: f64) -> Self {
        Self(from_fn(|span| {
            let (own, Estimates { sum, information }) = (self.0[span], all.0[span]);
            let scale = 1.0 / (information + (own.pooled() + FIRST_DISPERSION).powi(-2));
            let memory = if step % SPANS[span] == 0.0 { POOL_MEMORY } else { 1.0 };
            own.aged_with(memory, Estimates { sum: scale * sum, information: scale * information })
        }))
    }

    /// A level's dispersion by each span.
    pub fn pooled(self) -> [f64; 2] {
        self.0.map(Estimates::pooled)
    }
}

/// What one series has shown.
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(super) struct Wobble {
    shown: Shown,
    /// The last period; and the last long span, and the one under way.
    last: Count,
    spans: [Count; 2],
}

impl Wobble {
    /// Takes in a period, given the step of the series' last one and its own. Returns what is new.
    #[inline(always)]
    pub fn learn(&mut self, count: Count, dispersion: f64, steps: [f64; 2]) -> Shown {
        let mut new = Shown::default();
        let mut read = |span: usize, pair| {
            new.0[span] = Estimates::of_pair(pair, SPANS[span], dispersion);
            self.shown.0[span] = self.shown.0[span].aged_with(OWN_MEMORY, new.0[span]);
        };
        read(0, [std::mem::replace(&mut self.last, count), count]);
        if (steps[0] / SPANS[1]).floor() < (steps[1] / SPANS[1]).floor() {
            read(1, self.spans);
            self.spans = [self.spans[1], Count::default()];
        }
        self.spans[1].observed += count.observed;
        self.spans[1].predicted += count.predicted;
        new
    }

    /// The dispersion to allow it, where its level has the `pooled` ones.
    #[inline(always)]
    pub fn allowed(&self, pooled: [f64; 2]) -> f64 {
        let [short, long] = from_fn(|span| {
            let (own, prior) = (self.shown.0[span], (pooled[span] + LEAST_DIFFERENCE).powi(-2));
            let precision = own.information + prior;
            ((own.sum + prior * pooled[span]) / precision).max(0.0) + CAUTION / precision.sqrt()
        });
        // The tests assume a gamma distribution, whose tail falls short of a lognormal one's as it
        // widens.
        let dispersion = short.max(long);
        (dispersion * (1.0 + 2.0 * dispersion.min(1.0))).max(1e-9)
    }
}
