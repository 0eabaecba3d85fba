//! What rates are multiplied into: bids per thousand impressions, winners and charges.

mod clearing;
mod ecpm;
mod replay;

pub use clearing::{Auction, Awards};
pub use ecpm::{Bids, ecpm};
pub use replay::{Winnings, replay};

/// Prices are quoted for this many impressions.
const MILLE: f64 = 1000.0;
