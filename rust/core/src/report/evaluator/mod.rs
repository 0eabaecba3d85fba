//! The report on rows that come in batches.

mod cells;
mod kept;
pub mod passes;
mod tallies;

use kept::Kept;
use serde::{Deserialize, Serialize};
use tallies::{Checked, Tallies};

use super::figures::Findings;
use super::{Log, Report};
use crate::columns::Block;

use crate::model::file::{Reader, Writer};
use crate::{Error, Result, threads};

const MANIFEST: &str = "evaluator";

/// What all batches must have in common, besides the fields of their segments.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Layout {
    weight: bool,
    impressions: bool,
    exposure: bool,
    base_score: bool,
    /// The bits of the weight that each of the log's negatives is given.
    negative_factor: u64,
    /// Its bits.
    train_negative_rate: u64,
}

impl Layout {
    fn of(log: &Log) -> Self {
        Self {
            weight: log.rows.weight.is_some(),
            impressions: log.rows.impressions.is_some(),
            exposure: log.rows.exposure.is_some(),
            base_score: log.base_score.is_some(),
            negative_factor: Block::new(&log.rows).negative_factor.to_bits(),
            train_negative_rate: log.train_negative_rate.to_bits(),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Manifest {
    keep_rows: bool,
    rows_seen: u64,
    /// `None` before the first batch.
    layout: Option<Layout>,
}

impl Manifest {
    fn joined(self, other: Self) -> Result<Self> {
        let differ = self.layout.zip(other.layout).is_some_and(|(own, other)| own != other);
        if differ || self.keep_rows != other.keep_rows {
            return Err(Error::Invalid(
                "an evaluator takes only rows with its own settings".into(),
            ));
        }
        let rows_seen = self.rows_seen.saturating_add(other.rows_seen);
        Ok(Self { rows_seen, layout: self.layout.or(other.layout), ..self })
    }
}

#[derive(Clone, Debug)]
enum State {
    Empty,
    Tallied(Box<Tallies>),
    Kept(Box<Kept>),
}

/// What a report needs of the batches so far. Every change is all or nothing.
#[derive(Clone, Debug)]
pub struct Evaluator {
    manifest: Manifest,
    state: State,
}

/// A batch that has been checked, and is quick to add.
pub struct Batch<'a> {
    manifest: Manifest,
    content: Content<'a>,
}

enum Content<'a> {
    Rows(Box<Checked<'a>>),
    Gathered(State),
}

impl<'a> Batch<'a> {
    /// Does the part of [`Evaluator::update`] that does not need the evaluator.
    pub fn new(log: &Log<'a>, keep_rows: bool) -> Result<Self> {
        let content = if keep_rows {
            Content::Gathered(State::Kept(Kept::new(log)?.into()))
        } else if !log.groups.is_empty() {
            return Err(Error::Invalid(
                "group needs keep_rows=True: GAUC, and intervals that allow for groups, \
                 need the rows of each group together"
                    .into(),
            ));
        } else {
            let checked = Checked::new(log)?;
            match checked.is_large() {
                true => Content::Gathered(State::Tallied(Tallies::new(&checked)?.into())),
                false => Content::Rows(checked.into()),
            }
        };
        let (rows_seen, layout) = (log.rows.len() as u64, Some(Layout::of(log)));
        Ok(Self { manifest: Manifest { keep_rows, rows_seen, layout }, content })
    }
}

impl Evaluator {
    /// With `keep_rows` it keeps a copy of every row, takes groups, and reports what
    /// [`super::evaluate`] would. Otherwise its memory does not grow with the rows, and what
    /// depends on the order of the scores is found on narrow cells of score.
    pub fn new(keep_rows: bool) -> Self {
        Self { manifest: Manifest { keep_rows, rows_seen: 0, layout: None }, state: State::Empty }
    }

    /// Whether it keeps the rows.
    pub fn keeps_rows(&self) -> bool {
        self.manifest.keep_rows
    }

    /// How many rows it has been given, whatever their weight.
    pub fn rows_seen(&self) -> u64 {
        self.manifest.rows_seen
    }

    /// Adds the rows of `log`.
    pub fn update(&mut self, log: &Log) -> Result<()> {
        self.add(Batch::new(log, self.keeps_rows())?)
    }

    /// Adds a batch.
    pub fn add(&mut self, batch: Batch) -> Result<()> {
        let manifest = self.manifest.joined(batch.manifest)?;
        threads::uninterrupted(|| match (&mut self.state, batch.content) {
            (own @ State::Empty, Content::Gathered(state)) => {
                *own = state;
                Ok(())
            }
            (own, Content::Gathered(state)) => own.merge(&state),
            (State::Tallied(own), Content::Rows(rows)) => own.add(&rows),
            (own, Content::Rows(rows)) => {
                Tallies::new(&rows).map(|tallies| *own = State::Tallied(tallies.into()))
            }
        })?;
        self.manifest = manifest;
        Ok(())
    }

    /// Adds what another evaluator with the same settings has seen.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let manifest = self.manifest.joined(other.manifest)?;
        threads::uninterrupted(|| self.state.merge(&other.state))?;
        self.manifest = manifest;
        Ok(())
    }

    /// The report on every row so far.
    pub fn report(&self) -> Result<Report> {
        if let State::Kept(kept) = &self.state {
            let is_empty = |error: &Error| matches!(error, Error::Empty(_));
            return kept
                .report()
                .map_err(|error| if is_empty(&error) { Error::nothing_seen() } else { error });
        }
        let (tallies, exposed) = self.tallies()?;
        tallies.findings(exposed).map(Findings::report)
    }

    /// Its tallies, if they hold weight, and whether the rows have exposure.
    fn tallies(&self) -> Result<(&Tallies, bool)> {
        match (&self.state, self.manifest.layout) {
            (State::Tallied(own), Some(layout)) if !own.is_empty() => Ok((own, layout.exposure)),
            _ => Err(Error::nothing_seen()),
        }
    }

    /// The contents of a file that holds it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = Writer::default();
        file.put_json(MANIFEST, &self.manifest);
        match &self.state {
            State::Empty => {}
            State::Tallied(tallies) => tallies.write(&mut file),
            State::Kept(kept) => kept.write(&mut file),
        }
        file.finish()
    }

    /// Reads the contents of such a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let file = Reader::open(bytes)?;
        let manifest: Manifest = file.get_json(MANIFEST)?;
        let state = match manifest.layout {
            None => State::Empty,
            Some(layout) if manifest.keep_rows => State::Kept(Kept::read(&file, layout)?.into()),
            Some(_) => State::Tallied(Tallies::read(&file)?.into()),
        };
        Ok(Self { manifest, state })
    }
}

impl State {
    fn merge(&mut self, other: &Self) -> Result<()> {
        match (self, other) {
            (Self::Tallied(own), Self::Tallied(other)) => own.merge(other)?,
            (Self::Kept(own), Self::Kept(other)) => own.merge(other)?,
            (own @ Self::Empty, _) => *own = other.clone(),
            _ => {}
        }
        Ok(())
    }
}
