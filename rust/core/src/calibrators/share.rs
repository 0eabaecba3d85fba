//! One fit of a log that lies on many machines.

use super::presorted::Presorted;
use super::{Isotonic, Learner, Settings};
use crate::columns::Domain;
use crate::model::file::{Reader, Writer};
use crate::ranking::Span;
use crate::tally::{PackedRange, Sums, pack};
use crate::time::{Clock, Timeline};
use crate::{Error, Keys, Model, Result, Rows};

/// What a calibrator keeps of a part of one log.
///
/// A [`Learner`] refuses rows that lie far ahead of those that it has seen. Parts may lie any time
/// apart, and the rule is applied to the whole log once they are all together.
#[derive(Clone, Debug)]
pub struct Share {
    learner: Learner,
    timeline: Timeline,
}

impl Share {
    /// The share of no rows.
    pub fn new(settings: impl Into<Settings>) -> Self {
        Self { learner: Learner::new(settings), timeline: Timeline::default() }
    }

    /// Adds rows, as for [`Learner::update`].
    pub fn add(&mut self, rows: &Rows, segments: &[Keys], source: Option<&str>) -> Result<()> {
        let settings = self.learner.settings();
        let mut learner = Learner::of_rows(settings.clone(), rows, segments, source)?;
        let clock = learner.clock_mut();
        *clock = clock.map(Clock::unguarded);
        self.append(Self { learner, timeline: Timeline::of_rows(rows, settings.half_lives())? })
    }

    /// Adds another share with the same settings. One of a range must lie above this one.
    pub fn append(&mut self, other: Self) -> Result<()> {
        self.learner.append(other.learner, "score")?;
        self.timeline.merge(other.timeline, self.learner.settings().half_lives());
        Ok(())
    }

    /// For an exact isotonic fit: a block of `rows` for each range of scores between `cuts`.
    pub fn pack(rows: &Rows, cuts: &[f64]) -> Result<Vec<Vec<u8>>> {
        rows.run(Domain::Real, Domain::Real, |rows| pack::<Sums>(rows, &[], cuts))
    }

    /// The pools of one range, from all its blocks, as a share of [`super::Method::Presorted`].
    pub fn of_range(blocks: &[&[u8]], increasing: bool) -> Result<Self> {
        let range = PackedRange::<Sums>::new(blocks)?;
        let (rows, mut pools) = (range.rows, Presorted::with_factors(range.factors));
        let sign = if increasing { 1.0 } else { -1.0 };
        range.for_each_score(|score, tied| {
            for &(_, Sums { weight, positives, .. }) in tied.iter().filter(|(_, s)| s.weight > 0.0)
            {
                pools.push(Span { low: score, high: score, weight, sum: sign * positives });
            }
            Ok(())
        })?;
        Ok(Self { learner: Learner::of_pools(pools, rows), timeline: Timeline::default() })
    }

    /// How many rows it stands for, whatever their weight.
    pub fn rows_seen(&self) -> u64 {
        self.learner.rows_seen()
    }

    /// What [`Learner::fit`] makes of the log, of which this is now the whole.
    pub fn fit(&self) -> Result<(Learner, Model)> {
        let mut learner = self.learner.clone();
        let clock = learner.clock_mut();
        *clock = clock.map(|clock| self.timeline.settle(clock)).transpose()?;
        learner.solve().map(|model| (learner, model))
    }

    /// What [`Isotonic::fit`] makes of the log, of whose ranges this is now the whole.
    pub fn fit_isotonic(&self, settings: &Isotonic) -> Result<Model> {
        match self.learner.pools().map(Presorted::pooled) {
            Some((pools, factor)) if !pools.is_empty() => settings.of_pools(&pools, factor),
            _ => Err(Error::nothing_seen()),
        }
    }

    /// The share as bytes, for another machine.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = Writer::default();
        self.learner.write(&mut file);
        self.timeline.write(&mut file);
        file.finish()
    }

    /// Reads such bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let file = Reader::open(bytes)?;
        let learner = Learner::read(&file)?.ok_or_else(|| file.invalid("state"))?;
        Ok(Self { learner, timeline: Timeline::read(&file)? })
    }
}
