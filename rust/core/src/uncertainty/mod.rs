//! How far a figure may be off by chance, whether rows are independent or come in groups.
//!
//! Every figure here is, to first order, a sum of one term for each row. Its variance is then the
//! sum of the squares of those terms, which are first added up within each group.

mod errors;
mod groups;
mod rates;

pub(crate) use errors::{Errors, Influence, Spread};
pub(crate) use groups::for_each_group;
pub(crate) use rates::{Moments, Precision};

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::simd::math::{logit, sigmoid};

/// The chance that an interval misses, and that a test fires for nothing.
pub const LEVEL: f64 = 0.05;
/// From here on, Student's t is within a thousandth of the normal distribution.
const MANY_DEGREES: f64 = 1200.0;

/// A figure with its standard error, which is NaN if the rows cannot tell it.
#[derive(Clone, Copy, Debug)]
pub struct Uncertain {
    /// The figure.
    pub value: f64,
    /// Its standard error.
    pub error: f64,
    /// The degrees of freedom behind that.
    pub degrees: f64,
}

impl Uncertain {
    /// The 95% interval.
    pub fn interval(&self) -> (f64, f64) {
        let reach = critical(self.degrees) * self.error;
        (self.value - reach, self.value + reach)
    }

    /// The 95% interval of a share such as AUC, taken on its logit so that it stays inside (0, 1).
    /// NaN at either end, where the rows show no spread to go by.
    pub fn share_interval(&self) -> (f64, f64) {
        const ROUNDING: f64 = 1e-12;
        let slope = self.value * (1.0 - self.value);
        let reach = critical(self.degrees) * self.error / slope;
        if slope > ROUNDING && reach.is_finite() {
            (sigmoid(logit(self.value) - reach), sigmoid(logit(self.value) + reach))
        } else {
            (f64::NAN, f64::NAN)
        }
    }

    /// The figure in standard errors.
    pub fn z(&self) -> f64 {
        if self.value == 0.0 && self.error == 0.0 { 0.0 } else { self.value / self.error }
    }

    /// The chance of a figure so far from zero, either way, if the truth is zero.
    pub fn p_value(&self) -> f64 {
        two_sided(self.z(), self.degrees)
    }
}

fn students(degrees: f64) -> Option<StudentsT> {
    let few = degrees < MANY_DEGREES;
    few.then(|| StudentsT::new(0.0, 1.0, degrees.max(1.0)).expect("the degrees are positive"))
}

/// How many standard errors a 95% interval reaches.
fn critical(degrees: f64) -> f64 {
    let share = 1.0 - LEVEL / 2.0;
    students(degrees)
        .map_or_else(|| Normal::standard().inverse_cdf(share), |t| t.inverse_cdf(share))
}

fn two_sided(z: f64, degrees: f64) -> f64 {
    if z.is_nan() {
        return z;
    }
    2.0 * students(degrees).map_or_else(|| Normal::standard().sf(z.abs()), |t| t.sf(z.abs()))
}

/// Holm's correction: if nothing is amiss, the chance that any of the results is under a level is
/// at most that level. NaN stands for a test that was not made.
pub(crate) fn correct_for_number<'p>(p_values: impl IntoIterator<Item = &'p mut f64>) {
    let mut made: Vec<&mut f64> = p_values.into_iter().filter(|p| !p.is_nan()).collect();
    made.sort_unstable_by(|a, b| a.total_cmp(b));
    let (count, mut highest) = (made.len(), 0.0f64);
    for (rank, p_value) in made.into_iter().enumerate() {
        highest = highest.max(*p_value * (count - rank) as f64).min(1.0);
        *p_value = highest;
    }
}
