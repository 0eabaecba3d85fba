//! Removing the bias of labels before calibrating: late conversions, position, and the auction.
//!
//! The first two end in an *exposure* for each row, which [`crate::Rows::with_exposure`] takes, and
//! the third in a sampling weight.

mod delay;
mod position;
mod propensity;
mod stream;

pub use delay::{Clicks, DelayCurve, DelayMethod, WindowLabels};
pub use position::{Item, PositionBias, PositionEffect, PositionMethod, examined};
pub use propensity::{epsilon_greedy_propensity, propensity_weights};
pub use stream::{expected_labels, fake_negative_correction, fake_negative_weights};
