//! Running the core: when the GIL is released, and how Ctrl-C gets through.

use std::cell::Cell;

use pyo3::prelude::*;
use truerate::threads::interruptible;

use crate::errors::raise;

/// Up to this many rows a call keeps the GIL. Winning it back from a busy thread takes the
/// interpreter's switch interval, 5 ms, which is far longer than such a call.
pub const SHORT_CALL_ROWS: usize = 1 << 13;

thread_local! {
    /// What a signal handler raised during this thread's call.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Runs a job whose time follows its `rows`.
#[inline]
pub fn run<T: Send>(
    py: Python,
    rows: usize,
    job: impl FnOnce() -> truerate::Result<T> + Send,
) -> PyResult<T> {
    if rows <= SHORT_CALL_ROWS { job().map_err(raise) } else { run_long(py, job) }
}

/// Runs a job without the GIL. Signal handlers run during it, so it must hold no lock.
pub fn run_long<T: Send>(
    py: Python,
    job: impl FnOnce() -> truerate::Result<T> + Send,
) -> PyResult<T> {
    let result = py.detach(|| interruptible(handler_raised, job));
    match RAISED.take() {
        Some(raised) => Err(raised),
        None => result.map_err(raise),
    }
}

fn handler_raised() -> bool {
    let raised = Python::try_attach(|py| py.check_signals().err()).flatten();
    raised.map(|raised| RAISED.set(Some(raised))).is_some()
}

/// Lets other threads and Ctrl-C in, now and then, during a loop over Python objects.
#[inline]
pub fn breathe(py: Python, row: usize) -> PyResult<()> {
    if row % SHORT_CALL_ROWS < SHORT_CALL_ROWS - 1 {
        return Ok(());
    }
    py.detach(|| ());
    py.check_signals()
}
