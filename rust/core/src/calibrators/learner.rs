//! A calibrator's state between batches.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::bayes_sir;
use super::pooled::{self, Contribution, Crosses};
use super::presorted::Presorted;
use super::segment_tally::SegmentTally;
use super::streaming::Streaming;
use crate::keys::TypedKey;
use crate::model::file::{Reader, Writer};
use crate::time::{Clock, Fade, HalfLives, Paces};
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
    /// A curve for each segment, shrunk towards the others' range by range.
    BayesSir,
}

impl Method {
    /// Whether [`Learner::update`] adds this many rows in place. For other batches it only combines
    /// [`Learner::of_rows`] and [`Learner::append`], of which just the second needs the learner.
    pub fn updates_in_place(&self, rows: usize) -> bool {
        *self == Self::Streaming && rows < tuned(1 << 21, 40)
    }
}

/// A method, and how quickly it forgets. A bare [`Method`] stands for one that never does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    method: Method,
    half_lives: HalfLives,
}

impl Settings {
    /// Fails if the method cannot use these half-lives.
    pub fn new(method: Method, half_lives: HalfLives) -> Result<Self> {
        let Paces { slow, fast } = half_lives.given();
        match method {
            Method::Presorted if slow || fast => Err(Error::Invalid(
                "half_life cannot go with presorted=True, whose pools cannot forget".into(),
            )),
            Method::Streaming if fast => {
                Err(Error::Invalid("fast_half_life needs a segment calibrator".into()))
            }
            _ => Ok(Self { method, half_lives }),
        }
    }

    /// How it learns.
    pub fn method(&self) -> &Method {
        &self.method
    }

    pub(super) fn half_lives(&self) -> HalfLives {
        self.half_lives
    }
}

impl From<Method> for Settings {
    fn from(method: Method) -> Self {
        Self { method, half_lives: HalfLives::default() }
    }
}

#[derive(Clone, Debug)]
enum State {
    Streaming(Streaming),
    Presorted(Presorted),
    /// `None` until the first batch names the fields.
    Pooled(Option<Box<SegmentTally>>),
}

impl State {
    /// How many cells and segments that can decay it holds.
    fn size(&self) -> usize {
        match self {
            Self::Streaming(state) => state.size(),
            Self::Pooled(Some(state)) => state.size(),
            _ => 0,
        }
    }

    fn fade(&mut self, fades: Paces<Option<Fade>>) {
        match (self, fades.slow) {
            (Self::Streaming(state), Some(fade)) => state.fade(fade),
            (Self::Pooled(Some(state)), _) => state.fade(fades),
            _ => {}
        }
    }

