//! The store, under readers and a publisher.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use super::predict;
use crate::calibrators::{Crosses, Isotonic, Learner, Method};
use crate::{Column, Keys, Model, Rows, Store};

/// Counts the frees of marked models, by kind of thread. A model is marked by the length of its
/// source tag, which nothing else allocates.
#[allow(unsafe_code, reason = "only the allocator sees which thread frees")]
mod frees {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::cell::Cell;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    pub const MARK: usize = 1_000_003;
    pub static BY_PUBLISHER: AtomicUsize = AtomicUsize::new(0);
    pub static BY_READERS: AtomicUsize = AtomicUsize::new(0);

    thread_local! {
        /// Where this thread's frees are counted.
        pub static COUNTER: Cell<Option<&'static AtomicUsize>> = const { Cell::new(None) };
    }

    struct Counting;

    // SAFETY: every request goes unchanged to the system's allocator.
    unsafe impl GlobalAlloc for Counting {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            // SAFETY: the caller's promises are passed on.
            unsafe { System.alloc(layout) }
        }

        unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
            if layout.size() == MARK
                && let Some(counter) = COUNTER.get()
            {
                counter.fetch_add(1, SeqCst);
            }
            // SAFETY: the caller's promises are passed on.
            unsafe { System.dealloc(pointer, layout) }
        }
    }

    #[global_allocator]
    static ALLOCATOR: Counting = Counting;
}

/// A model that predicts `value` for every score.
fn constant(value: u64) -> Model {
    let value = [value];
    let (label, score) = (Column::new("label", &value[..]), Column::new("score", &[0.5][..]));
    Isotonic::default().fit(&Rows::new(&label, &score)).unwrap()
}

fn served(store: &Store) -> (u64, f64) {
    let release = store.current();
    (release.version(), release.model().predict_one(0.5, &[]).unwrap())
}

#[test]
fn readers_see_whole_versions_and_never_free_a_model() {
    const VERSIONS: u64 = 600;
    let marked = |version| {
        let tag = String::from_utf8(vec![0; frees::MARK]).unwrap();
        Arc::new(constant(version).with_source(Some(tag)))
    };
    // Without history, nothing but a reader keeps a replaced model alive.
    let (store, done, batches) =
        (Store::new(marked(1), 0), AtomicBool::new(false), AtomicUsize::new(0));
    frees::COUNTER.set(Some(&frees::BY_PUBLISHER));
    thread::scope(|scope| {
        let read = |held: usize| {
            frees::COUNTER.set(Some(&frees::BY_READERS));
            let mut latest = 0;
            while !done.load(SeqCst) {
                let releases: Vec<_> = (0..held).map(|_| store.current()).collect();
                batches.fetch_add(1, SeqCst);
                thread::yield_now();
                for release in releases {
                    assert!(std::mem::replace(&mut latest, release.version()) <= latest);
                    assert_eq!(predict(release.model(), &[0.5; 40], &[]), [latest as f64; 40]);
                }
            }
        };
        // Holding many releases at once uses up a thread's fast slots in arc-swap.
        let readers = [1, 1, 12].map(|held| scope.spawn(move || read(held)));
        let publish = |version| {
            let seen = batches.load(SeqCst);
            while batches.load(SeqCst) == seen && !readers.iter().any(|reader| reader.is_finished())
            {
                thread::yield_now();
            }
            store.publish(marked(version), false) == Ok(version)
        };
        let published = (2..VERSIONS).all(publish);
        done.store(true, SeqCst);
        assert!(published);
    });
    store.publish(marked(VERSIONS), false).unwrap();
    assert_eq!(frees::BY_READERS.load(SeqCst), 0);
    assert_eq!(frees::BY_PUBLISHER.load(SeqCst) as u64, VERSIONS - 1);
    drop(store);
    assert_eq!(frees::BY_PUBLISHER.load(SeqCst) as u64, VERSIONS);
}

#[test]
fn a_held_model_is_freed_by_the_next_publish_after_its_reader() {
    let store = Store::new(constant(1).into(), 0);
    let held = store.current();
    let first = Arc::downgrade(held.model());
    store.publish(constant(2).into(), false).unwrap();
    assert_eq!(held.model().predict_one(0.5, &[]), Ok(1.0));
    drop(held);
    assert_eq!(first.strong_count(), 1);
    store.publish(constant(3).into(), false).unwrap();
    assert_eq!(first.strong_count(), 0);
}

#[test]
fn a_reader_does_not_wait_for_a_writer() {
    // Not a measure of speed: it only turns a deadlock into a failure.
    const PATIENCE: Duration = Duration::from_secs(300);
    let (store, (sender, receiver)) = (Store::new(constant(7).into(), 1), mpsc::channel());
    let answer = thread::scope(|scope| {
        store.while_writing(|| {
            scope.spawn(|| sender.send(served(&store)));
            receiver.recv_timeout(PATIENCE)
        })
    });
    assert_eq!(answer, Ok((1, 7.0)));
}

#[test]
fn rollbacks_are_new_versions_and_end_with_the_history() {
    let store = Store::new(constant(10).into(), 2);
    for value in [20, 30, 40] {
        store.publish(constant(value).into(), false).unwrap();
    }
    assert_eq!((store.rollback(), served(&store)), (Ok(5), (5, 30.0)));
    assert_eq!((store.rollback(), served(&store)), (Ok(6), (6, 20.0)));
    assert!(store.rollback().is_err());
    assert_eq!(served(&store), (6, 20.0));
}

#[test]
fn a_change_of_schema_must_be_allowed() {
    let model = |keys: Keys| {
        let (label, score) = (Column::new("label", &[1][..]), Column::new("score", &[0.5][..]));
        let (method, rows) = (Method::Pooled(Crosses::Auto), Rows::new(&label, &score));
        Arc::new(Learner::fit(method, &rows, &[keys], None).unwrap().1)
    };
    let store = Store::new(model(Keys::constant("media", 1)), 1);
    assert!(store.publish(model(Keys::constant("media", "news")), false).is_err());
    assert!(store.publish(model(Keys::constant("format", 1)), false).is_err());
    assert!(store.publish(constant(1).into(), false).is_err());
    assert_eq!(store.publish(model(Keys::constant("media", 2)), false), Ok(2));
    assert_eq!(store.publish(constant(1).into(), true), Ok(3));
}
