//! A calibrator's state between batches.

use serde::{Deserialize, Serialize};

use super::pooled::{self, Crosses};
use super::presorted::Presorted;
use super::segment_tally::SegmentTally;
use super::streaming::Streaming;
use crate::model::file::{Reader, Writer};
use crate::{Error, Keys, Model, Result, Rows, tuned};

/// A calibrator that can learn from batches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Isotonic regression of rows in any order, exact on cells of relative width 2⁻¹³.
    Streaming,
    /// Exact isotonic regression of rows that arrive in order of score.
    Presorted,
    /// One smooth curve, with shrunken offsets and slopes for segments if there are any.
    Pooled(Crosses),
}

impl Method {
    /// Whether [`Learner::update`] adds this many rows in place. For other batches it only combines
    /// [`Learner::of_rows`] and [`Learner::append`], of which just the second needs the learner.
    pub fn updates_in_place(&self, rows: usize) -> bool {
        *self == Self::Streaming && rows < tuned(1 << 21, 40)
    }
}

#[derive(Clone, Debug)]
enum State {
    Streaming(Streaming),
    Presorted(Presorted),
    /// `None` until the first batch names the fields.
    Pooled(Option<Box<SegmentTally>>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Manifest {
    method: Method,
    rows_seen: u64,
    source: Option<String>,
}

/// What a calibrator has seen so far. Every change is all or nothing.
#[derive(Clone, Debug)]
pub struct Learner {
    manifest: Manifest,
    state: State,
}

const NAME: &str = "state";

impl Learner {
    /// A learner that has seen nothing.
    pub fn new(method: Method) -> Self {
        let state = match method {
            Method::Streaming => State::Streaming(Streaming::new()),
            Method::Presorted => State::Presorted(Presorted::new()),
            Method::Pooled(_) => State::Pooled(None),
        };
        Self { manifest: Manifest { method, rows_seen: 0, source: None }, state }
    }

    /// A learner that has seen just `rows`. Only [`Method::Pooled`] reads `segments`. `source` tags
    /// the base model that made the scores.
    pub fn of_rows(
        method: Method,
        rows: &Rows,
        segments: &[Keys],
        source: Option<&str>,
    ) -> Result<Self> {
        let state = match &method {
            Method::Streaming => State::Streaming(Streaming::of_rows(rows)?),
            Method::Presorted => State::Presorted(Presorted::of_rows(rows)?),
            Method::Pooled(crosses) => {
                crosses.check(segments)?;
                State::Pooled(Some(Box::new(SegmentTally::of_rows(rows, segments)?)))
            }
        };
        Ok(Self {
            manifest: Manifest {
                method,
                rows_seen: rows.len() as u64,
                source: source.map(String::from),
            },
            state,
        })
    }

    /// [`Self::of_rows`] and its model; unlike a batch, these rows must have some weight.
    pub fn fit(
        method: Method,
        rows: &Rows,
        segments: &[Keys],
        source: Option<&str>,
    ) -> Result<(Self, Model)> {
        let learner = Self::of_rows(method, rows, segments, source)?;
        rows.require_weight(f64::from(!learner.is_empty()))?;
        learner.solve().map(|model| (learner, model))
    }

    /// How it learns.
    pub fn method(&self) -> &Method {
        &self.manifest.method
    }

    /// How many rows it has been given, whatever their weight.
    pub fn rows_seen(&self) -> u64 {
        self.manifest.rows_seen
    }

    /// Whether none of those had weight.
    pub fn is_empty(&self) -> bool {
        match &self.state {
            State::Streaming(state) => state.is_empty(),
            State::Presorted(state) => state.is_empty(),
            State::Pooled(state) => state.as_ref().is_none_or(|state| state.is_empty()),
        }
    }

    /// Adds a batch.
    pub fn update(&mut self, rows: &Rows, segments: &[Keys], source: Option<&str>) -> Result<()> {
        let in_place = self.method().updates_in_place(rows.len());
        let manifest = self.manifest.extended(rows.len() as u64, source)?;
        match &mut self.state {
            State::Streaming(state) if in_place => {
                state.update(rows).map(|()| self.manifest = manifest)
            }
            _ => self.append(
                &Self::of_rows(manifest.method, rows, segments, source)?,
                rows.score.name(),
            ),
        }
    }

    /// Adds the next batch, made by [`Self::of_rows`] from scores that errors call `argument`.
    pub fn append(&mut self, batch: &Self, argument: &str) -> Result<()> {
        self.combine(batch, |state, batch| state.append(batch, argument))
    }

    /// Adds what another learner of the same method has seen.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.combine(other, Presorted::merge)
    }

    fn combine(
        &mut self,
        other: &Self,
        presorted: impl FnOnce(&mut Presorted, &Presorted) -> Result<()>,
    ) -> Result<()> {
        if self.method() != other.method() {
            return Err(Error::Invalid(
                "only calibrators with the same settings can be merged".into(),
            ));
        }
        let manifest =
            self.manifest.extended(other.rows_seen(), other.manifest.source.as_deref())?;
        match (&mut self.state, &other.state) {
            (State::Streaming(own), State::Streaming(other)) => own.merge(other),
            (State::Presorted(own), State::Presorted(other)) => presorted(own, other)?,
            (State::Pooled(Some(own)), State::Pooled(Some(other))) => own.merge(other)?,
            (State::Pooled(own @ None), State::Pooled(other)) => own.clone_from(other),
            _ => {}
        }
        self.manifest = manifest;
        Ok(())
    }

    /// The model of everything seen so far.
    pub fn solve(&self) -> Result<Model> {
        let model = match (&self.state, self.method()) {
            (State::Streaming(state), _) if !state.is_empty() => state.solve(),
            (State::Presorted(state), _) if !state.is_empty() => state.solve(),
            (State::Pooled(Some(state)), Method::Pooled(crosses)) if !state.is_empty() => {
                pooled::fit(state, crosses)
            }
            _ => Err(Error::Empty("no row with weight has been seen".into())),
        };
        Ok(model?.with_source(self.manifest.source.clone()))
    }

    pub(super) fn write(&self, file: &mut Writer) {
        file.put_json(NAME, &self.manifest);
        match &self.state {
            State::Streaming(state) => state.write(file),
            State::Presorted(state) => state.write(file),
            State::Pooled(state) => state.iter().for_each(|state| state.write(file)),
        }
    }

    pub(super) fn read(file: &Reader) -> Result<Option<Self>> {
        if !file.has(NAME) {
            return Ok(None);
        }
        let manifest: Manifest = file.get_json(NAME)?;
        let state = match manifest.method {
            Method::Streaming => State::Streaming(Streaming::read(file)?),
            Method::Presorted => State::Presorted(Presorted::read(file)?),
            Method::Pooled(_) => State::Pooled(SegmentTally::read(file)?.map(Box::new)),
        };
        Ok(Some(Self { manifest, state }))
    }
}

impl Manifest {
    /// This manifest after `rows` more rows. Rows without a tag are taken to be from the same
    /// source.
    fn extended(&self, rows: u64, source: Option<&str>) -> Result<Self> {
        if let (Some(own), Some(new)) = (self.source.as_deref(), source)
            && own != new
        {
            return Err(Error::Invalid(format!(
                "source is {new:?}, but the rows so far were scored by {own:?}; a new base model needs a new calibrator"
            )));
        }
        let source = self.source.as_deref().or(source).map(String::from);
        Ok(Self {
            method: self.method.clone(),
            rows_seen: self.rows_seen.saturating_add(rows),
            source,
        })
    }
}
