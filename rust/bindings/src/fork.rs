//! Keeping `fork` from copying a lock that another thread holds, or a change that is half made.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::yield_now;

static CHANGES: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// Runs `change` while no fork happens. It must not need the GIL, which a forking thread holds.
pub fn without_forks<T>(change: impl FnOnce() -> T) -> T {
    struct Change;
    impl Drop for Change {
        fn drop(&mut self) {
            CHANGES.fetch_sub(1, SeqCst);
        }
    }
    loop {
        CHANGES.fetch_add(1, SeqCst);
        let announced = Change;
        if FORKS.load(SeqCst) == 0 {
            return change();
        }
        drop(announced);
        while FORKS.load(SeqCst) > 0 {
            yield_now();
        }
    }
}

/// Makes every later fork wait for the changes under way.
#[cfg(unix)]
pub fn watch() {
    extern "C" fn before() {
        FORKS.fetch_add(1, SeqCst);
        while CHANGES.load(SeqCst) > 0 {
            yield_now();
        }
    }
    extern "C" fn in_parent() {
        FORKS.fetch_sub(1, SeqCst);
    }
    extern "C" fn in_child() {
        FORKS.store(0, SeqCst);
        CHANGES.store(0, SeqCst);
    }
    // SAFETY: the handlers touch only atomics, and Python never unloads an extension.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

#[cfg(not(unix))]
pub fn watch() {}
