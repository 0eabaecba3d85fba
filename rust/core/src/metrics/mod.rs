//! How well scores rank, and how true they are. A figure that is undefined is NaN.

mod auc;
mod cal_n;
mod calibration;
mod curves;
mod decompose;
mod ecce;
mod fields;
mod gauc;
mod improvement;
mod losses;
mod noise;
mod placements;

pub use auc::auc;
pub use cal_n::{GcN, cal_n, gc_n};
pub(crate) use cal_n::{GcNSums, cal_n_of};
pub use calibration::{Bin, Estimate, ece, pcoc, reliability};
pub use curves::{Points, average_precision, partial_auc, precision_recall_curve, roc_curve};
pub use decompose::{Decomposition, Loss, decompose};
pub use ecce::{Ecce, ecce};
pub(crate) use fields::field_errors_of;
pub use fields::{DEFAULT_FIELD_EPS, FieldErrors, field_ece, field_errors};
pub use gauc::{Gauc, GroupAuc, GroupTable, Weighting, auc_by_group, gauc};
pub(crate) use gauc::{RankedGroup, RankedGroups, gauc_and_groups, gauc_of_ids, group_coverage};
pub use improvement::relative_improvement;
pub use losses::{DEFAULT_EPS, brier, log_loss, normalized_entropy};
pub(crate) use losses::{base_entropy, class_losses, row_losses};
pub use noise::ece_noise_floor;
pub(crate) use noise::{NoiseSums, noise_floor_of};
pub(crate) use placements::{
    Placements, RocStep, auc_of_steps, into_auc_terms, placements, term_factors,
};

use std::ops::Range;

use crate::columns::{Block, Domain, Rows, Term};
use crate::{Result, threads};

/// Runs `kernel` on rows whose labels and scores both lie in [0, 1].
fn on_probabilities<'a, T>(
    rows: &Rows<'a>,
    kernel: impl FnMut(&Rows<'a>) -> Result<T>,
) -> Result<T> {
    rows.run(Domain::Label, Domain::Probability, kernel)
}

/// Σ weight, Σ weight × label and Σ weight × `term`.
fn sweep(rows: &Rows, term: impl Term + Copy + Sync) -> Result<[f64; 3]> {
    const GRAIN: usize = 1 << 18;
    on_probabilities(rows, |rows| add_ranges(rows, GRAIN, |range| rows.sweep(range, &mut { term })))
}

/// The totals of what `sum_block` makes of each block; the first must be the weight.
/// `grain` is how many rows are worth a thread.
pub(crate) fn totals<const N: usize>(
    rows: &Rows,
    grain: usize,
    sum_block: impl Fn(&Block) -> [f64; N] + Sync,
) -> Result<[f64; N]> {
    add_ranges(rows, grain, |range| {
        let mut total = [0.0; N];
        rows.for_each_block(range, |block| {
            total = add(total, sum_block(block));
            Ok(())
        })?;
        Ok(total)
    })
}

fn add_ranges<const N: usize>(
    rows: &Rows,
    grain: usize,
    sum_range: impl Fn(Range<usize>) -> Result<[f64; N]> + Sync,
) -> Result<[f64; N]> {
    let parts = threads::map(threads::spans(rows.len(), crate::tuned(grain, 24)), sum_range)?;
    let total = parts.into_iter().fold([0.0; N], add);
    rows.require_weight(total[0])?;
    Ok(total)
}

fn add<const N: usize>(total: [f64; N], more: [f64; N]) -> [f64; N] {
    std::array::from_fn(|i| total[i] + more[i])
}
