//! Bidding again on a log of impressions whose market prices are known.

use std::ops::{AddAssign, Range};

use fearless_simd::{f64x8, prelude::*};

use super::MILLE;
use crate::columns::{BLOCK, Block, Column, Domain, Operand, Rows, row_count};
use crate::simd::{LANES, add_lanes, vectorized};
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
    /// Of a `block`, whose `prices` are infinite beyond its rows.
    fn of(block: &Block, prices: &[f64; BLOCK], bids: &[f64; BLOCK]) -> Self {
        let [impressions, clicks, expected_clicks, total_price, worth] = vectorized!(simd => {
            let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
            let mut sums = [zero; 5];
            for start in (0..block.len.min(BLOCK)).step_by(LANES) {
                let score = f64x8::from_slice(simd, &block.all_scores()[start..][..LANES]);
                let label = f64x8::from_slice(simd, &block.all_labels()[start..][..LANES]);
                let price = f64x8::from_slice(simd, &prices[start..][..LANES]);
                let bid = f64x8::from_slice(simd, &bids[start..][..LANES]);
                let wins = (score * MILLE * bid).simd_ge(price);
                let won = wins.select(one, zero);
                sums[0] += won;
                sums[1] += won * label;
                sums[2] += won * score;
                sums[3] += wins.select(price, zero);
                sums[4] += won * label * bid;
            }
            let mut totals = [0.0; 5];
            for figure in 0..totals.len() {
                totals[figure] = add_lanes(sums[figure]);
            }
            totals
        });
        Self { impressions, clicks, expected_clicks, total_price, worth }
    }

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
            let (mut prices, mut bids) = ([0.0; BLOCK], [0.0; BLOCK]);
            rows.for_each_block(range.clone(), |block| {
                price.read(block.start, &mut prices[..block.len], Domain::Money)?;
                prices[block.len..].fill(f64::INFINITY);
                if bid.column().is_some() || block.start == range.start {
                    bid.read(block.start, &mut bids[..block.len], Domain::Money)?;
                }
                let mut won = Winnings::of(block, &prices, &bids);
                if won.total_price > left {
                    let mut total_price = 0.0;
                    for ((price, score), bid) in prices.iter_mut().zip(block.scores()).zip(&bids) {
                        match score * MILLE * bid >= *price && total_price + *price <= left {
                            true => total_price += *price,
                            false => *price = f64::INFINITY,
                        }
                    }
                    won = Winnings { total_price, ..Winnings::of(block, &prices, &bids) };
                }
                left -= won.total_price;
                all += won;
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
