//! Percentiles as NumPy interpolates them, sorting only the cells that hold one.

use crate::columns::{Column, Domain, Rows};
use crate::ranking::{Span, Survey, walk};
use crate::{Error, Result};

/// The probability at each of `shares` of the way through the sorted rows.
///
/// A bin's rows depend on whether its edge rounds onto a score, so each operation is NumPy's.
pub fn percentiles(scores: &Column, shares: &[f64]) -> Result<Vec<f64>> {
    if !shares.iter().all(|share| (0.0..=1.0).contains(share)) {
        return Err(Error::Invalid("shares must lie in [0, 1]".into()));
    }
    // The walk wants labels, and the scores are the cheapest: they are in the cache already.
    let rows = Rows::new(scores, scores);
    let last = rows.len().saturating_sub(1) as f64;
    let neighbours = |share: f64| [(last * share).floor(), last.min((last * share).floor() + 1.0)];
    let mut ranks: Vec<f64> = shares.iter().flat_map(|&share| neighbours(share)).collect();
    ranks.sort_by(f64::total_cmp);
    let scores = rows.run(Domain::Label, Domain::Probability, |rows| scores_at(rows, &ranks))?;
    let is_float32 = rows.score.is_float32();
    let interpolate = |&share: &f64| {
        let [low, high] =
            neighbours(share).map(|rank| scores[ranks.partition_point(|&r| r < rank)]);
        let gap = if is_float32 { f64::from((high - low) as f32) } else { high - low };
        let within = (last * share).fract();
        if within < 0.5 { low + gap * within } else { high - gap * (1.0 - within) }
    };
    Ok(shares.iter().map(interpolate).collect())
}

/// The score with each of `ranks`, which never fall, of rows before it.
fn scores_at(rows: &Rows, ranks: &[f64]) -> Result<Vec<f64>> {
    rows.require_weight(rows.len() as f64)?;
    let ranks_below = |count: f64| ranks.partition_point(|&rank| rank < count);
    let holds_a_rank = |survey: &Survey| {
        let mut count = 0.0;
        let open = survey.cells.iter().map(|cell| {
            let before = ranks_below(count);
            count += cell.weight;
            before < ranks_below(count)
        });
        open.collect()
    };
    let cell_count = (rows.len() / 64).min(ranks.len() * 256) + 1;
    let (mut scores, mut count) = (Vec::with_capacity(ranks.len()), 0.0);
    walk(rows, cell_count, holds_a_rank, <[Span]>::to_vec, |spans| {
        for span in spans {
            count += span.weight;
            while ranks.get(scores.len()).is_some_and(|&rank| rank < count) {
                scores.push(span.low);
            }
        }
    })?;
    // Only a writer that races the two passes can make them disagree on the number of rows.
    if scores.len() < ranks.len() { Err(Error::OutOfScale) } else { Ok(scores) }
}
