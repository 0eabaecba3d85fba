//! scikit-learn's conventions where they differ from this crate's, on top of the same kernels.

mod classes;
mod isotonic;
mod percentiles;

pub use classes::{split_by_label, two_classes};
pub use isotonic::isotonic_knots;
pub use percentiles::percentiles;

use crate::bins::Binning;
use crate::metrics::{Bin, reliability};
use crate::{Result, Rows};

/// [`reliability`] given only the edges between bins, which may repeat but must not fall.
pub fn reliability_between(rows: &Rows, inner_edges: &[f64]) -> Result<Vec<Bin>> {
    // A first edge below zero lets an inner edge of zero close a bin of its own.
    let mut edges = [&[-1.0], inner_edges, &[1.0]].concat();
    edges.dedup();
    reliability(rows, &Binning::Edges(edges))
}
