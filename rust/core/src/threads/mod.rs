//! Sharing work among threads, and interruption.
//!
//! Work is cut into tasks by the size of the input alone and results are combined in task order, so
//! no result depends on the thread count.

mod helpers;

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// Bounds the partial results that a pass keeps, however many rows it reads.
const MAX_SPANS: usize = 1024;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Zero until first asked for.
static THREADS: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
struct Watch {
    should_stop: fn() -> bool,
    polled: Instant,
}

thread_local! {
    static WATCH: Cell<Option<Watch>> = const { Cell::new(None) };
    /// Set while this thread shares tasks with others; work nested in a task stays on its thread.
    static IN_TEAM: Cell<bool> = const { Cell::new(false) };
}

/// Sets how many threads a call may use. Zero restores the default.
pub fn set_num_threads(threads: usize) {
    THREADS.store(threads, Relaxed);
}

/// How many threads a call may use: by default, the CPUs that the process may use.
pub fn num_threads() -> usize {
    if THREADS.load(Relaxed) == 0 {
        let available = std::thread::available_parallelism().map_or(1, usize::from);
        let _ = THREADS.compare_exchange(0, available, Relaxed, Relaxed);
    }
    THREADS.load(Relaxed).max(1)
}

/// Runs `job`, asking `should_stop` on this thread about ten times a second.
/// Once it says yes, the running call returns [`Error::Interrupted`].
pub fn interruptible<T>(should_stop: fn() -> bool, job: impl FnOnce() -> T) -> T {
    let outer = WATCH.replace(Some(Watch { should_stop, polled: Instant::now() }));
    let result = job();
    WATCH.set(outer);
    result
}

/// Runs a change that must not stop half way.
pub(crate) fn uninterrupted<T>(change: impl FnOnce() -> T) -> T {
    let watch = WATCH.take();
    let result = change();
    WATCH.set(watch);
    result
}

/// A point at which a long call can be interrupted.
pub fn checkpoint() -> Result<()> {
    match WATCH.get() {
        Some(watch) if watch.polled.elapsed() >= POLL_INTERVAL => {
            let stop = (watch.should_stop)();
            WATCH.set(Some(Watch { polled: Instant::now(), ..watch }));
            if stop { Err(Error::Interrupted) } else { Ok(()) }
        }
        _ => Ok(()),
    }
}

/// Cuts `rows` into `count` ranges of nearly equal length.
pub(crate) fn split(
    rows: Range<usize>,
    count: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Send + Clone {
    let (start, end) = (rows.start, rows.end);
    let step = rows.len().div_ceil(count.max(1)).max(1);
    // Starting on a multiple of 64 rows keeps vector loads within cache lines.
    let step = if step > 4096 { step.next_multiple_of(64) } else { step };
    (0..rows.len().div_ceil(step)).map(move |i| start + i * step..end.min(start + (i + 1) * step))
}

/// Cuts `0..len` into tasks of at least `grain` rows, the least work that pays for a thread.
pub(crate) fn spans(
    len: usize,
    grain: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Send + Clone {
    let count = (len / grain).min(MAX_SPANS);
    // An even count keeps two threads equally busy.
    split(0..len, if count > 1 { count & !1 } else { 1 })
}

/// The ranges that follow one another from 0, and have these `ends`.
pub(crate) fn ending_at(ends: impl Iterator<Item = usize>) -> impl Iterator<Item = Range<usize>> {
    ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end))
}

/// Cuts `output` into one piece for each of `lengths`.
pub(crate) fn pieces<T>(
    mut output: &mut [T],
    lengths: impl ExactSizeIterator<Item = usize> + Send,
) -> impl ExactSizeIterator<Item = &mut [T]> + Send
where
    T: Send,
{
    lengths.map(move |len| output.split_off_mut(..len).expect("the lengths add up to the output's"))
}

