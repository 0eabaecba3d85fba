//! Fitting a [`Model`](crate::Model): at once with [`Isotonic`], or batch by batch with a
//! [`Learner`].

mod isotonic;
mod learner;
mod pooled;
mod presorted;
mod saved;
mod segment_tally;
mod sigmoid;
mod streaming;

pub use isotonic::Isotonic;
pub use learner::{Learner, Method, Settings};
pub use pooled::Crosses;
pub use saved::Saved;
pub use sigmoid::Sigmoid;

/// Rows that a task tallies. Each task fills a table of its own, which must then be merged.
const TALLY_GRAIN: usize = crate::tuned(1 << 20, 24);
