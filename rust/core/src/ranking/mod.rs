//! Putting rows in order of score, while sorting as few of them as possible.

mod grid;
mod index;
mod pairs;
mod partition;
mod queues;
mod sort;
mod steps;
mod thresholds;
mod walk;

pub(crate) use grid::Grid;
pub(crate) use index::OrdinalIndex;
pub(crate) use pairs::{Class, ClassIndex, SLACK, auc_of_classes};
pub(crate) use partition::{Partition, Staging, counts_to_starts, part_of};
pub(crate) use queues::Stretches;
pub(crate) use sort::{Entry, PART_ROWS, Sorter};
pub(crate) use steps::{Steps, wanted_rows};
pub(crate) use thresholds::{ByClass, Threshold, for_each_threshold};
pub(crate) use walk::{Detail, Survey, walk, walk_in};

use bytemuck::Zeroable;

/// The rows whose scores lie from `low` to `high`.
#[derive(Clone, Copy, Debug, PartialEq, Zeroable, bytemuck::Pod)]
#[repr(C)]
pub(crate) struct Span {
    pub low: f64,
    pub high: f64,
    pub weight: f64,
    /// Σ weight × label.
    pub sum: f64,
}