/// The [`spans`] of `output`, each with its piece.
pub(crate) fn spans_of<T: Send>(
    output: &mut [T],
    grain: usize,
) -> impl ExactSizeIterator<Item = (Range<usize>, &mut [T])> + Send {
    let ranges = spans(output.len(), grain);
    ranges.clone().zip(pieces(output, ranges.map(|rows| rows.len())))
}

/// Has `fill` write each piece of `output`, given its rows. It should cost about as much as a copy.
pub fn fill<T: Send>(output: &mut [T], fill: impl Fn(Range<usize>, &mut [T]) + Sync) -> Result<()> {
    let task = |(rows, piece)| {
        fill(rows, piece);
        Ok(())
    };
    map(spans_of(output, 1 << 16), task).map(drop)
}

/// Runs `task` on every item and returns the results in order, or the earliest item's error.
pub(crate) fn map<I: Send, T: Send>(
    items: impl ExactSizeIterator<Item = I> + Send,
    task: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    Ok(map_with(items, |_| (), |(), item| task(item))?.0)
}

/// [`map`] with scratch state for each thread, made from the thread's number and returned by it.
pub(crate) fn map_with<I: Send, S: Send, T: Send>(
    items: impl ExactSizeIterator<Item = I> + Send,
    new_state: impl Fn(usize) -> S + Sync,
    task: impl Fn(&mut S, I) -> Result<T> + Sync,
) -> Result<(Vec<T>, Vec<S>)> {
    let count = items.len();
    let threads = if count <= 1 || IN_TEAM.get() { 1 } else { num_threads().min(count) };
    if threads == 1 {
        let mut state = new_state(0);
        let results = items.map(|item| checkpoint().and_then(|()| task(&mut state, item)));
        return Ok((results.collect::<Result<_>>()?, vec![state]));
    }

    let queue = Mutex::new(items.enumerate());
    let failed = AtomicBool::new(false);
    let outcomes: Vec<_> = (0..count).map(|_| Mutex::new(None)).collect();
    let states: Vec<_> = (0..threads).map(|_| Mutex::new(None)).collect();
    run_team(threads, &|thread| {
        let mut state = new_state(thread);
        // Items are claimed in order and a claimed item is finished, so the earliest error is
        // found.
        while !failed.load(Relaxed) {
            let Some((index, item)) = lock(&queue).next() else { break };
            let outcome = checkpoint().and_then(|()| task(&mut state, item));
            failed.fetch_or(outcome.is_err(), Relaxed);
            *lock(&outcomes[index]) = Some(outcome);
        }
        *lock(&states[thread]) = Some(state);
    });
    let results = outcomes.iter().map_while(|outcome| lock(outcome).take());
    Ok((results.collect::<Result<_>>()?, states.iter().map_while(|s| lock(s).take()).collect()))
}

/// [`map`] for large results: hands each to `sink` in order, holding only one for each thread.
pub(crate) fn for_each_ordered<I: Send, T: Send>(
    mut items: impl Iterator<Item = I>,
    task: impl Fn(I) -> Result<T> + Sync,
    mut sink: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    loop {
        let wave: Vec<I> = items.by_ref().take(num_threads()).collect();
        if wave.is_empty() {
            return Ok(());
        }
        map(wave.into_iter(), &task)?.into_iter().try_for_each(&mut sink)?;
    }
}

/// Runs `member` on this thread and on up to `threads - 1` others, numbered from 0 as they join.
fn run_team(threads: usize, member: &(dyn Fn(usize) + Sync)) {
    struct Membership;
    impl Drop for Membership {
        fn drop(&mut self) {
            IN_TEAM.set(false);
        }
    }
    let joined = AtomicUsize::new(0);
    helpers::share(threads - 1, &|| {
        IN_TEAM.set(true);
        let _membership = Membership;
        member(joined.fetch_add(1, Relaxed));
    });
}

/// Locks a mutex whose data stays valid even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
