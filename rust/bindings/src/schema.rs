//! The types of a model's keys, to which the command converts those of a log.

use pyo3::prelude::*;
use truerate::keys::KeyKind;

use crate::model::Model;

/// For each field in order, the type of its keys; `None` if it saw only missing ones.
#[pyfunction]
#[pyo3(signature = (model, /))]
pub fn key_kinds(model: &Model) -> Vec<Option<&'static str>> {
    model.core().schema().map(|(_, kind)| kind.map(KeyKind::name)).collect()
}
