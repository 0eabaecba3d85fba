//! Smoothed isotonic regression (Deng et al. 2020): bins of equal size, pooled until their rates
//! rise, and straight lines between the middles of their ranges.

use super::CERTAINTY_RISE;
use crate::columns::{Domain, Rows};
use crate::metrics::totals;
use crate::model::{Form, Part};
use crate::pava::{Pool, pool_all};
use crate::ranking::{Detail, Span, Survey, walk_in};
use crate::simd::math::power_of_two;
use crate::{Error, Result, tuned};

pub(super) fn fit(bin_size: f64, rows: &Rows) -> Result<Part> {
    if !(bin_size > 0.0 && bin_size.is_finite()) {
        return Err(Error::Invalid(format!("bin_size must be positive; got {bin_size:?}")));
    }
    rows.run(Domain::Label, Domain::Probability, |rows| {
        let mut pools = pool_all(bins(bin_size, rows)?);
        rows.require_weight(pools.len() as f64)?;
        let ends = (pools[0].low, pools[pools.len() - 1].high);
        // The middle of a whole skewed range lies far above most of its scores.
        if let [only] = &mut pools[..] {
            let [weight, scores] =
                totals(rows, 1 << 16, |block| [block.total_weight(), block.weigh(block.scores())])?;
            let mean = (scores / weight).max(only.low).min(only.high);
            (only.low, only.high) = (mean, mean);
        }
        // Back in the weights' own unit, as far as sums can hold that.
        let unit = rows.weight_scale.undo(1.0).clamp(power_of_two(-500), power_of_two(500));
        for pool in &mut pools {
            (pool.weight, pool.sum) = (pool.weight * unit, pool.sum * unit);
        }
        Ok(curve_of_pools(&pools, ends))
    })
}

/// A bin ends at each score where the weight so far reaches a multiple of `bin_size`, so equal
/// scores stay together. A bin that this leaves under half full joins the next, and the rows that
/// are left over join the last.
fn bins(bin_size: f64, rows: &Rows) -> Result<Vec<Span>> {
    // Weights such as 0.1 add up inexactly; a sum this close to a multiple has reached it.
    let slack = if rows.is_weighted() { 1.0 - 1e-13 } else { 1.0 };
    let size = bin_size * rows.weight_scale.factor * slack;
    // Says of each weight in turn whether it reaches another multiple.
    let counter = || {
        let (mut cumulative, mut next) = (0.0, size);
        move |weight: f64| {
            cumulative += weight;
            let reaches = cumulative >= next || weight >= size;
            if reaches {
                next = ((cumulative / size).floor() + 1.0) * size;
                next = if next > cumulative { next } else { next + size };
            }
            reaches
        }
    };
    let holds_an_edge = |survey: &Survey| {
        let (mut reaches, mut follows_an_edge) = (counter(), false);
        let is_open = survey.cells.iter().map(|cell| {
            // A bin may start in the cell after an edge, and must know its least score.
            cell.weight > 0.0 && {
                let follows = std::mem::replace(&mut follows_an_edge, reaches(cell.weight));
                follows_an_edge || (follows && cell.low.is_infinite())
            }
        });
        survey.with_ends(is_open.collect())
    };
    // More cells leave fewer rows to sort, but are slower to fill once they outgrow the cache.
    let cell_rows = (bin_size.sqrt() as usize).clamp(16, 1 << 10);
    let (mut bins, mut open, mut reaches) = (Vec::new(), None::<Span>, counter());
    // Counts are quicker to take than spans, but leave more rows to sort.
    let detail = if rows.len() < tuned(1 << 21, 200) { Detail::Sums } else { Detail::Scores };
    walk_in(detail, rows, rows.len() / cell_rows + 1, holds_an_edge, <[Span]>::to_vec, |spans| {
        for span in spans {
            let bin = open.take().map_or(span, |bin| bin.joined(span));
            match reaches(span.weight) && bin.weight >= size / 2.0 {
                true => bins.push(bin),
                false => open = Some(bin),
            }
        }
    })?;
    let last = bins.pop().into_iter().chain(open).reduce(Span::joined);
    bins.extend(last);
    Ok(bins)
}

/// The curve of `pools`, whose weights are in rows. `ends` are the least and the greatest score.
fn curve_of_pools(pools: &[Span], ends: (f64, f64)) -> Part {
    let middle = |span: &Span| (span.low + span.high) / 2.0;
    let mut knots: Vec<_> =
        pools.iter().map(|pool| [middle(pool), pool.mean().clamp(0.0, 1.0)]).collect();
    // A pool with no positives is expected to have half its neighbour's rate, or else its score.
    // That is shrunk, as if one more positive had been expected and seen. No negatives is the same.
    let shrunk = |chance: f64, pool: &Span| chance / (1.0 + pool.weight * chance);
    let last = knots.len() - 1;
    if let [score, 0.0] = knots[0] {
        knots[0][1] = shrunk(knots.get(1).map_or(score, |next| next[1] / 2.0), &pools[0]);
    }
    if pools[last].mean() >= 1.0 {
        let before = last.checked_sub(1).map(|before| (1.0 - knots[before][1]) / 2.0);
        knots[last][1] = 1.0 - shrunk(before.unwrap_or(1.0 - knots[last][0]), &pools[last]);
    }
    // A tail that kept the odds ratio would give these fitted rows a rate of 0 or 1.
    if ends.0 == 0.0 && knots[0][0] > 0.0 {
        knots.insert(0, [0.0, knots[0][1] * (1.0 - CERTAINTY_RISE)]);
    }
    if let (1.0, Some(&[_, rate])) = (ends.1, knots.last()) {
        knots.push([1.0, rate + CERTAINTY_RISE * rate * (1.0 - rate)]);
    }
    // The middles of ranges that are one double apart can round to the same.
    knots.dedup_by(|later, earlier| later[0] <= earlier[0]);
    Part::Knots(knots, Form::Rate)
}