    fn withstands(&self, fades: Paces<Option<Fade>>) -> bool {
        match (self, fades.slow) {
            (Self::Streaming(state), Some(fade)) => state.withstands(fade),
            (Self::Pooled(Some(state)), _) => state.withstands(fades),
            _ => true,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Manifest {
    #[serde(flatten)]
    settings: Settings,
    rows_seen: u64,
    source: Option<String>,
    /// The size of the state when it was last rid of what had decayed.
    tidy_size: usize,
}

/// What a calibrator has seen so far. Every change is all or nothing.
#[derive(Clone, Debug)]
pub struct Learner {
    manifest: Manifest,
    state: State,
    /// `None` unless there is a half-life, and a row with weight has been seen.
    clock: Option<Clock>,
}

const NAME: &str = "state";

impl Learner {
    /// A learner that has seen nothing.
    pub fn new(settings: impl Into<Settings>) -> Self {
        let settings = settings.into();
        let state = match settings.method {
            Method::Streaming => State::Streaming(Streaming::new()),
            Method::Presorted => State::Presorted(Presorted::new()),
            Method::Pooled(_) | Method::BayesSir => State::Pooled(None),
        };
        let manifest = Manifest { settings, rows_seen: 0, source: None, tidy_size: 0 };
        Self { manifest, state, clock: None }
    }

    /// A learner that has seen just `rows`. The isotonic methods ignore `segments`. `source` tags
    /// the base model that made the scores. Whether any rows lie too far ahead in time depends on
    /// what came before, so it is for [`Self::append`] and [`Self::fit`] to refuse those.
    pub fn of_rows(
        settings: impl Into<Settings>,
        rows: &Rows,
        segments: &[Keys],
        source: Option<&str>,
    ) -> Result<Self> {
        let settings = settings.into();
        let clock = Clock::of_rows(rows, settings.half_lives)?;
        let ageing = clock.map(|clock| clock.ageing()).unwrap_or_default();
        let state = match &settings.method {
            Method::Streaming => State::Streaming(Streaming::of_rows(rows, ageing.slow)?),
            Method::Presorted => State::Presorted(Presorted::of_rows(rows)?),
            method @ (Method::Pooled(_) | Method::BayesSir) => {
                if let Method::Pooled(crosses) = method {
                    crosses.check(segments)?;
                }
                State::Pooled(Some(Box::new(SegmentTally::of_rows(rows, segments, ageing)?)))
            }
        };
        let manifest = Manifest {
            settings,
            rows_seen: rows.len() as u64,
            source: source.map(String::from),
            tidy_size: 0,
        };
        Ok(Self { manifest, state, clock })
    }

    /// [`Self::of_rows`] and its model; unlike a batch, these rows must have some weight.
    pub fn fit(
        settings: impl Into<Settings>,
        rows: &Rows,
        segments: &[Keys],
        source: Option<&str>,
    ) -> Result<(Self, Model)> {
        let mut learner = Self::of_rows(settings, rows, segments, source)?;
        rows.require_weight(f64::from(!learner.is_empty()))?;
        learner.set_clock(Clock::join(None, learner.clock)?.0, false);
        learner.solve().map(|model| (learner, model))
    }

    /// A presorted learner whose rows have been pooled already.
    pub(super) fn of_pools(pools: Presorted, rows_seen: u64) -> Self {
        let Self { manifest, clock, .. } = Self::new(Method::Presorted);
        Self { manifest: Manifest { rows_seen, ..manifest }, state: State::Presorted(pools), clock }
    }

    pub(super) fn pools(&self) -> Option<&Presorted> {
        if let State::Presorted(pools) = &self.state { Some(pools) } else { None }
    }

    pub(super) fn clock_mut(&mut self) -> &mut Option<Clock> {
        &mut self.clock
    }

    /// How it learns and forgets.
    pub fn settings(&self) -> &Settings {
        &self.manifest.settings
    }

    /// How it learns.
    pub fn method(&self) -> &Method {
        self.settings().method()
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
                let batch = Clock::of_rows(rows, manifest.settings.half_lives)?;
                let (clock, alignments) = Clock::join(self.clock, batch)?;
                state.update(
                    rows,
                    alignments.slow.own,
                    clock.and_then(|clock| clock.ageing().slow),
                )?;
                self.manifest = manifest;
                self.set_clock(clock, false);
                Ok(())
            }
            _ => self.append(
                Self::of_rows(manifest.settings, rows, segments, source)?,
                rows.score.name(),
            ),
        }
    }

    /// Adds the next batch, made by [`Self::of_rows`] from scores that errors call `argument`.
    pub fn append(&mut self, batch: Self, argument: &str) -> Result<()> {
        self.combine(Cow::Owned(batch), |state, batch| state.append(batch, argument))
    }

    /// Adds what another learner of the same method has seen.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.combine(Cow::Borrowed(other), Presorted::merge)
    }

