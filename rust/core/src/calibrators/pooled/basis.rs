//! The four ways in which an effect can change the curve: its level, tilt, bend and wave.
//!
//! Each is a broken line over the three zones. They are uncorrelated where the positives are, so
//! that each can have a prior of its own and be left out on its own.

use super::matrix::{Matrix, PARTS, Vector};
use crate::model::{Effect, Zones};

/// The middle zone's half-width, in standard deviations. It holds about half of the positives.
const REACH: f64 = 0.7;
/// The parts before they are made uncorrelated.
const PLAIN: Matrix = Matrix([
    Vector([1.0, 0.0, 0.0, 0.0]),
    Vector([0.0, 1.0, 1.0, 1.0]),
    Vector([0.0, -1.0, 0.0, 1.0]),
    Vector([0.0, -1.0, 1.0, -1.0]),
]);

#[derive(Clone, Copy)]
pub(super) struct Basis {
    pub zones: Zones,
    /// Each part's offset and three slopes.
    pub parts: Matrix,
}

impl Basis {
    /// The basis for values that centre on zero, each given with its information.
    pub fn new(values: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let total: f64 = values.clone().map(|(_, information)| information).sum();
        let spread = values.clone().map(|(v, information)| v * v * (information / total));
        let zones = Zones { reach: REACH * spread.sum::<f64>().sqrt() };
        let moments = values.fold(Matrix::default(), |moments, (value, information)| {
            let lengths = lengths(zones, value);
            moments + Matrix::of_rows(|i| lengths * (lengths[i] * information / total))
        });
        let Matrix(mut parts) = PLAIN;
        for part in 2..PARTS {
            for earlier in 0..part {
                // The small constant leaves alone a part that the values cannot tell from nothing.
                let projection = parts[earlier] * moments;
                let share = projection.dot(parts[part]) / (projection.dot(parts[earlier]) + 1e-4);
                parts[part] = parts[part] - parts[earlier] * share;
            }
        }
        Self { zones, parts: Matrix(parts) }
    }

    #[inline(always)]
    pub fn effect(&self, parts: Vector) -> Effect {
        let Vector([offset, slopes @ ..]) = parts * self.parts;
        Effect { offset, slopes }
    }

    /// The basis for effects that have at most a level and a tilt.
    pub fn of_lines() -> Self {
        Self { zones: Zones::default(), parts: PLAIN }
    }
}

/// What an offset and three slopes are multiplied by at `value`.
#[inline(always)]
pub(super) fn lengths(zones: Zones, value: f64) -> Vector {
    let [low, middle, high] = zones.split(value);
    Vector([1.0, low, middle, high])
}
