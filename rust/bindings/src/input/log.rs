//! The numeric columns of a call, as the core's rows.

use pyo3::prelude::*;
use truerate::{Column, Rows};

use super::{Numbers, Scalar};
use crate::call::run;
use crate::errors::raise;

type Given<'a, 'py> = &'a Bound<'py, PyAny>;

pub struct Log<'py> {
    py: Python<'py>,
    label: Numbers<'py>,
    score: Numbers<'py>,
    weight: Option<Numbers<'py>>,
    impressions: Option<Numbers<'py>>,
    exposure: Option<Numbers<'py>>,
    negative_rate: f64,
}

impl<'py> Log<'py> {
    #[inline]
    pub fn new(
        y_true: Given<'_, 'py>,
        y_score: Given<'_, 'py>,
        sample_weight: Option<Given<'_, 'py>>,
    ) -> PyResult<Self> {
        Self::named(["y_true", "y_score", "sample_weight"], y_true, y_score, sample_weight)
    }

    /// A log whose errors call the three columns by `names`.
    #[inline]
    pub fn named(
        names: [&'static str; 3],
        label: Given<'_, 'py>,
        score: Given<'_, 'py>,
        weight: Option<Given<'_, 'py>>,
    ) -> PyResult<Self> {
        Ok(Self {
            py: label.py(),
            label: Numbers::new(names[0], label)?,
            score: Numbers::new(names[1], score)?,
            weight: Numbers::optional(names[2], weight)?,
            impressions: None,
            exposure: None,
            negative_rate: 1.0,
        })
    }

    /// Adds how the log differs from the world.
    #[inline]
    pub fn adjust(
        &mut self,
        impressions: Option<Given<'_, 'py>>,
        log_negative_rate: Option<Given<'_, 'py>>,
        exposure: Option<Given<'_, 'py>>,
    ) -> PyResult<()> {
        self.impressions = Numbers::optional("impressions", impressions)?;
        self.exposure = Numbers::optional("exposure", exposure)?;
        self.negative_rate = Scalar::number_or("log_negative_rate", log_negative_rate, 1.0)?;
        Ok(())
    }

    pub fn scores(&self) -> Column<'_> {
        self.score.column()
    }

    #[inline]
    pub fn with_rows<T>(&self, job: impl FnOnce(&Rows) -> PyResult<T>) -> PyResult<T> {
        let (label, score) = (self.label.column(), self.score.column());
        let weight = self.weight.as_ref().map(Numbers::column);
        let impressions = self.impressions.as_ref().map(Numbers::column);
        let exposure = self.exposure.as_ref().map(Numbers::column);
        let rows = Rows::new(&label, &score)
            .with_weights(weight.as_ref())
            .with_impressions(impressions.as_ref())
            .with_exposure(exposure.as_ref());
        job(&rows.with_negative_rate(self.negative_rate).map_err(raise)?)
    }

    /// Runs a kernel on the rows.
    #[inline]
    pub fn measure<T: Send>(
        &self,
        kernel: impl FnOnce(&Rows) -> truerate::Result<T> + Send,
    ) -> PyResult<T> {
        self.with_rows(|rows| run(self.py, rows.len(), || kernel(rows)))
    }
}
