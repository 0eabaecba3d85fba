//! Further passes over a log that lies on many machines, for what an evaluator's tallies cannot
//! tell.
//!
//! The merged tallies make a [`Draft`] of the report. Its [`Guide`] goes to every machine, and
//! turns ranges of score into [`RangeSums`], or whole groups into [`GroupSums`]. Those merge, and
//! complete the draft.

mod groups;
mod guide;
mod ranges;

pub use groups::{GaucCentre, GroupSums};
pub use guide::Guide;
use guide::{Stretch, Terms, Whole};
pub use ranges::RangeSums;

use super::{Evaluator, cells};
use crate::report::Report;
use crate::report::figures::Findings;
use crate::tally::{Summary, Sums};
use crate::{Error, Result};

/// Which scores are ranked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ranked {
    /// The model's.
    Score,
    /// Those of the model without the ad's features.
    BaseScore,
}

/// A report that further passes can make exact.
pub struct Draft {
    findings: Findings,
    rows_seen: u64,
    whole: Whole,
    /// The finest order that is known, for each of [`Ranked`]. That of an absent score is empty.
    orders: [Vec<Stretch>; 2],
}

impl Draft {
    /// The report of an evaluator that has tallied the whole log.
    pub fn new(evaluator: &Evaluator) -> Result<Self> {
        let (tallies, exposed) = evaluator.tallies()?;
        let findings = tallies.findings(exposed)?;
        let whole = Whole {
            sample: findings.whole.totals.sample,
            factor: findings.scale.factor,
            aucs: [findings.auc.value, findings.base_auc.map_or(f64::NAN, |auc| auc.value)],
            exposed: exposed.into(),
        };
        let stretch =
            |cell: &cells::Cell| Stretch { upper: cell.upper(), step: whole.step(cell.sums()) };
        let orders = tallies.cells().map(|cells| cells.iter().map(stretch).collect());
        Ok(Self { findings, rows_seen: evaluator.rows_seen(), whole, orders })
    }

    /// How many rows the log has, whatever their weight.
    pub fn rows_seen(&self) -> u64 {
        self.rows_seen
    }

    /// What the next pass needs. Groups come after ranges, which move the bins.
    pub fn guide(&self) -> Guide {
        let bins = &self.findings.bins;
        Guide {
            whole: self.whole,
            catalogue: self.findings.catalogue.clone(),
            uppers: bins.iter().map(|bin| bin.edges.1).collect(),
            terms: self.orders.each_ref().map(|order| Terms::new(order, &self.whole)),
        }
    }

    /// The report as it stands.
    pub fn report(self) -> Report {
        self.findings.report()
    }

    /// Refuses a pass that did not meet the rows of the first.
    fn require_same(&self, rows: u64, sums: Sums, ranked: Ranked) -> Result<()> {
        /// Sums of billions of rows in another order differ by far less.
        const ROUNDING: f64 = 1e-6;
        let first = self.whole.sample.sums;
        let agree = |a: f64, b: f64| (a - b).abs() <= ROUNDING * a.max(b) + f64::MIN_POSITIVE;
        let is_same = rows == self.rows_seen
            && agree(sums.weight, first.weight)
            && agree(sums.positives, first.positives)
            && (ranked == Ranked::BaseScore || agree(sums.predicted, first.predicted));
        if is_same { Ok(()) } else { Err(changed()) }
    }
}

fn changed() -> Error {
    Error::Invalid(
        "the rows changed between two passes over them; save or checkpoint the data first".into(),
    )
}

/// Adds `more` to `own` item by item. Sums of no rows may have no items.
fn add_each<T: Default + Copy>(own: &mut Vec<T>, more: &[T], add: impl Fn(&mut T, T)) {
    own.resize(own.len().max(more.len()), T::default());
    own.iter_mut().zip(more).for_each(|(own, &more)| add(own, more));
}
