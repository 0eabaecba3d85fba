//! The definitions, computed the slow way.

use std::cmp::Ordering;

use super::logs::Row;

/// Σ weight × `term` over the rows that have weight.
pub fn total(rows: &[Row], term: impl Fn(&Row) -> f64) -> f64 {
    rows.iter().filter(|row| row.weight > 0.0).map(|row| row.weight * term(row)).sum()
}

pub fn mean(rows: &[Row], term: impl Fn(&Row) -> f64) -> f64 {
    total(rows, term) / total(rows, |_| 1.0)
}

/// By all pairs.
pub fn auc(rows: &[Row]) -> f64 {
    let credit = |a: &Row, b: &Row| match a.score.partial_cmp(&b.score).unwrap() {
        Ordering::Greater => 1.0,
        Ordering::Equal => 0.5,
        Ordering::Less => 0.0,
    };
    let in_order = total(rows, |a| a.label * total(rows, |b| (1.0 - b.label) * credit(a, b)));
    in_order / (total(rows, |row| row.label) * total(rows, |row| 1.0 - row.label))
}

/// The distinct scores that have weight, in order.
pub fn distinct_scores(rows: &[Row]) -> Vec<f64> {
    let mut scores: Vec<_> =
        rows.iter().filter(|row| row.weight > 0.0).map(|row| row.score).collect();
    scores.sort_by(f64::total_cmp);
    scores.dedup();
    scores
}

pub fn quantile_edges(rows: &[Row], bins: usize) -> Vec<f64> {
    let scores = distinct_scores(rows);
    let up_to: Vec<_> =
        scores.iter().map(|&score| total(rows, |row| f64::from(row.score <= score))).collect();
    let all = up_to[up_to.len() - 1];
    let edge = |k: usize| up_to.iter().position(|sum| sum * bins as f64 >= all * k as f64).unwrap();
    (0..bins).map(|k| scores[edge(k)]).chain(scores.last().copied()).collect()
}

/// The edges and the rows of each bin that has weight.
pub fn bins(rows: &[Row], edges: &[f64]) -> Vec<((f64, f64), Vec<Row>)> {
    let bins = edges.windows(2).enumerate().map(|(bin, edges)| {
        let inside = |row: &&Row| {
            row.weight > 0.0 && (bin == 0 || edges[0] < row.score) && row.score <= edges[1]
        };
        ((edges[0], edges[1]), rows.iter().filter(inside).copied().collect::<Vec<_>>())
    });
    bins.filter(|(_, rows)| !rows.is_empty()).collect()
}

/// The largest label that has weight, which sets the size of a fit's rounding.
pub fn label_size(rows: &[Row]) -> f64 {
    let labels = rows.iter().filter(|row| row.weight > 0.0).map(|row| row.label.abs());
    labels.fold(f64::MIN_POSITIVE, f64::max)
}

/// The fit at each of [`distinct_scores`]: the greatest, over starts at or before it, of the least
/// mean of a stretch from there that covers it.
pub fn isotonic(rows: &[Row], increasing: bool) -> Vec<f64> {
    let unit = if increasing { label_size(rows) } else { -label_size(rows) };
    let sums = |score: f64| {
        let tied: Vec<_> = rows.iter().filter(|row| row.score == score).copied().collect();
        (total(&tied, |_| 1.0), total(&tied, |row| row.label / unit))
    };
    let points: Vec<_> = distinct_scores(rows).into_iter().map(sums).collect();
    let mut fit = vec![f64::NEG_INFINITY; points.len()];
    for start in 0..points.len() {
        let (mut weight, mut sum, mut least) = (0.0, 0.0, f64::INFINITY);
        let means = points[start..].iter().map(|point| {
            (weight, sum) = (weight + point.0, sum + point.1);
            sum / weight
        });
        for (fit, mean) in fit[start..].iter_mut().zip(means.collect::<Vec<_>>()).rev() {
            least = least.min(mean);
            *fit = fit.max(least);
        }
    }
    fit.iter().map(|value| value * unit).collect()
}
