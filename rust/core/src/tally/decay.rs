//! Tallies whose rows lose weight with age.

use std::ops::Range;

use super::{Summary, Tallied, Tally};
use crate::Result;
use crate::columns::{BLOCK, Block, Rows};
use crate::time::{Ageing, Fade};

/// The factor that each row of a block has for its age.
pub(crate) struct Ages {
    ageing: Ageing,
    factors: [f64; BLOCK],
}

impl Ages {
    pub fn new(ageing: Ageing) -> Self {
        Self { ageing, factors: [1.0; BLOCK] }
    }

    /// Moves on to a block of `rows`.
    pub fn read(&mut self, rows: &Rows, block: &Block) -> Result<()> {
        let (Some(times), factors) = (rows.times, &mut self.factors[..block.len]) else {
            return Ok(());
        };
        times.read(block.start, factors).map(|()| self.ageing.weigh(factors))
    }

    #[inline(always)]
    pub(super) fn factor(&self, row: usize) -> f64 {
        self.factors[row % BLOCK]
    }

    /// Whether any row of `block` still counts.
    fn any_count(&self, block: &Block) -> bool {
        self.factors[..block.len].iter().any(|&factor| factor > 0.0)
    }
}

impl<S: Summary> Tally<S> {
    /// [`Self::add`], with each row counting as much as its age allows.
    pub fn add_aged(&mut self, block: &Block, segments: Option<&[u32]>, ages: Option<&Ages>) {
        let Some(ages) = ages else { return self.add(block, segments) };
        if ages.any_count(block) {
            let summary = S::of_row(block);
            self.add_summaries(block, segments, move |i| summary(i).decayed(ages.factor(i)));
        }
    }

    /// [`Self::add_rows`], likewise.
    pub fn add_aged_rows(
        &mut self,
        rows: &Rows,
        range: Range<usize>,
        ageing: Option<Ageing>,
    ) -> Result<()> {
        let Some(mut ages) = ageing.map(Ages::new) else { return self.add_rows(rows, range) };
        rows.for_each_block(range, |block| {
            ages.read(rows, block).map(|()| self.add_aged(block, None, Some(&ages)))
        })
    }

    /// Brings this tally to a later time, without the cells that have come to weigh too little.
    pub fn fade(&mut self, fade: Fade) {
        self.settle();
        let is_kept = self.survival(fade);
        self.change_cells(|cell| {
            cell.summary =
                if is_kept(cell) { cell.summary.decayed(fade.factor) } else { S::zeroed() };
        });
    }

    /// Whether [`Self::fade`] would do nothing.
    pub fn withstands(&self, fade: Fade) -> bool {
        fade.factor == 1.0 && self.table.len() == 0 && self.settled.iter().all(self.survival(fade))
    }

    /// Tells whether a cell of this tally, which is settled, outlives `fade`.
    fn survival(&self, fade: Fade) -> impl Fn(&Tallied<S>) -> bool + use<S> {
        let weight = |cell: &Tallied<S>| cell.summary.sums().weight;
        let least = fade.least_share * self.settled.iter().map(weight).sum::<f64>();
        move |cell| weight(cell) >= least
    }

    /// Gives the segments new `numbers`, which are in the order of the old.
    pub fn renumber(&mut self, numbers: &[u32]) {
        self.change_cells(|cell| cell.segment = numbers[cell.segment as usize]);
    }
}
