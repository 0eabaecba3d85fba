//! The live model, swapped under readers that never wait.
//!
//! A reader takes the current [`Release`] with atomic operations alone. Writers take a mutex among
//! themselves. The last holder of an `Arc` frees it, so writers keep each replaced release until no
//! reader holds it, and free it at a later publish or rollback, or when the store is dropped.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use arc_swap::ArcSwap;

use crate::threads::lock;
use crate::{Error, Model, Result};

/// A model as one version of a store.
#[derive(Debug)]
pub struct Release {
    model: Arc<Model>,
    version: u64,
}

impl Release {
    /// `model` as a version that was numbered elsewhere, such as in a folder of releases.
    pub fn new(model: Arc<Model>, version: u64) -> Self {
        Self { model, version }
    }

    /// The model.
    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    /// The store's version while this release is live.
    pub fn version(&self) -> u64 {
        self.version
    }
}

#[derive(Default)]
struct Replaced {
    /// The models that a rollback returns to, the latest last.
    history: VecDeque<Arc<Model>>,
    /// Releases that a reader may still hold.
    retired: Vec<Arc<Release>>,
    /// Whether versions are numbered elsewhere.
    is_following: bool,
}

/// Serves one model to any number of threads while others replace it.
pub struct Store {
    live: ArcSwap<Release>,
    replaced: Mutex<Replaced>,
    history: usize,
}

impl Store {
    /// A store that serves `model` as version 1, and keeps `history` earlier models for rollbacks.
    pub fn new(model: Arc<Model>, history: usize) -> Self {
        Self {
            live: ArcSwap::from_pointee(Release { model, version: 1 }),
            replaced: Mutex::default(),
            history,
        }
    }

    /// The live release, for the length of one request.
    pub fn current(&self) -> impl Deref<Target = Arc<Release>> + use<> {
        self.live.load()
    }

    /// Makes `model` live and returns its version. Unless `allow_schema_change`, its fields, their
    /// order and the types of their keys must be the live model's, since callers' requests have
    /// those.
    pub fn publish(&self, model: Arc<Model>, allow_schema_change: bool) -> Result<u64> {
        let mut replaced = lock(&self.replaced);
        let version = self.next_version(&replaced)?;
        self.advance(&mut replaced, Release { model, version }, allow_schema_change)
    }

    /// Makes the previous model live again, as a new version, and returns that.
    pub fn rollback(&self) -> Result<u64> {
        let mut replaced = lock(&self.replaced);
        let version = self.next_version(&replaced)?;
        let model = replaced.history.pop_back().ok_or_else(|| {
            Error::Invalid(format!(
                "there is no earlier model to roll back to (history={})",
                self.history
            ))
        })?;
        Ok(self.swap(&mut replaced, Release { model, version }))
    }

    /// Says whether the store follows releases that are numbered elsewhere, and returns whether it
    /// did. While it does, [`Self::publish`] and [`Self::rollback`] are refused.
    pub fn follow(&self, is_following: bool) -> bool {
        std::mem::replace(&mut lock(&self.replaced).is_following, is_following)
    }

    /// [`Self::publish`] under the release's own version, which must not be below the live one.
    pub fn adopt(&self, release: Release, allow_schema_change: bool) -> Result<u64> {
        let mut replaced = lock(&self.replaced);
        let live = self.live.load().version;
        if release.version < live {
            return Err(Error::Invalid(format!(
                "versions only rise, and {} is below the live version, {live}",
                release.version
            )));
        }
        self.advance(&mut replaced, release, allow_schema_change)
    }

    fn next_version(&self, replaced: &Replaced) -> Result<u64> {
        if replaced.is_following {
            return Err(Error::Invalid(
                "this store is watching a directory; publish and roll back there, \
                 so that every process follows"
                    .into(),
            ));
        }
        let next = self.live.load().version.checked_add(1);
        next.ok_or_else(|| Error::Invalid("there is no higher version".into()))
    }

    fn advance(&self, replaced: &mut Replaced, new: Release, any_schema: bool) -> Result<u64> {
        let previous = Arc::clone(&self.live.load().model);
        if !any_schema {
            require_same_schema(&previous, &new.model)?;
        }
        replaced.history.push_back(previous);
        if replaced.history.len() > self.history {
            replaced.history.pop_front();
        }
        Ok(self.swap(replaced, new))
    }

    fn swap(&self, replaced: &mut Replaced, new: Release) -> u64 {
        let version = new.version;
        // The swap turns every reader's borrow into a counted reference, and no new reader can
        // reach the old release. So from here on a count of one means that it is ours alone.
        replaced.retired.push(self.live.swap(Arc::new(new)));
        replaced.retired.retain(|release| Arc::strong_count(release) > 1);
        version
    }

    /// Holds the writers' lock while `job` runs.
    #[cfg(test)]
    pub(crate) fn while_writing<T>(&self, job: impl FnOnce() -> T) -> T {
        let _writing = lock(&self.replaced);
        job()
    }
}

/// Refuses a `new` model that requests written for the `live` one would not fit.
pub fn require_same_schema(live: &Model, new: &Model) -> Result<()> {
    let comparable =
        live.schema().zip(new.schema()).all(|((_, live), (_, new))| match (live, new) {
            (Some(live), Some(new)) => live.unify(new).is_some(),
            _ => true,
        });
    if comparable && live.field_names() == new.field_names() {
        return Ok(());
    }
    let describe = |model: &Model| {
        let fields = model
            .schema()
            .map(|(name, kind)| format!("{name}: {}", kind.map_or("any", |kind| kind.name())));
        fields.collect::<Vec<_>>().join(", ")
    };
    Err(Error::Invalid(format!(
        "the new model has the fields ({}), but the live one has ({}); \
         pass allow_schema_change=True once every caller sends the new ones",
        describe(new),
        describe(live)
    )))
}
