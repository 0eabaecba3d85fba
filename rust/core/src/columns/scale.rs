//! Keeping the sums of very large or very small numbers within a double's range.

use super::{Column, Domain, Values};
use crate::simd;
use crate::simd::math::{exponent, power_of_two};
use crate::{Error, Result};

/// A power of two that brings a column's numbers to where their sums and squares can neither
/// overflow nor vanish. Multiplying by it is exact, and ordinary columns need none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scale {
    pub factor: f64,
    /// The magnitude past which a value shows that `factor` will not do.
    limit: f64,
}

impl Scale {
    const SAFE_EXPONENT: i32 = 150;
    pub const SAFE_LIMIT: f64 = power_of_two(Self::SAFE_EXPONENT);
    pub const ORDINARY: Self = Self { factor: 1.0, limit: Self::SAFE_LIMIT };

    /// Runs `job` with the scales of two columns. The first guess looks at one value of each; if
    /// the job then meets a huge one, it runs again with scales measured on the whole columns.
    pub fn settle<T>(
        columns: [Option<&Column>; 2],
        mut job: impl FnMut([Scale; 2]) -> Result<T>,
    ) -> Result<T> {
        let starts_tiny = |column: &Column| {
            let first = Self::doubles(column).find(|&value| value != 0.0);
            first.is_some_and(|value| exponent(value) < -Self::SAFE_EXPONENT)
        };
        if !columns.into_iter().flatten().any(starts_tiny) {
            match job([Self::ORDINARY; 2]) {
                Err(Error::OutOfScale) => {}
                result => return result,
            }
        }
        job(columns.map(|column| column.map_or(Self::ORDINARY, Self::measure)))
    }

    fn measure(column: &Column) -> Self {
        let finite = Self::doubles(column).filter(|value| value.is_finite() && *value != 0.0);
        let largest = finite.map(exponent).max().unwrap_or(0);
        let shift = if largest < -Self::SAFE_EXPONENT {
            -largest
        } else {
            (Self::SAFE_EXPONENT - largest).min(0)
        };
        Self { factor: power_of_two(shift), limit: f64::MAX }
    }

    /// No narrower type can leave the safe range.
    fn doubles(column: &Column) -> impl Iterator<Item = f64> {
        let doubles = |chunk| if let Values::F64(values) = chunk { values } else { &[] };
        column.chunks().flat_map(doubles).copied()
    }

    pub fn negated(self) -> Self {
        Self { factor: -self.factor, ..self }
    }

    /// A sum or mean of scaled numbers in the column's own unit.
    pub fn undo(self, scaled: f64) -> f64 {
        scaled / self.factor + 0.0
    }

    /// [`Column::read`], scaled.
    pub fn read(
        self,
        column: &Column,
        start: usize,
        output: &mut [f64],
        domain: Domain,
    ) -> Result<()> {
        if !column.read_below(start, output, domain, self.limit)? {
            return Err(Error::OutOfScale);
        }
        if self.factor != 1.0 {
            simd::apply(output, move |value| value * self.factor);
        }
        Ok(())
    }
}

/// What the labels and the weights behind some sums were multiplied by.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Zeroable, bytemuck::Pod)]
#[repr(C)]
pub(crate) struct Factors {
    pub label: f64,
    pub weight: f64,
}

impl Factors {
    pub const ONE: Self = Self { label: 1.0, weight: 1.0 };

    /// The factors under which two sets of sums can be added: those of the larger numbers.
    pub fn common(self, other: Self) -> Self {
        Self { label: self.label.min(other.label), weight: self.weight.min(other.weight) }
    }

    /// What turns sums made under `other` into sums made under these.
    pub fn over(self, other: Self) -> Self {
        Self { label: self.label / other.label, weight: self.weight / other.weight }
    }
}
