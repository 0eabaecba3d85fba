//! State that Python threads share. Long work happens outside the lock, and no thread waits for the
//! GIL while it holds the lock.

use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;

use crate::fork::without_forks;

pub struct Shared<T>(Mutex<Arc<T>>);

impl<T: Send + Sync> Shared<T> {
    pub fn new(state: T) -> Self {
        Self(Mutex::new(state.into()))
    }

    /// Runs `job` under the lock. A short one keeps the GIL unless it has to wait.
    pub fn locked<R: Send>(
        &self,
        py: Python,
        short: bool,
        job: impl FnOnce(&mut Arc<T>) -> R + Send,
    ) -> R {
        if short && let Ok(mut state) = self.0.try_lock() {
            return job(&mut state);
        }
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        py.detach(|| without_forks(|| job(&mut lock())))
    }

    pub fn snapshot(&self, py: Python) -> Arc<T> {
        self.locked(py, true, |state| Arc::clone(state))
    }
}
