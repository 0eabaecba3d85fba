//! Measure, calibrate and serve predicted click and conversion rates.
//!
//! ```
//! use truerate::calibrators::{Crosses, Learner, Method};
//! use truerate::{Column, Keys, Rows, Store};
//!
//! let score = Column::new("score", &[0.1, 0.4, 0.2, 0.8][..]);
//! let label = Column::new("label", &[0u8, 1, 0, 1][..]);
//! let rows = Rows::new(&label, &score);
//! assert_eq!(truerate::metrics::auc(&rows)?, 1.0);
//!
//! let segments = [Keys::integers("media", &[7i64, 7, 9, 9][..])];
//! let learner = Learner::of_rows(Method::Pooled(Crosses::Auto), &rows, &segments, None)?;
//! let store = Store::new(learner.solve()?.into(), 1);
//! let rate = store.current().model().predict_one(0.3, &[7.into()])?;
//! assert!(0.0 < rate && rate < 1.0);
//! # Ok::<(), truerate::Error>(())
//! ```
//!
//! Each module uses only those before it:
//!
//! 1. Input and machine: `error`, [`limits`], `simd`, [`threads`], `columns`, [`keys`]
//! 2. Building blocks: `ranking`, [`pava`], [`model`], [`time`], `tally`, [`bins`]
//! 3. Features: [`metrics`], [`calibrators`], [`bias`], [`auction`], `store`
//! 4. Summaries: [`uncertainty`], [`report`], [`comparison`], [`monitor`]
//! 5. Conventions: [`compat`]
#![warn(missing_docs)]
#![allow(
    clippy::redundant_locals,
    reason = "a vector loop needs its own copies; see `vectorized!`"
)]

pub mod auction;
pub mod bias;
pub mod bins;
pub mod calibrators;
mod columns;
pub mod comparison;
pub mod compat;
mod error;
pub mod keys;
pub mod limits;
pub mod metrics;
pub mod model;
pub mod monitor;
pub mod pava;
mod ranking;
pub mod report;
mod simd;
mod store;
mod tally;
pub mod threads;
pub mod time;
pub mod uncertainty;

#[cfg(test)]
mod tests;

pub use columns::{Column, Float, Operand, Output, Rows, Values, row_count};
pub use error::{Error, Result};
pub use keys::Keys;
pub use model::Model;
pub use simd::detect as detect_instruction_set;
pub use simd::memory::with_capacity as large_buffer;
pub use store::{Release, Store, require_same_schema};

/// A size at which an algorithm changes method. The crate's own tests use the small one, so that
/// inputs which an oracle can check reach the paths meant for millions of rows.
const fn tuned(size: usize, size_in_tests: usize) -> usize {
    if cfg!(test) { size_in_tests } else { size }
}
