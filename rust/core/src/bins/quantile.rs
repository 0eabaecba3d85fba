//! Bins of equal weight.

use super::require_bins;
use crate::Result;
use crate::columns::Rows;
use crate::ranking::{Span, Survey, walk};

/// The edges of such bins, and their rows' sums.
pub(crate) struct Quantiles {
    pub edges: Vec<f64>,
    /// Σ weight × label in each bin.
    pub sums: Vec<f64>,
    /// The weight of all.
    pub weight: f64,
}

impl Quantiles {
    pub fn find(rows: &Rows, count: usize) -> Result<Self> {
        require_bins(count)?;
        // Weights such as 0.1 add up inexactly; a sum this close to a quantile has reached it.
        let reach = if rows.is_weighted() { 1.0 + 1e-13 } else { 1.0 };
        let next_bin = move |cumulative: f64, total: f64| {
            ((cumulative * count as f64 * reach / total) as u32 as usize).min(count - 1)
        };
        let holds_a_quantile = |survey: &Survey| {
            let total = survey.cells.iter().map(|cell| cell.weight).sum();
            let (mut cumulative, mut bin) = (0.0, 0);
            let open = survey.cells.iter().map(|cell| {
                cumulative += cell.weight;
                let next = next_bin(cumulative, total);
                std::mem::replace(&mut bin, next) < next
            });
            open.collect()
        };
        let cell_count =
            (2.0 * ((rows.len() * count) as f64).sqrt()).min((count * 256) as f64) as usize + 1;
        let mut parts: Vec<Vec<Span>> = Vec::new();
        walk(rows, cell_count, holds_a_quantile, <[Span]>::to_vec, |part| parts.push(part))?;

        let spans = || parts.iter().flatten();
        let weight = spans().map(|span| span.weight).sum();
        rows.require_weight(weight)?;
        let (mut edges, mut sums, mut cumulative) =
            (Vec::with_capacity(count + 1), vec![0.0; count], 0.0);
        edges.extend(spans().next().map(|span| span.low));
        for span in spans() {
            sums[edges.len() - 1] += span.sum;
            cumulative += span.weight;
            while edges.len() <= next_bin(cumulative, weight) {
                edges.push(span.high);
            }
        }
        edges.resize(count + 1, spans().next_back().expect("there is weight").high);
        Ok(Self { edges, sums, weight })
    }
}
