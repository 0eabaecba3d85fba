//! Which period is open, and when rows of another one end it.
//!
//! Each period should be one step of the tests. If misdated or late rows could end it, slices of
//! one period would pass for several, hide its wobble, and raise false alarms. So rows of other
//! periods join the open one unless they show that time has moved.

/// The shares of a period's weight that end it if they are dated later: where they are most of
/// their update, where they are of the next period, and otherwise.
const LEADING: f64 = 0.01;
const NEXT: f64 = 0.1;
const STRAY: f64 = 0.5;
/// A clock that has run ahead goes back once this many periods' weight in a row is dated earlier.
/// With less, a late feed and a punctual one would take turns at it.
const RETURN: f64 = 1.5;

/// Weights are multiplied by `factor`.
#[derive(Clone, Copy, Debug, Default, bytemuck::Zeroable, bytemuck::Pod)]
#[repr(C)]
pub(super) struct Progress {
    /// The number of the open period, from 1970.
    pub period: f64,
    /// How many periods have gone by since the first, with rows or without.
    pub elapsed: f64,
    /// The latest time in the open period.
    pub newest: f64,
    pub factor: f64,
    /// The weight of the open period, and of the one before.
    weight: f64,
    last_weight: f64,
    /// How much of the first is dated later; and how much earlier, since the last rows that were
    /// not.
    ahead: f64,
    behind: f64,
}

impl Progress {
    pub fn new() -> Self {
        Self { factor: 1.0, ..Self::default() }
    }

    pub fn has_rows(&self) -> bool {
        self.weight > 0.0
    }

    /// Moves the weights to another factor.
    pub fn rescale(&mut self, factor: f64) {
        for weight in [&mut self.weight, &mut self.last_weight, &mut self.ahead, &mut self.behind] {
            *weight *= factor / self.factor;
        }
        self.factor = factor;
    }

    /// Whether rows of this `weight` in `period` end the open one. `leads` says that at least half
    /// of their update is dated no earlier.
    pub fn is_ended_by(&mut self, period: f64, weight: f64, leads: bool) -> bool {
        let usual = self.weight.max(self.last_weight);
        if period < self.period {
            let usual = (self.weight - self.behind).max(self.last_weight);
            self.behind += weight;
            return period + 1.0 < self.period && self.behind >= RETURN * usual;
        }
        (self.ahead, self.behind) =
            (self.ahead + if period > self.period { weight } else { 0.0 }, 0.0);
        let least = match (period == self.period + 1.0, leads) {
            (true, true) => 0.0,
            (false, true) => LEADING,
            (true, false) => NEXT,
            (false, false) => STRAY,
        };
        period > self.period && self.ahead >= least * usual
    }

    pub fn open(&mut self, period: f64) {
        let passed = if self.has_rows() { (period - self.period).max(1.0) } else { 0.0 };
        let (elapsed, last_weight) = (self.elapsed + passed, self.weight);
        *self = Self { period, elapsed, last_weight, factor: self.factor, ..Self::default() };
    }

    /// Adds rows from an update whose latest time is `newest`. Periods last `length` seconds.
    pub fn add(&mut self, weight: f64, newest: f64, length: f64) {
        self.weight += weight;
        self.newest =
            self.newest.max(newest).min((self.period + 1.0) * length).max(self.period * length);
    }
}
