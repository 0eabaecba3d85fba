//! The live model of a server.

use std::sync::Arc;

use pyo3::prelude::*;
use truerate::Release;

use crate::Any;
use crate::errors::raise;
use crate::fork::without_forks;
use crate::model::{Model, predict, predict_one};

#[pyclass(frozen, module = "truerate._native")]
pub struct Store(truerate::Store);

#[pymethods]
impl Store {
    #[new]
    #[pyo3(signature = (model, history, /))]
    fn new(model: &Model, history: usize) -> Self {
        Self(truerate::Store::new(Arc::clone(model.core()), history))
    }

    #[pyo3(signature = (y_score, segments, /))]
    fn predict<'py>(&self, y_score: &Any<'py>, segments: Option<&Any<'py>>) -> PyResult<Any<'py>> {
        predict(self.0.current().model(), y_score, segments)
    }

    #[pyo3(signature = (score, key, /))]
    fn predict_one<'py>(&self, score: &Any<'py>, key: &Any<'py>) -> PyResult<f64> {
        predict_one(self.0.current().model(), score, key)
    }

    #[pyo3(signature = (model, allow_schema_change, /))]
    fn publish(&self, py: Python, model: &Model, allow_schema_change: bool) -> PyResult<u64> {
        py.detach(|| {
            without_forks(|| self.0.publish(Arc::clone(model.core()), allow_schema_change))
        })
        .map_err(raise)
    }

    fn rollback(&self, py: Python) -> PyResult<u64> {
        py.detach(|| without_forks(|| self.0.rollback())).map_err(raise)
    }

    #[pyo3(signature = (is_following, /))]
    fn follow(&self, py: Python, is_following: bool) -> bool {
        py.detach(|| without_forks(|| self.0.follow(is_following)))
    }

    #[pyo3(signature = (model, version, allow_schema_change, /))]
    fn adopt(
        &self,
        py: Python,
        model: &Model,
        version: u64,
        allow_schema_change: bool,
    ) -> PyResult<u64> {
        let release = Release::new(Arc::clone(model.core()), version);
        py.detach(|| without_forks(|| self.0.adopt(release, allow_schema_change))).map_err(raise)
    }

    fn snapshot(&self) -> Model {
        Model::snapshot(Arc::clone(&self.0.current()))
    }

    #[getter]
    fn version(&self) -> u64 {
        self.0.current().version()
    }
}
