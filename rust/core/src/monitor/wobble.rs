//! How much true rates vary from one period to the next: the *dispersion*, or squared coefficient
//! of variation, of a period's rate.
//!
//! It is learned from how the positives of two successive periods split between them. A lasting
//! shift spoils just one such pair, so drift is not mistaken for wobble.

use bytemuck::{Pod, Zeroable};

/// Until periods show otherwise, rates are taken to wobble by 20%.
const FIRST_DISPERSION: f64 = 0.04;
/// What is left, after a period, of what a level has shown; and of what a series has.
const POOL_MEMORY: f64 = 0.97;
const OWN_MEMORY: f64 = 0.99;
/// A series differs from its level by about the level's dispersion, plus this.
const LEAST_DIFFERENCE: f64 = 0.002;
/// The standard errors by which a dispersion is overstated, since too low a one raises false
/// alarms.
const CAUTION: f64 = 0.5;
/// A pair counts as at most this many times as uneven as expected.
const MOST_SURPRISE: f64 = 16.0;

/// Positives in a period, in units of evidence.
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(super) struct Count {
    pub observed: f64,
    pub predicted: f64,
}

/// Estimates of a dispersion: their sum, weighted by their information, and that information.
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(super) struct Wobble {
    sum: f64,
    information: f64,
}

impl Wobble {
    /// What a level starts with.
    pub const FIRST: Self = Self { sum: FIRST_DISPERSION, information: 1.0 };

    /// What two successive periods show, where `dispersion` is expected.
    #[inline(always)]
    pub fn of_pair(earlier: Count, later: Count, dispersion: f64) -> Self {
        let (both, share) = (
            earlier.observed + later.observed,
            later.predicted / (earlier.predicted + later.predicted),
        );
        // The split's variance is the binomial one times 1 + dispersion × gain.
        let gain = 2.0 * (both - 1.0) * share * (1.0 - share);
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

    #[inline(always)]
    pub fn plus(self, more: Self) -> Self {
        self.aged_with(1.0, more)
    }

    /// A series' estimates after one more period.
    #[inline(always)]
    pub fn own_after(self, pair: Self) -> Self {
        self.aged_with(OWN_MEMORY, pair)
    }

    /// A level's estimates after a period in which its series showed `all`. They may wobble
    /// together, so however many they are, a period counts as at most one.
    pub fn pool_after(self, all: Self) -> Self {
        let scale = 1.0 / (all.information + (self.pooled() + FIRST_DISPERSION).powi(-2));
        self.aged_with(
            POOL_MEMORY,
            Self { sum: scale * all.sum, information: scale * all.information },
        )
    }

    /// The dispersion of a level.
    pub fn pooled(self) -> f64 {
        const STEADYING: f64 = 0.1;
        (self.sum / (self.information + STEADYING)).max(0.0)
    }

    /// The dispersion to allow a series, whose level has the `pooled` one.
    #[inline(always)]
    pub fn allowed(self, pooled: f64) -> f64 {
        let prior = (pooled + LEAST_DIFFERENCE).powi(-2);
        let precision = self.information + prior;
        let dispersion =
            ((self.sum + prior * pooled) / precision).max(0.0) + CAUTION / precision.sqrt();
        // The tests assume a gamma distribution, whose tail falls short of a lognormal one's as it widens.
        (dispersion * (1.0 + 2.0 * dispersion.min(1.0))).max(1e-9)
    }
}
