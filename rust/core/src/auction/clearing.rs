//! The generalised second-price auction. With one slot, it is the second-price auction.

use std::ops::Range;

use bytemuck::Zeroable;

use crate::bins::KeyNumbers;
use crate::columns::{BLOCK, Column, Domain, Operand, blocks, row_count};
use crate::error::same_length;
use crate::keys::Keys;
use crate::simd::math::at_least;
use crate::simd::memory;
use crate::{Error, Result, threads, tuned};

/// Candidates that are worth a thread.
const GRAIN: usize = tuned(1 << 15, 8);

/// The candidates of some requests, a row for each.
pub struct Auction<'a> {
    /// What they are ranked by.
    pub ecpm: &'a Column<'a>,
    /// The columns that together name a request. With none, all rows are of one.
    pub requests: &'a [Keys<'a>],
    /// The bids behind `ecpm`, if charges are wanted in their units.
    pub bid: Option<&'a Operand<'a>>,
    /// The least eCPM that may win, and the least price.
    pub floor: &'a Operand<'a>,
    /// The most winners of a request.
    pub slots: usize,
}

/// Where [`Auction::run`] writes. Each has a zero for every row, which stays for a loser.
pub struct Awards<'o> {
    /// 1 for a winner.
    pub won: &'o mut [u8],
    /// From 1 for the highest eCPM.
    pub position: &'o mut [i32],
    /// For a thousand impressions: the least eCPM that would have kept the position.
    pub price: &'o mut [f64],
    /// The least bid that would have. Empty without bids.
    pub charge: &'o mut [f64],
}

impl Awards<'_> {
    fn reborrow(&mut self) -> Awards<'_> {
        let Self { won, position, price, charge } = self;
        Awards { won, position, price, charge }
    }

    /// Takes off the first `len` rows.
    fn split_off(&mut self, len: usize) -> Self {
        fn front<'o, T>(column: &mut &'o mut [T], len: usize) -> &'o mut [T] {
            column.split_off_mut(..len).unwrap_or_default()
        }
        let Self { won, position, price, charge } = self;
        Self {
            won: front(won, len),
            position: front(position, len),
            price: front(price, len),
            charge: front(charge, len),
        }
    }
}

#[derive(Clone, Copy, Zeroable)]
struct Candidate {
    /// Negative if it is under the floor.
    ecpm: f64,
    row: usize,
}

