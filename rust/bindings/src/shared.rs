//! State that Python threads share.
//!
//! Long work happens outside the lock, and its result is put in place at once. So a change is all
//! or nothing, and no thread waits for the GIL while it holds the lock.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;

use crate::fork::without_forks;

#[derive(Default)]
pub struct Shared<T>(Mutex<T>);

impl<T: Send> Shared<T> {
    pub fn new(state: T) -> Self {
        Self(Mutex::new(state))
    }

    /// Runs `job` under the lock. A short one keeps the GIL unless it has to wait.
    pub fn locked<R: Send>(
        &self,
        py: Python,
        short: bool,
        job: impl FnOnce(&mut T) -> R + Send,
    ) -> R {
        if short && let Ok(mut state) = self.0.try_lock() {
            return job(&mut state);
        }
        py.detach(|| self.locked_detached(job))
    }

    /// The same, for a caller that has released the GIL.
    pub fn locked_detached<R>(&self, job: impl FnOnce(&mut T) -> R) -> R {
        without_forks(|| job(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// A copy to work on outside the lock, which must be quick to make.
    pub fn snapshot(&self, py: Python) -> T
    where
        T: Clone,
    {
        self.locked(py, true, |state| state.clone())
    }
}