    fn combine(
        &mut self,
        other: Cow<Self>,
        presorted: impl FnOnce(&mut Presorted, &Presorted) -> Result<()>,
    ) -> Result<()> {
        if self.settings() != other.settings() {
            return Err(Error::Invalid(
                "only calibrators with the same settings can be merged".into(),
            ));
        }
        let manifest =
            self.manifest.extended(other.rows_seen(), other.manifest.source.as_deref())?;
        let (clock, alignments) = Clock::join(self.clock, other.clock)?;
        match (&mut self.state, &other.state) {
            (State::Streaming(own), State::Streaming(other)) => own.merge(other, alignments.slow),
            (State::Presorted(own), State::Presorted(other)) => presorted(own, other)?,
            (State::Pooled(Some(own)), State::Pooled(Some(other))) => {
                own.merge(other, alignments)?
            }
            (State::Pooled(None), State::Pooled(_)) => self.state = other.into_owned().state,
            _ => {}
        }
        self.manifest = manifest;
        self.set_clock(clock, alignments.slow.own.is_some());
        Ok(())
    }

    /// Ends a change. What has decayed to nothing is dropped if much time has `passed` or the state
    /// has doubled, so the cost of that is spread thinly over the batches.
    fn set_clock(&mut self, clock: Option<Clock>, passed: bool) {
        self.clock = clock;
        if let Some(clock) = clock
            .filter(|_| passed || self.state.size() > self.manifest.tidy_size.saturating_mul(2))
        {
            self.state.fade(clock.for_tidying());
            self.manifest.tidy_size = self.state.size();
        }
    }

    /// The state as a solver reads it: aged to the newest row.
    fn aged(&self) -> Cow<'_, State> {
        let mut state = Cow::Borrowed(&self.state);
        if let Some(fades) = self.clock.map(|clock| clock.for_fit())
            && !state.withstands(fades)
        {
            state.to_mut().fade(fades);
        }
        state
    }

    /// The model of everything seen so far.
    pub fn solve(&self) -> Result<Model> {
        let model = match (&*self.aged(), self.method()) {
            (State::Streaming(state), _) if !state.is_empty() => state.solve(),
            (State::Presorted(state), _) if !state.is_empty() => state.solve(),
            (State::Pooled(Some(state)), Method::Pooled(crosses)) if !state.is_empty() => {
                state.require_possible().and_then(|()| pooled::fit(state, crosses))
            }
            (State::Pooled(Some(state)), _) if !state.is_empty() => {
                state.require_possible().and_then(|()| bayes_sir::fit(state))
            }
            _ => Err(Error::nothing_seen()),
        };
        Ok(model?.with_source(self.manifest.source.clone()))
    }

    /// A score, and the steps from it to what `model`, which [`Self::solve`] gave, predicts for
    /// `key`. With no score given, it is the mean of the key's segment, or of all rows if that is
    /// unseen.
    pub fn explain(
        &self,
        model: &Model,
        key: &[TypedKey],
        score: Option<f64>,
    ) -> Result<(f64, Vec<Contribution>)> {
        match &*self.aged() {
            State::Pooled(Some(state)) => pooled::explain(state, model, key, score),
            _ => Err(Error::Invalid("only a fit with segments can be explained".into())),
        }
    }

    pub(super) fn write(&self, file: &mut Writer) {
        file.put_json(NAME, &self.manifest);
        self.clock.iter().for_each(|clock| clock.write(file));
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
        let Settings { method, half_lives } = &manifest.settings;
        file.require(NAME, half_lives.are_valid())?;
        let clock = Clock::read(file, *half_lives)?;
        let state = match method {
            Method::Streaming => State::Streaming(Streaming::read(file)?),
            Method::Presorted => State::Presorted(Presorted::read(file)?),
            Method::Pooled(_) | Method::BayesSir => {
                State::Pooled(SegmentTally::read(file)?.map(Box::new))
            }
        };
        Ok(Some(Self { manifest, clock, state }))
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
                "source is {new:?}, but the rows so far were scored by {own:?}; a new base model \
                 needs a new calibrator"
            )));
        }
        let source = self.source.as_deref().or(source).map(String::from);
        Ok(Self {
            settings: self.settings.clone(),
            rows_seen: self.rows_seen.saturating_add(rows),
            source,
            tidy_size: self.tidy_size,
        })
    }
}
