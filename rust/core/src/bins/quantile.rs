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
        // Whether this much of the total weight completes the bins up to `bin`, and some are left.
        let completes = move |bin: usize, cumulative: f64, total: f64| {
            bin + 1 < count && cumulative * count as f64 * reach >= (bin + 1) as u32 as f64 * total
        };
        let holds_a_quantile = |survey: &Survey| {
            let total = survey.cells.iter().map(|cell| cell.weight).sum();
            let (mut cumulative, mut bin) = (0.0, 0);
            let open = survey.cells.iter().map(|cell| {
                let before = bin;
                cumulative += cell.weight;
                while completes(bin, cumulative, total) {
                    bin += 1;
                }
                before < bin
            });
            open.collect()
        };
        // More cells leave fewer rows to sort, and keep the memory for those from growing with the
        // rows.
        let balanced = 2 * ((rows.len() * count) as f64).sqrt() as usize;
        let cell_count = balanced.min((count * 256).max(rows.len() / 1024)) + 1;
        let mut parts: Vec<Vec<Span>> = Vec::new();
        walk(rows, cell_count, holds_a_quantile, <[Span]>::to_vec, |part| parts.push(part))?;

        let spans = || parts.iter().flatten();
        let weight = spans().map(|span| span.weight).sum();
        rows.require_weight(weight)?;
        let (mut edges, mut sums, mut cumulative) =
            (Vec::with_capacity(count + 1), vec![0.0; count], 0.0);
        edges.extend(spans().next().map(|span| span.low));
        let mut sum = 0.0;
        for span in spans() {
            (sum, cumulative) = (sum + span.sum, cumulative + span.weight);
            while completes(edges.len() - 1, cumulative, weight) {
                sums[edges.len() - 1] = std::mem::take(&mut sum);
                edges.push(span.high);
            }
        }
        sums[edges.len() - 1] = sum;
        edges.resize(count + 1, spans().next_back().expect("there is weight").high);
        Ok(Self { edges, sums, weight })
    }
}
