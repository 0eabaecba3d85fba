//! Bidding again on a log of impressions whose market prices are known.

use std::ops::{AddAssign, Range};

use super::MILLE;
use crate::columns::{BLOCK, Column, Domain, Operand, Rows, row_count};
use crate::simd::{self, vectorized};
use crate::{Error, Result, threads, tuned};

const GRAIN: usize = tuned(1 << 15, 24);

/// What a bidder would have won.
#[derive(Clone, Copy, Debug, Default)]
pub struct Winnings {
    /// The rows won.
    pub impressions: f64,
    /// Their clicks.
    pub clicks: f64,
    /// Those that the scores expected.
    pub expected_clicks: f64,
    /// The sum of their prices, which are per thousand.
    pub total_price: f64,
    /// What their clicks are worth at the bids.
    pub worth: f64,
}

impl Winnings {
    /// The money paid.
    pub fn spend(&self) -> f64 {
        self.total_price / MILLE
    }

    /// NaN without clicks.
    pub fn cost_per_click(&self) -> f64 {
        if self.clicks > 0.0 { self.spend() / self.clicks } else { f64::NAN }
    }

    /// What the clicks are worth, less what was paid.
    pub fn profit(&self) -> f64 {
        self.worth - self.spend()
    }
}

impl AddAssign for Winnings {
    fn add_assign(&mut self, other: Self) {
        self.impressions += other.impressions;
        self.clicks += other.clicks;
        self.expected_clicks += other.expected_clicks;
        self.total_price += other.total_price;
        self.worth += other.worth;
    }
}

/// Bids each score times `bid`, a click's worth, on its row, and wins at `price` if that is no
/// higher. With a finite `budget`, rows come in order, and one that the rest of it cannot pay for
/// is lost.
pub fn replay(rows: &Rows, price: &Column, bid: &Operand, budget: f64) -> Result<Winnings> {
    if budget.is_nan() || budget < 0.0 {
        return Err(Error::Invalid(format!("budget must not be negative; got {budget:?}")));
    }
    if rows.is_weighted() {
        return Err(Error::Invalid("a replay needs a row for each impression".into()));
    }
    row_count([&rows.score.clone().into(), &price.clone().into(), bid])?;
    rows.require_weight(rows.len() as f64)?;
    rows.run(Domain::Label, Domain::Probability, |rows| {
        let play = |range: Range<usize>| {
            let (mut all, mut left) = (Winnings::default(), MILLE * budget);
            let (mut prices, mut bids, mut won) = ([0.0; BLOCK], [0.0; BLOCK], [0.0; BLOCK]);
            rows.for_each_block(range, |block| {
                let (prices, bids, won) =
                    (&mut prices[..block.len], &mut bids[..block.len], &mut won[..block.len]);
                price.read(block.start, prices, Domain::Money)?;
                bid.read(block.start, bids, Domain::Money)?;
                vectorized!({
                    for ((won, &score), (&price, &bid)) in
                        won.iter_mut().zip(block.scores()).zip(prices.iter().zip(&*bids))
                    {
                        *won = if MILLE * score * bid >= price { 1.0 } else { 0.0 };
                    }
                });
                let mut total_price = simd::dot(won, prices);
                if total_price > left {
                    total_price = 0.0;
                    for (won, &price) in won.iter_mut().zip(&*prices) {
                        *won = if total_price + price <= left { *won } else { 0.0 };
                        total_price += *won * price;
                    }
                }
                left -= total_price;
                simd::update(bids, won, |bid, won| bid * won);
                all += Winnings {
                    impressions: simd::sum(won),
                    clicks: simd::dot(won, block.labels()),
                    expected_clicks: simd::dot(won, block.scores()),
                    total_price,
                    worth: simd::dot(bids, block.labels()),
                };
                if block.start % (64 * BLOCK) < BLOCK { threads::checkpoint() } else { Ok(()) }
            })?;
            Ok(all)
        };
        let mut all = Winnings::default();
        let grain = if budget.is_finite() { rows.len() } else { GRAIN };
        threads::map(threads::spans(rows.len(), grain), play)?
            .into_iter()
            .for_each(|part| all += part);
        Ok(all)
    })
}
