//! Threads that help a call, and linger for a moment in case it has more to share out.
//!
//! Starting and joining a thread takes about 50 µs, as long as a pass over 100,000 rows, and most
//! calls make several passes. Each calling thread has its own helpers, so no call waits for
//! another. A caller never waits for a helper to begin, only to finish: it takes back an offer that
//! is still open. So a forked child, whose helpers are gone, just does the work itself and starts
//! new ones next time.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::lock;

/// How long a helper waits for more work, and how long a caller polls before it sleeps.
const PATIENCE: Duration = Duration::from_micros(150);

const IDLE: u8 = 0;
const OFFERED: u8 = 1;
const WORKING: u8 = 2;
const GONE: u8 = 3;

type Work<'a> = &'a (dyn Fn() + Sync);

struct Helper {
    state: AtomicU8,
    /// Locked by the helper only while it is `WORKING`, and by the caller only while it is not.
    desk: Mutex<Desk>,
    caller: Thread,
}

#[derive(Default)]
struct Desk {
    work: Option<Work<'static>>,
    panic: Option<Box<dyn Any + Send>>,
}

thread_local! {
    static HELPERS: Cell<Vec<Arc<Helper>>> = const { Cell::new(Vec::new()) };
}

impl Helper {
    fn change(&self, from: u8, to: u8) -> bool {
        self.state.compare_exchange(from, to, SeqCst, SeqCst).is_ok()
    }

    fn start(work: Work<'static>) -> Option<Arc<Self>> {
        let desk = Mutex::new(Desk { work: Some(work), panic: None });
        let helper = Arc::new(Self { state: OFFERED.into(), desk, caller: thread::current() });
        let own = Arc::clone(&helper);
        thread::Builder::new()
            .name("truerate".into())
            .spawn(move || own.serve())
            .ok()
            .map(|_| helper)
    }

    fn serve(&self) {
        let mut idle_since = Instant::now();
        loop {
            match self.state.load(SeqCst) {
                OFFERED if self.change(OFFERED, WORKING) => {
                    let mut desk = lock(&self.desk);
                    desk.panic = desk
                        .work
                        .take()
                        .and_then(|work| catch_unwind(AssertUnwindSafe(work)).err());
                    drop(desk);
                    self.state.store(IDLE, SeqCst);
                    self.caller.unpark();
                    idle_since = Instant::now();
                }
                IDLE if idle_since.elapsed() > PATIENCE && self.change(IDLE, GONE) => return,
                GONE => return,
                _ => thread::yield_now(),
            }
        }
    }

    /// Whether the helper is still there to be offered `work`.
    fn offer(&self, work: Work<'static>) -> bool {
        lock(&self.desk).work = Some(work);
        self.change(IDLE, OFFERED) || lock(&self.desk).work.take().is_none()
    }

    /// Takes the offer back, or waits for the work to be done. Returns what it panicked with.
    fn recall(&self) -> Option<Box<dyn Any + Send>> {
        self.change(OFFERED, GONE);
        let since = Instant::now();
        while self.state.load(SeqCst) == WORKING {
            if since.elapsed() < PATIENCE { thread::yield_now() } else { thread::park() }
        }
        std::mem::take(&mut *lock(&self.desk)).panic
    }
}

/// Runs `work` on this thread, and on up to `count` others that are ready before it is done here.
pub(super) fn share(count: usize, work: Work) {
    // SAFETY: every helper that is offered the work is recalled below, which ends its use of the
    // reference, and nothing in between can unwind.
    let shared = unsafe { std::mem::transmute::<Work, Work<'static>>(work) };
    let mut helpers = HELPERS.try_with(Cell::take).unwrap_or_default();
    helpers.truncate(count);
    helpers.reserve(count - helpers.len());
    helpers.retain(|helper| helper.offer(shared));
    // When the system refuses a thread, the others do its share.
    helpers.extend((helpers.len()..count).map_while(|_| Helper::start(shared)));
    let own_panic = catch_unwind(AssertUnwindSafe(work)).err();
    let panics: Vec<_> = helpers.iter().filter_map(|helper| helper.recall()).collect();
    let _ = HELPERS.try_with(|slot| slot.set(helpers));
    if let Some(panic) = own_panic.into_iter().chain(panics).next() {
        resume_unwind(panic);
    }
}
