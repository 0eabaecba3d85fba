//! Isotonic regression of rows in any order, exact on the cells of a tally.

use std::borrow::Cow;
use std::ops::Range;

use super::TALLY_GRAIN;
use super::isotonic::step_curve;
use crate::columns::{Domain, Factors, Rows};
use crate::model::file::{Reader, Writer};
use crate::model::{Form, OutOfBounds};
use crate::pava::pool_all;
use crate::ranking::Span;
use crate::tally::{Ages, Cells, Sheet, Sums, Tallied, Tally};
use crate::time::{Ageing, Alignment, Fade};
use crate::{Model, Result, threads, tuned};

const CELLS: Cells = Cells { bits: 13 };
const NAMES: [&str; 2] = ["state.scores", "state.more_scores"];

/// Rows of a batch that are worth a thread.
const GRAIN: usize = tuned(1 << 13, 8);

#[derive(Clone, Debug)]
pub(super) struct Streaming {
    /// Each half of a batch goes into its own tally, so that two threads can add in place.
    halves: [Tally<Sums>; 2],
}

impl Streaming {
    pub fn new() -> Self {
        Self::of_tally(Tally::new(CELLS, Factors::ONE))
    }

    fn of_tally(tally: Tally<Sums>) -> Self {
        Self { halves: [tally, Tally::new(CELLS, Factors::ONE)] }
    }

    pub fn is_empty(&self) -> bool {
        self.halves.iter().all(Tally::is_empty)
    }

    /// How many cells it holds.
    pub fn size(&self) -> usize {
        self.halves.iter().map(Tally::len).sum()
    }

    /// Brings this state to a later time.
    pub fn fade(&mut self, fade: Fade) {
        let [first, second] = &mut self.halves;
        first.merge(&std::mem::replace(second, Tally::new(CELLS, Factors::ONE)), |segment| segment);
        first.fade(fade);
    }

    /// Whether [`Self::fade`] would do nothing.
    pub fn withstands(&self, fade: Fade) -> bool {
        self.halves[1].is_empty() && self.halves[0].withstands(fade)
    }

    fn tally(&self) -> Cow<'_, Tally<Sums>> {
        let mut total = Cow::Borrowed(&self.halves[0]);
        if !self.halves[1].is_empty() {
            total.to_mut().merge(&self.halves[1], |segment| segment);
        }
        total
    }

    pub fn of_rows(rows: &Rows, ageing: Option<Ageing>) -> Result<Self> {
        rows.run(Domain::Real, Domain::Real, |rows| {
            let tally_range = |range: Range<usize>| {
                let mut sheet = Sheet::new(Tally::new(CELLS, rows.factors()), rows, range.clone());
                let mut ages = ageing.map(Ages::new);
                rows.for_each_block(range, |block| {
                    ages.iter_mut().try_for_each(|ages| ages.read(rows, block))?;
                    sheet.add(block, None, ages.as_ref());
                    Ok(())
                })?;
                Ok(sheet.finish())
            };
            let mut total = Tally::new(CELLS, rows.factors());
            threads::for_each_ordered(
                threads::spans(rows.len(), TALLY_GRAIN),
                tally_range,
                |tally| {
                    if total.is_empty() {
                        total = tally
                    } else {
                        total.merge(&tally, |segment| segment)
                    }
                    Ok(())
                },
            )?;
            total.tidy();
            Ok(Self::of_tally(total))
        })
    }

    /// Adds a small batch straight into the tally: merging one of its own would cost more than its
    /// rows. `fade` first brings the tally to the landmark of `ageing`.
    pub fn update(
        &mut self,
        rows: &Rows,
        fade: Option<Fade>,
        ageing: Option<Ageing>,
    ) -> Result<()> {
        rows.run(Domain::Real, Domain::Real, |rows| {
            let ranges = threads::split(0..rows.len(), (rows.len() / GRAIN).min(self.halves.len()));
            // Checking every row first makes the update all or nothing.
            threads::map(ranges.clone(), |range| rows.for_each_block(range, |_| Ok(())))?;
            if let Some(fade) = fade {
                self.fade(fade);
            }
            let add = |(range, tally): (_, &mut Tally<Sums>)| {
                if rows.factors() == tally.factors() {
                    return tally.add_aged_rows(rows, range, ageing);
                }
                let mut batch = Tally::new(CELLS, rows.factors());
                batch.add_aged_rows(rows, range, ageing)?;
                tally.merge(&batch, |segment| segment);
                Ok(())
            };
            threads::uninterrupted(|| threads::map(ranges.zip(&mut self.halves), add)).map(drop)
        })
    }

    pub fn merge(&mut self, other: &Self, alignment: Alignment) {
        for (own, other) in self.halves.iter_mut().zip(&other.halves) {
            own.merge_aged(other, alignment, |segment| segment);
        }
    }

    pub fn solve(&self) -> Result<Model> {
        let tally = self.tally();
        let pools = pool_all(tally.in_order().iter().map(|cell| {
            let (score, Sums { weight, positives, .. }) = (tally.mean_score(cell), cell.summary);
            Span { low: score, high: score, weight, sum: positives }
        }));
        let curve = step_curve(&pools, |mean| mean / tally.factors().label)?;
        Ok(Model::new(curve, Form::Direct(OutOfBounds::Clip)))
    }

    pub fn write(&self, file: &mut Writer) {
        self.halves.iter().zip(NAMES).for_each(|(tally, name)| tally.write(name, file));
    }

    pub fn read(file: &Reader) -> Result<Self> {
        let is_valid =
            |cell: &Tallied<Sums>| cell.segment == 0 && CELLS.covers(cell.cell, f64::MIN, f64::MAX);
        let [first, second] = NAMES.map(|name| Tally::read(name, file, CELLS, is_valid));
        Ok(Self { halves: [first?, second?] })
    }
}
