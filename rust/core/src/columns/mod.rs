//! The one way in for numbers.
//!
//! A [`Column`] borrows chunks of any numeric type. Kernels read it a block at a time into buffers
//! of their own, which converts and validates in one pass; only the plain sums in `sweep` read it
//! in place. A writer that races a call can change its result, but cannot make it panic.

mod adjust;
mod column;
mod number;
mod operands;
mod order;
mod rows;
mod scale;
mod small;
mod sweep;
mod times;

pub(crate) use adjust::Exposed;
pub use column::{Column, Values};
pub(crate) use column::{Domain, with_slice};
pub(crate) use operands::Operands;
pub use operands::{Operand, Output, row_count};
pub(crate) use order::{Ordinal, ordinals_of, score_of};
pub(crate) use rows::Block;
pub use rows::Rows;
pub(crate) use scale::{Factors, Scale};
pub(crate) use sweep::{Term, Vectors};
pub(crate) use times::show_time;
pub use times::{Durations, Ticks, Times};

use std::ops::Range;

/// Rows read at a time: few enough that a kernel's buffers stay in the first-level cache.
pub(crate) const BLOCK: usize = crate::tuned(512, 16);

/// Cuts `rows` into ranges of at most [`BLOCK`].
pub(crate) fn blocks(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(BLOCK).map(move |start| start..end.min(start + BLOCK))
}

/// `count` of the rows `0..len`: one from each equal stretch, placed by the golden ratio so that no
/// period in the data lines up with them.
pub(crate) fn sample_rows(len: usize, count: usize) -> impl Iterator<Item = usize> {
    let count = count.min(len);
    let stretch = len as f64 / count as f64;
    (0..count).map(move |i| {
        let within = f64::from((i as u32).wrapping_mul(0x9E37_79B9)) / 2f64.powi(32);
        (((i as f64 + within) * stretch) as usize).min(len - 1)
    })
}

/// The type of a result column: `f32` or `f64`.
pub trait Float: Copy + Send {
    /// The nearest value to `value`.
    fn nearest(value: f64) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }
}
