//! Fitting a [`Model`](crate::Model): at once with [`Single`] or [`PerSegment`], or batch by batch
//! with a [`Learner`].

mod bayes_sir;
mod beta;
mod ilps;
mod isotonic;
mod learner;
pub mod network;
mod newton;
mod outline;
mod per_segment;
mod pooled;
mod presorted;
mod prior;
mod regression;
mod saved;
mod segment_tally;
mod share;
mod sigmoid;
mod single;
mod sir;
mod streaming;

pub use isotonic::Isotonic;
pub use learner::{Learner, Method, Settings};
pub use per_segment::PerSegment;
pub use pooled::{Contribution, Crosses};
pub use prior::prior_correction;
pub use saved::Saved;
pub use share::Share;
pub use sigmoid::Sigmoid;
pub use single::Single;

/// Rows that a task tallies. Each task fills a table of its own, which must then be merged.
const TALLY_GRAIN: usize = crate::tuned(1 << 20, 24);
/// How far, in log odds, a curve still moves on its way out to fitted scores of 0 or 1. Any rise
/// keeps the order, and a steep one would give those rows a rate of 0 or 1.
const CERTAINTY_RISE: f64 = 1e-3;
