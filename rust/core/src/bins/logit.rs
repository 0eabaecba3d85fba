//! Bins of equal width in log odds.

use super::GRAIN;
use crate::columns::Rows;
use crate::simd::math::{at_least, at_most, logit, sigmoid};
use crate::simd::{self, NO_RANGE};
use crate::{Result, threads};

pub(super) fn logit_edges(rows: &Rows, count: usize) -> Result<Vec<f64>> {
    let ranges = threads::map(threads::spans(rows.len(), GRAIN), |range| {
        let (mut all, mut inside) = (NO_RANGE, NO_RANGE);
        rows.for_each_block(range, |block| {
            let (least, greatest) = simd::cover(NO_RANGE, block.scores());
            if least < inside.0 || greatest > inside.1 {
                for (&score, _) in
                    block.scores().iter().zip(block.weights()).filter(|(_, weight)| **weight > 0.0)
                {
                    all = (at_most(all.0, score), at_least(all.1, score));
                    if 0.0 < score && score < 1.0 {
                        inside = (at_most(inside.0, score), at_least(inside.1, score));
                    }
                }
            }
            Ok(())
        })?;
        Ok([all, inside])
    })?;
    let cover = |which: usize| {
        ranges.iter().fold(NO_RANGE, |(low, high), range| {
            (low.min(range[which].0), high.max(range[which].1))
        })
    };
    let (all, inside) = (cover(0), cover(1));
    // With only 0s and 1s there is no scale to follow; one edge between them keeps them apart.
    let (low, high) = if inside.0 <= inside.1 {
        inside
    } else {
        (at_least(0.5, all.0).min(all.1), at_least(0.5, all.0).min(all.1))
    };
    let (first, step) = (logit(low), (logit(high) - logit(low)) / count as f64);
    let inner = (1..count).scan(low, |edge, k| {
        *edge = sigmoid(first + step * k as f64).max(*edge).min(high);
        Some(*edge)
    });
    Ok(std::iter::once(all.0).chain(inner).chain([all.1]).collect())
}
