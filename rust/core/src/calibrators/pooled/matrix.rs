//! Vectors and matrices over the four parts of an effect.

use std::array::from_fn;
use std::ops::{Add, AddAssign, Index, IndexMut, Mul, Sub};

/// Level, tilt, bend and wave; see [`super::basis`].
pub(super) const PARTS: usize = 4;

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub(super) struct Vector(pub [f64; PARTS]);

impl Vector {
    #[inline(always)]
    pub fn zip(self, other: Self, f: impl Fn(f64, f64) -> f64) -> Self {
        let ([a, b, c, d], [e, g, h, i]) = (self.0, other.0);
        Self([f(a, e), f(b, g), f(c, h), f(d, i)])
    }

    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        self.zip(other, f64::mul)
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        (self[0] + self[2]) + (self[1] + self[3])
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> f64 {
        self.times(other).sum()
    }

    /// The greatest magnitude; NaN if any part is.
    pub fn norm(self) -> f64 {
        if self.sum().is_nan() { f64::NAN } else { self.0.iter().fold(0.0, |m, x| x.abs().max(m)) }
    }
}

impl Index<usize> for Vector {
    type Output = f64;

    #[inline(always)]
    fn index(&self, part: usize) -> &f64 {
        &self.0[part]
    }
}

impl IndexMut<usize> for Vector {
    #[inline(always)]
    fn index_mut(&mut self, part: usize) -> &mut f64 {
        &mut self.0[part]
    }
}

impl Add for Vector {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip(other, f64::add)
    }
}

impl AddAssign for Vector {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Vector {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.zip(other, f64::sub)
    }
}

impl Mul<f64> for Vector {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        self.times(Self([factor; PARTS]))
    }
}

/// By rows.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Matrix(pub [Vector; PARTS]);

impl Matrix {
    pub const IDENTITY: Self = Self([
        Vector([1.0, 0.0, 0.0, 0.0]),
        Vector([0.0, 1.0, 0.0, 0.0]),
        Vector([0.0, 0.0, 1.0, 0.0]),
        Vector([0.0, 0.0, 0.0, 1.0]),
    ]);

    /// The matrix with the row that `row` gives for each part.
    #[inline(always)]
    pub fn of_rows(row: impl Fn(usize) -> Vector) -> Self {
        Self([row(0), row(1), row(2), row(3)])
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self::of_rows(|i| Vector(from_fn(|j| self.0[j][i])))
    }

    #[inline(always)]
    pub fn diagonal(self) -> Vector {
        Vector([self.0[0][0], self.0[1][1], self.0[2][2], self.0[3][3]])
    }

    /// (I + diag(`variances`) × self)⁻¹, where `self` is symmetric with no negative eigenvalue.
    #[inline(always)]
    pub fn shrinkage(self, variances: Vector) -> Self {
        let mut left = Self::of_rows(|i| Self::IDENTITY.0[i] + self.0[i] * variances[i]);
        let mut right = Self::IDENTITY;
        for pivot in 0..PARTS {
            // No pivot is under 1, whatever rounding makes of it.
            let scale = 1.0 / crate::simd::math::at_least(left.0[pivot][pivot], 1.0);
            let (left_row, right_row) = (left.0[pivot] * scale, right.0[pivot] * scale);
            for row in 0..PARTS {
                let factor = left.0[row][pivot];
                left.0[row] = left.0[row] - left_row * factor;
                right.0[row] = right.0[row] - right_row * factor;
            }
            (left.0[pivot], right.0[pivot]) = (left_row, right_row);
        }
        right
    }
}

impl Add for Matrix {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::of_rows(
            #[inline(always)]
            |i| self.0[i] + other.0[i],
        )
    }
}

/// A row times a matrix.
impl Mul<Matrix> for Vector {
    type Output = Self;

    #[inline(always)]
    fn mul(self, Matrix([a, b, c, d]): Matrix) -> Self {
        (a * self[0] + b * self[1]) + (c * self[2] + d * self[3])
    }
}

impl Mul for Matrix {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::of_rows(
            #[inline(always)]
            |i| self.0[i] * other,
        )
    }
}
