//! The ROC and precision-recall curves, and areas under them.
//!
//! Labels must be 0 or 1. A curve is `None`, and an area NaN, unless both classes have weight.

use std::mem::swap;
use std::ops::ControlFlow::{Break, Continue};

use crate::columns::{Domain, Float, Rows};
use crate::ranking::{ByClass, Threshold, for_each_threshold};
use crate::simd::{memory, vectorized};
use crate::{Error, Result, threads};

/// The points of a curve, and the scores at which they are reached.
#[derive(Clone, Debug, PartialEq)]
pub struct Points<T> {
    /// The false positive rate, or the recall.
    pub x: Vec<f64>,
    /// The true positive rate, or the precision.
    pub y: Vec<f64>,
    /// The least score that counts as positive at each point.
    pub thresholds: Vec<T>,
}

impl<T: Float> Points<T> {
    /// Room that is never written costs no memory, and growing would copy.
    fn with_room_for(rows: &Rows) -> Self {
        let room = rows.len() + 1;
        let (x, y) = (memory::with_capacity(room), memory::with_capacity(room));
        Self { x, y, thresholds: memory::with_capacity(room) }
    }

    #[inline(always)]
    fn push(&mut self, x: f64, y: f64, threshold: f64) {
        self.x.push(x);
        self.y.push(y);
        self.thresholds.push(T::nearest(threshold));
    }

    fn trimmed(mut self) -> Self {
        self.x.shrink_to_fit();
        self.y.shrink_to_fit();
        self.thresholds.shrink_to_fit();
        self
    }
}

/// Hands `emit` the first threshold, the last, and each other that `keep` picks from the weight
/// reached before it, at it and after it. Returns whether there were any.
#[inline(always)]
fn select(
    rows: &Rows,
    keep: impl Fn(ByClass, ByClass, ByClass) -> bool + Sync,
    mut emit: impl FnMut(Threshold) + Send,
) -> Result<bool> {
    let (mut before, mut pending) = (None, None::<Threshold>);
    let defined = for_each_threshold(rows, |next, _| {
        if let Some(current) = pending.replace(next) {
            if before.is_none_or(|before| keep(before, current.reached, next.reached)) {
                emit(current);
            }
            before = Some(current.reached);
        }
        Continue(())
    })?;
    pending.into_iter().for_each(emit);
    Ok(defined)
}

fn divide_by_last(sums: &mut [f64]) {
    let total = sums[sums.len() - 1];
    vectorized!(sums.iter_mut().for_each(|sum| *sum /= total));
}

fn reverse<T: Send>(values: &mut [T]) -> Result<()> {
    const GRAIN: usize = crate::tuned(1 << 17, 4);
    let (front, back) = values.split_at_mut(values.len() / 2);
    threads::map(front.chunks_mut(GRAIN).zip(back.rchunks_mut(GRAIN)), |(front, back)| {
        vectorized!(front.iter_mut().zip(back.iter_mut().rev()).for_each(|(a, b)| swap(a, b)));
        Ok(())
    })
    .map(drop)
}

/// The ROC curve, from (0, 0) at an infinite threshold. With `corners_only`, a point that lies
/// midway between its neighbours is left out.
pub fn roc_curve(rows: &Rows, corners_only: bool) -> Result<Option<Points<f64>>> {
    let keep = |before: ByClass, at: ByClass, after: ByClass| {
        !corners_only
            || after.negatives - at.negatives != at.negatives - before.negatives
            || after.positives - at.positives != at.positives - before.positives
    };
    rows.run(Domain::Label, Domain::Real, |rows| {
        let mut points = Points::with_room_for(rows);
        points.push(0.0, 0.0, f64::INFINITY);
        let emit =
            |Threshold { score, reached }| points.push(reached.negatives, reached.positives, score);
        Ok(select(rows, keep, emit)?.then(|| {
            divide_by_last(&mut points.x);
            divide_by_last(&mut points.y);
            points.trimmed()
        }))
    })
}

#[inline(always)]
fn precision(reached: ByClass) -> f64 {
    reached.positives / (reached.positives + reached.negatives)
}

/// The precision-recall curve by rising threshold. Its last point, a precision of 1 at no recall,
/// has no threshold. With `corners_only`, a point with both its neighbours' recall is left out.
pub fn precision_recall_curve<T: Float>(
    rows: &Rows,
    corners_only: bool,
) -> Result<Option<Points<T>>> {
    let keep =
        |before: ByClass, _, after: ByClass| !corners_only || before.positives != after.positives;
    rows.run(Domain::Label, Domain::Real, |rows| {
        let mut points = Points::with_room_for(rows);
        points.x.push(0.0);
        points.y.push(1.0);
        let emit = |Threshold { score, reached }| {
            points.push(reached.positives, precision(reached), score)
        };
        if !select(rows, keep, emit)? {
            return Ok(None);
        }
        let Points { x, y, thresholds } = &mut points;
        divide_by_last(x);
        reverse(x)?;
        reverse(y)?;
        reverse(thresholds)?;
        Ok(Some(points.trimmed()))
    })
}

/// The mean, over the positives, of the precision at their score.
pub fn average_precision(rows: &Rows) -> Result<f64> {
    rows.run(Domain::Label, Domain::Real, |rows| {
        let (mut sum, mut positives) = (0.0, 0.0);
        for_each_threshold(rows, |Threshold { reached, .. }, _| {
            if reached.positives > positives {
                sum += (reached.positives - positives) * precision(reached);
                positives = reached.positives;
            }
            Continue(())
        })?;
        Ok(sum / positives)
    })
}

/// The area under the ROC curve up to a false positive rate of `max_fpr`, rescaled as by McClish
/// so that chance gives ½ and a perfect ranking 1.
pub fn partial_auc(rows: &Rows, max_fpr: f64) -> Result<f64> {
    if !(max_fpr > 0.0 && max_fpr <= 1.0) {
        return Err(Error::Invalid(format!("max_fpr must lie in (0, 1]; got {max_fpr:?}")));
    }
    rows.run(Domain::Label, Domain::Real, |rows| {
        // Widths are shares of `max_fpr`, so this is the curve's mean height.
        let (mut height, mut x, mut y) = (0.0, 0.0, 0.0);
        let defined = for_each_threshold(rows, |Threshold { reached, .. }, total| {
            let next_x = reached.negatives / total.negatives;
            let next_y = reached.positives / total.positives;
            let width = next_x.min(max_fpr) - x;
            let rise = (next_y - y) * if next_x > max_fpr { width / (next_x - x) } else { 1.0 };
            height += width / max_fpr * (y + rise / 2.0);
            (x, y) = (next_x, next_y);
            if x < max_fpr { Continue(()) } else { Break(()) }
        })?;
        let chance = max_fpr / 2.0;
        Ok(if defined { 0.5 + 0.5 * (height.min(1.0) - chance) / (1.0 - chance) } else { f64::NAN })
    })
}
