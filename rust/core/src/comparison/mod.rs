//! Whether one thing is better than another: two scores on the same rows, or two arms of an
//! experiment.

mod experiment;
mod lifts;
mod sample_ratio;
mod scores;

pub use experiment::{Arm, Cell, Experiment, Lift, Outcome};
pub use scores::{Comparison, Difference, Figure, compare};
