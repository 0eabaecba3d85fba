//! Bins of equal weight.

use std::ops::AddAssign;

use super::require_bins;
use crate::Result;
use crate::columns::Rows;
use crate::ranking::{Detail, Span, Survey, walk_in};

/// Where the quantiles fall in some total weight.
#[derive(Clone, Copy)]
pub(crate) struct Ranks {
    count: usize,
    bins_per_weight: f64,
}

impl Ranks {
    #[inline(always)]
    pub fn new(count: usize, total: f64) -> Self {
        /// Weights such as 0.1 add up inexactly; a sum this close to a quantile has reached it.
        const REACH: f64 = 1.0 + 1e-13;
        Self { count, bins_per_weight: count as u32 as f64 * REACH / total }
    }

    /// How many bins this much of the weight fills.
    #[inline(always)]
    fn place(self, cumulative: f64) -> f64 {
        cumulative * self.bins_per_weight
    }

    /// How many inner edges this much of the weight has reached.
    #[inline(always)]
    pub fn reached(self, cumulative: f64) -> usize {
        (self.place(cumulative) as u32 as usize).min(self.count - 1)
    }
}

/// Joins `cells`, which are in order of score and are never split, into `count` bins of equal
/// weight. Gives each bin that holds weight, and how many of the `count` it stands for: a heavy
/// cell fills several.
pub(crate) fn quantile_bins<T: Copy + AddAssign>(
    cells: impl Iterator<Item = T> + Clone,
    weight: impl Fn(&T) -> f64 + Copy,
    count: usize,
) -> impl Iterator<Item = (T, usize)> {
    let ranks = Ranks::new(count, cells.clone().map(|cell| weight(&cell)).sum());
    let mut cells = cells.filter(move |cell| weight(cell) > 0.0).peekable();
    let (mut cumulative, mut done) = (0.0, 0);
    std::iter::from_fn(move || {
        let mut bin = cells.next()?;
        cumulative += weight(&bin);
        while ranks.reached(cumulative) == done
            && let Some(cell) = cells.next()
        {
            bin += cell;
            cumulative += weight(&cell);
        }
        let reached = if cells.peek().is_some() { ranks.reached(cumulative) } else { count };
        Some((bin, reached - std::mem::replace(&mut done, reached)))
    })
}

/// The edges of such bins, and their rows' sums.
pub(crate) struct Quantiles {
    pub edges: Vec<f64>,
    /// Σ weight × label in each bin.
    pub sums: Vec<f64>,
    /// The weight of all.
    pub weight: f64,
}

impl Quantiles {
    pub fn find(rows: &Rows, count: usize, detail: Detail) -> Result<Self> {
        require_bins(count)?;
        // Whether this much of the total weight completes the bins up to `bin`, and some are left.
        let completes = move |bin: usize, cumulative: f64, total: f64| {
            bin + 1 < count && Ranks::new(count, total).place(cumulative) >= (bin + 1) as u32 as f64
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
            survey.with_ends(open.collect())
        };
        // More cells leave fewer rows to sort, and keep the memory for those from growing with the
        // rows.
        let balanced = 2 * ((rows.len() * count) as f64).sqrt() as usize;
        let cell_count = balanced.min((count * 256).max(rows.len() / 1024)) + 1;
        let mut parts: Vec<Vec<Span>> = Vec::new();
        walk_in(detail, rows, cell_count, holds_a_quantile, <[Span]>::to_vec, |part| {
            parts.push(part)
        })?;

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
