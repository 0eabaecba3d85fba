//! Two-by-two matrices over an offset and a slope.

use std::ops::{Add, AddAssign, Mul, Sub};

use crate::model::Effect;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Matrix(pub [[f64; 2]; 2]);

impl Matrix {
    #[inline(always)]
    pub fn diagonal(entries: Effect) -> Self {
        Self([[entries.offset, 0.0], [0.0, entries.slope]])
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        let [[a, b], [c, d]] = self.0;
        Self([[a, c], [b, d]])
    }

    /// (I + self)⁻¹, where `self` is a product of two matrices with no negative eigenvalue.
    #[inline(always)]
    pub fn shrinkage(self) -> Self {
        let [[a, b], [c, d]] = self.0;
        // The determinant of `self` is not negative, whatever rounding makes of it.
        let scale = 1.0 / (1.0 + a + d + (a * d - b * c).max(0.0));
        Self([[(1.0 + d) * scale, -b * scale], [-c * scale, (1.0 + a) * scale]])
    }
}

impl Add for Matrix {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let ([[a, b], [c, d]], [[e, f], [g, h]]) = (self.0, other.0);
        Self([[a + e, b + f], [c + g, d + h]])
    }
}

impl AddAssign for Matrix {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul for Matrix {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let ([[a, b], [c, d]], [[e, f], [g, h]]) = (self.0, other.0);
        Self([[a * e + b * g, a * f + b * h], [c * e + d * g, c * f + d * h]])
    }
}

impl Mul<Effect> for Matrix {
    type Output = Effect;

    #[inline(always)]
    fn mul(self, effect: Effect) -> Effect {
        let ([[a, b], [c, d]], Effect { offset, slope }) = (self.0, effect);
        Effect { offset: a * offset + b * slope, slope: c * offset + d * slope }
    }
}

impl Mul<f64> for Effect {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        Self { offset: self.offset * factor, slope: self.slope * factor }
    }
}

impl Sub for Effect {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { offset: self.offset - other.offset, slope: self.slope - other.slope }
    }
}
