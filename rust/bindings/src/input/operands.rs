//! A column of numbers, or one number for every row.

use pyo3::prelude::*;
use truerate::Operand;

use super::{Numbers, Scalar, Source};

pub enum NumberOrColumn<'py> {
    Column(Numbers<'py>),
    Number(&'static str, f64),
}

impl<'py> NumberOrColumn<'py> {
    #[inline]
    pub fn new(argument: &'static str, given: &Bound<'py, PyAny>) -> PyResult<Self> {
        if Source::plain(given).is_some() || matches!(Scalar::new(given.clone())?, Scalar::Other(_))
        {
            return Numbers::new(argument, given).map(Self::Column);
        }
        Ok(Self::Number(argument, Scalar::number(argument, given)?))
    }

    pub fn optional(
        argument: &'static str,
        given: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Option<Self>> {
        given.map(|given| Self::new(argument, given)).transpose()
    }

    #[inline]
    pub fn operand(&self) -> Operand<'_> {
        match self {
            Self::Column(numbers) => numbers.column().into(),
            Self::Number(argument, value) => Operand::constant(argument, value),
        }
    }
}
