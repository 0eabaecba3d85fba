//! The core's errors as Python exceptions.

use pyo3::exceptions::{PyKeyboardInterrupt, PyTypeError, PyValueError};
use pyo3::prelude::*;
use truerate::Error;

pyo3::import_exception!(truerate.errors, ModelFileError);
pyo3::import_exception!(truerate.errors, ConvergenceWarning);

/// Warns the caller of `fit`, or of whatever solved a model, if that fit did not settle.
pub fn warn_unless_converged(py: Python, model: &truerate::Model) -> PyResult<()> {
    if model.converged() {
        return Ok(());
    }
    let message =
        c"the fit stopped before it converged; its model is valid, but may not be the best";
    PyErr::warn(py, &py.get_type::<ConvergenceWarning>(), message, 2)
}

#[cold]
pub fn raise(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::KeyType { .. } => PyTypeError::new_err(message),
        Error::File(_) => ModelFileError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        _ => PyValueError::new_err(message),
    }
}

#[cold]
pub fn bad_value(argument: &str, row: usize, value: impl ToString, rule: &str) -> PyErr {
    raise(Error::bad_value(argument, row, value, rule))
}

/// [`bad_value`] for a value of the wrong type.
#[cold]
pub fn bad_type(argument: &str, row: usize, value: &Bound<PyAny>, rule: &str) -> PyErr {
    PyTypeError::new_err(Error::bad_value(argument, row, shown(value), rule).to_string())
}

#[cold]
pub fn wrong_type(argument: &str, expected: &str, given: &Bound<PyAny>) -> PyErr {
    PyTypeError::new_err(format!("{argument} must be {expected}; got {}", shown(given)))
}

/// The start of a value's `repr`.
pub fn shown(value: &Bound<PyAny>) -> String {
    format!("{value:?}").chars().take(80).collect()
}

/// The setting that `given` names.
pub fn choose<T: Clone>(
    argument: &str,
    given: &Bound<PyAny>,
    choices: &[(&str, T)],
) -> PyResult<T> {
    let name = given.extract::<&str>().ok();
    let chosen = choices.iter().find(|(choice, _)| Some(*choice) == name);
    chosen.map(|(_, setting)| setting.clone()).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| name).collect();
        PyValueError::new_err(format!("{argument} must be one of {names:?}; got {}", shown(given)))
    })
}

/// The name by which [`choose`] knows `setting`.
pub fn name_of<T: PartialEq>(setting: T, choices: &[(&'static str, T)]) -> &'static str {
    choices.iter().find(|(_, choice)| *choice == setting).map_or("", |(name, _)| name)
}
