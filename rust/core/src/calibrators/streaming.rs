//! Isotonic regression of rows in any order, exact on the cells of a tally.

use super::TALLY_GRAIN;
use super::isotonic::step_curve;
use crate::columns::{Domain, Factors, Rows};
use crate::model::file::{Reader, Writer};
use crate::model::{Form, OutOfBounds};
use crate::pava::pool_all;
use crate::ranking::Span;
use crate::tally::{Cells, Sums, Tallied, Tally};
use crate::{Model, Result, threads};

const CELLS: Cells = Cells { bits: 13 };
const NAME: &str = "state.scores";

#[derive(Clone, Debug)]
pub(super) struct Streaming {
    tally: Tally<Sums>,
}

impl Streaming {
    pub fn new() -> Self {
        Self { tally: Tally::new(CELLS, Factors::ONE) }
    }

    pub fn is_empty(&self) -> bool {
        self.tally.is_empty()
    }

    pub fn of_rows(rows: &Rows) -> Result<Self> {
        rows.run(Domain::Real, Domain::Real, |rows| {
            let tally_range = |range| {
                let mut tally = Tally::new(CELLS, rows.factors());
                tally.add_rows(rows, range).map(|()| tally)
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
            Ok(Self { tally: total })
        })
    }

    /// Adds a small batch straight into the tally: merging one of its own would cost more than its rows.
    pub fn update(&mut self, rows: &Rows) -> Result<()> {
        rows.run(Domain::Real, Domain::Real, |rows| {
            // Checking every row first makes the update all or nothing.
            rows.for_each_block(0..rows.len(), |_| Ok(()))?;
            if rows.factors() == self.tally.factors() {
                return self.tally.add_rows(rows, 0..rows.len());
            }
            let mut batch = Tally::new(CELLS, rows.factors());
            batch.add_rows(rows, 0..rows.len())?;
            self.tally.merge(&batch, |segment| segment);
            Ok(())
        })
    }

    pub fn merge(&mut self, other: &Self) {
        self.tally.merge(&other.tally, |segment| segment);
    }

    pub fn solve(&self) -> Result<Model> {
        let cells = self.tally.sorted();
        let pools = pool_all(cells.iter().map(|cell| {
            let score = self.tally.mean_score(cell);
            Span {
                low: score,
                high: score,
                weight: cell.summary.weight,
                sum: cell.summary.positives,
            }
        }));
        let curve = step_curve(&pools, |mean| mean / self.tally.factors().label)?;
        Ok(Model::new(curve, Form::Direct(OutOfBounds::Clip)))
    }

    pub fn write(&self, file: &mut Writer) {
        self.tally.write(NAME, file);
    }

    pub fn read(file: &Reader) -> Result<Self> {
        let is_valid =
            |cell: &Tallied<Sums>| cell.segment == 0 && CELLS.covers(cell.cell, f64::MIN, f64::MAX);
        Ok(Self { tally: Tally::read(NAME, file, CELLS, is_valid)? })
    }
}
