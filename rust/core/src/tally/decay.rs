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
            let (summary, factors) = (S::of_row(block), &ages.factors);
            self.add_summaries(block, segments, move |i| summary(i).decayed(factors[i % BLOCK]));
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

    /// This tally at a later time, without the cells that have come to weigh too little.
    pub fn faded(&self, Fade { factor, least_share }: Fade) -> Self {
        let weight = |cell: &Tallied<S>| cell.summary.sums().weight;
        let least = least_share * self.iter().map(|cell| weight(&cell)).sum::<f64>();
        let mut faded = Self::new(self.cells, self.factors);
        let kept = || self.iter().filter(|cell| weight(cell) >= least);
        faded.add_cells(
            kept().count(),
            kept().map(|cell| Tallied { summary: cell.summary.decayed(factor), ..cell }),
        );
        faded
    }

    /// This tally with its segments numbered afresh.
    pub fn renumbered(&self, numbers: &[u32]) -> Self {
        self.mapped(|cell| Tallied { segment: numbers[cell.segment as usize], ..cell })
    }
}
