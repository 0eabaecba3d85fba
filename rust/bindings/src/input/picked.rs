//! A log whose columns Python has picked from a frame.

use pyo3::prelude::*;
use truerate::report;

use super::{KeyColumn, Log, Numbers, Scalar, Segments};
use crate::Any;

/// The columns and the options of a log, as the attributes of a Python object.
#[derive(FromPyObject)]
pub struct Picked<'py> {
    label: Any<'py>,
    score: Any<'py>,
    weight: Option<Any<'py>>,
    groups: Vec<(String, Any<'py>)>,
    segments: Any<'py>,
    impressions: Option<Any<'py>>,
    exposure: Option<Any<'py>>,
    log_negative_rate: Option<Any<'py>>,
    train_negative_rate: Option<Any<'py>>,
    base_score: Option<Any<'py>>,
}

impl Picked<'_> {
    /// Runs `job` on the log. Errors call its scores `score_name`.
    pub fn with_log<T>(
        &self,
        score_name: &'static str,
        job: impl FnOnce(&report::Log) -> PyResult<T>,
    ) -> PyResult<T> {
        let names = ["label", score_name, "weight"];
        let mut log = Log::named(names, &self.label, &self.score, self.weight.as_ref())?;
        log.adjust(
            self.impressions.as_ref(),
            self.log_negative_rate.as_ref(),
            self.exposure.as_ref(),
        )?;
        let train_negative_rate =
            Scalar::number_or("train_negative_rate", self.train_negative_rate.as_ref(), 1.0)?;
        let base_score = Numbers::optional("base_score", self.base_score.as_ref())?;
        let base_score = base_score.as_ref().map(Numbers::column);
        let columns = self.groups.iter().map(|(_, column)| KeyColumn::new("group", column));
        let columns = columns.collect::<PyResult<Vec<_>>>()?;
        let groups = columns.iter().zip(&self.groups).map(|(column, (name, _))| column.keys(name));
        let groups = &groups.collect::<PyResult<Vec<_>>>()?;
        let segments = Segments::all(Some(&self.segments))?;
        let (segments, base_score) = (&segments.keys()?, base_score.as_ref());
        log.with_rows(|rows| {
            job(&report::Log { rows: *rows, groups, segments, base_score, train_negative_rate })
        })
    }
}