impl Auction<'_> {
    /// Finds each request's winners. Of equal candidates, the earlier row wins.
    pub fn run(&self, mut awards: Awards) -> Result<()> {
        let len = self.ecpm.len();
        row_count([&self.ecpm.clone().into(), self.floor].into_iter().chain(self.bid))?;
        let Awards { won, position, price, charge } = &awards;
        let lengths =
            [won.len(), position.len(), price.len(), self.bid.map_or(len, |_| charge.len())];
        lengths
            .into_iter()
            .try_for_each(|own| same_length(("the output", own), self.ecpm.extent()))?;
        if !(1..=i32::MAX as usize).contains(&self.slots) {
            return Err(Error::Invalid("slots must be from 1 to 2^31 - 1".into()));
        }
        if self.requests.is_empty() {
            return self.clear(0, self.in_order(0..len)?, &[0, len], awards);
        }
        KeyNumbers::with(self.requests, self.ecpm, |numbers| {
            numbers.require_present(self.requests[0].argument)?;
            let mut awards = awards.reborrow();
            let Some(stretches) = numbers.stretches(len, GRAIN)? else {
                let (candidates, bounds) = numbers.sort(len, self.describer())?;
                return self.clear(0, candidates, &bounds, awards);
            };
            let pieces = stretches.into_iter().map(|rows| (awards.split_off(rows.len()), rows));
            let clear = |(awards, rows): (Awards, Range<usize>)| {
                self.clear(rows.start, self.in_order(rows.clone())?, &numbers.runs(rows)?, awards)
            };
            threads::map(pieces, clear).map(drop)
        })
    }

    /// Gives the candidates of up to a block of rows.
    fn describer(&self) -> impl FnMut(Range<usize>, &mut [Candidate]) -> Result<()> {
        let (mut ecpms, mut floors) = ([0.0; BLOCK], [0.0; BLOCK]);
        move |rows, candidates| {
            self.ecpm.read(rows.start, &mut ecpms[..rows.len()], Domain::Money)?;
            self.floor.read(rows.start, &mut floors[..rows.len()], Domain::Money)?;
            for (((candidate, row), &ecpm), &floor) in
                candidates.iter_mut().zip(rows).zip(&ecpms).zip(&floors)
            {
                *candidate = Candidate { ecpm: if ecpm >= floor { ecpm + 0.0 } else { -1.0 }, row };
            }
            Ok(())
        }
    }

    fn in_order(&self, rows: Range<usize>) -> Result<Vec<Candidate>> {
        let (mut candidates, mut describe) = (memory::zeroed(rows.len()), self.describer());
        blocks(rows)
            .zip(candidates.chunks_mut(BLOCK))
            .try_for_each(|(rows, own)| describe(rows, own))?;
        Ok(candidates)
    }

    /// Fills the `awards` of the rows from `start` on, whose requests begin at `bounds` among the
    /// `candidates`.
    fn clear(
        &self,
        start: usize,
        mut candidates: Vec<Candidate>,
        bounds: &[usize],
        awards: Awards,
    ) -> Result<()> {
        let tasks = threads::split(0..bounds.len() - 1, candidates.len() / GRAIN);
        let lengths = tasks.clone().map(|requests| bounds[requests.end] - bounds[requests.start]);
        threads::map(
            tasks.clone().zip(threads::pieces(&mut candidates, lengths)),
            |(requests, candidates)| {
                let first = bounds[requests.start];
                requests.for_each(|request| {
                    self.rank(&mut candidates[bounds[request] - first..bounds[request + 1] - first])
                });
                Ok(())
            },
        )?;
        let Awards { won, position, price, charge } = awards;
        for request in bounds.windows(2).map(|bounds| &candidates[bounds[0]..bounds[1]]) {
            for (slot, winner) in
                request.iter().take(self.slots).take_while(|own| own.ecpm >= 0.0).enumerate()
            {
                let row = winner.row - start;
                (won[row], position[row]) = (1, slot as i32 + 1);
                price[row] = request.get(slot + 1).map_or(0.0, |next| next.ecpm);
            }
        }
        self.settle(start, won, price, charge)
    }

    /// Puts the winners and the runner-up first, in order.
    fn rank(&self, candidates: &mut [Candidate]) {
        const FEW: usize = tuned(16, 2);
        let order =
            |a: &Candidate, b: &Candidate| b.ecpm.total_cmp(&a.ecpm).then(a.row.cmp(&b.row));
        let kept = candidates.len().min(self.slots + 1);
        if kept > FEW {
            candidates.select_nth_unstable_by(kept - 1, order);
            return candidates[..kept].sort_unstable_by(order);
        }
        // They are in order of row, so an insertion that passes only lower ones breaks ties
        // rightly.
        for next in 1..candidates.len() {
            let (candidate, mut place) = (candidates[next], next.min(kept - 1));
            if next < kept || candidate.ecpm > candidates[place].ecpm {
                while place > 0 && candidate.ecpm > candidates[place - 1].ecpm {
                    candidates[place] = candidates[place - 1];
                    place -= 1;
                }
                candidates[place] = candidate;
            }
        }
    }

    /// Raises the winners' prices to their floors, and turns them into charges.
    fn settle(
        &self,
        start: usize,
        won: &[u8],
        price: &mut [f64],
        charge: &mut [f64],
    ) -> Result<()> {
        let (mut ecpms, mut amounts) = ([0.0; BLOCK], [0.0; BLOCK]);
        for rows in blocks(0..won.len()) {
            threads::checkpoint()?;
            let (ecpms, amounts, price) =
                (&mut ecpms[..rows.len()], &mut amounts[..rows.len()], &mut price[rows.clone()]);
            self.floor.read(start + rows.start, amounts, Domain::Money)?;
            for ((price, &floor), &won) in price.iter_mut().zip(&*amounts).zip(&won[rows.clone()]) {
                *price = at_least(*price, floor) * f64::from(won);
            }
            if let Some(bid) = self.bid {
                self.ecpm.read(start + rows.start, ecpms, Domain::Money)?;
                bid.read(start + rows.start, amounts, Domain::Money)?;
                for ((charge, &price), (&bid, &ecpm)) in
                    charge[rows].iter_mut().zip(&*price).zip(amounts.iter().zip(&*ecpms))
                {
                    *charge = if price > 0.0 { bid * (price / ecpm) } else { 0.0 };
                }
            }
        }
        Ok(())
    }
}
