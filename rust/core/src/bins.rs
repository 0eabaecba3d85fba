//! Bins of predicted probability. They close on the right, and the first also holds its left edge.

use std::ops::AddAssign;

use bytemuck::Zeroable;
use fearless_simd::{f64x8, i64x8, prelude::*};

use crate::columns::{BLOCK, Block, Ordinal, Rows, ordinals_of};
use crate::ranking::{OrdinalIndex, Rank, Span, Survey, walk};
use crate::simd::math::{at_least, at_most, logit, round_small, sigmoid};
use crate::simd::{self, NO_RANGE, vectorized};
use crate::{Error, Result, threads, tuned};

/// The most bins that may be asked for.
pub const MAX_BINS: usize = 100_000;
const GRAIN: usize = tuned(1 << 15, 24);

/// How to place the edges.
#[derive(Clone, Debug, PartialEq)]
pub enum Binning {
    /// Edge k is the smallest score whose cumulative weight reaches k / bins of the total, so equal
    /// scores are never split.
    Quantile(usize),
    /// Edge k is the double nearest k / bins.
    Uniform(usize),
    /// Equal steps in logit, from the least to the greatest score that is neither 0 nor 1.
    Logit(usize),
    /// These edges, which must rise strictly and cover the scores.
    Edges(Vec<f64>),
}

pub(crate) struct Bins {
    /// Never falling; a repeated edge makes an empty bin.
    pub edges: Vec<f64>,
    search: Search,
    /// Whether the edges came from the caller, and so may miss some scores.
    given: bool,
}

enum Search {
    Arithmetic,
    CompareWithEach,
    Index(OrdinalIndex<u64>),
}

impl Bins {
    pub fn new(rows: &Rows, binning: &Binning) -> Result<Self> {
        const FEW_EDGES: usize = tuned(48, 5);
        let count = match binning {
            Binning::Quantile(count) | Binning::Uniform(count) | Binning::Logit(count) => *count,
            Binning::Edges(edges) => edges.len().saturating_sub(1),
        };
        require_bins(count)?;
        let edges = match binning {
            Binning::Quantile(_) => Quantiles::find(rows, count)?.edges,
            Binning::Uniform(_) => (0..=count).map(|k| k as f64 / count as f64).collect(),
            Binning::Logit(_) => logit_edges(rows, count)?,
            Binning::Edges(edges) if edges.is_sorted_by(|a, b| a < b) => edges.clone(),
            Binning::Edges(_) => {
                return Err(Error::Invalid("bins: the edges must rise strictly".into()));
            }
        };
        let search = match binning {
            Binning::Uniform(_) => Search::Arithmetic,
            _ if count <= FEW_EDGES => Search::CompareWithEach,
            _ => Search::Index(OrdinalIndex::new(
                edges[1..count].iter().map(|&edge| u64::of(edge)).collect(),
            )),
        };
        Ok(Self { edges, search, given: matches!(binning, Binning::Edges(_)) })
    }

    fn count(&self) -> usize {
        self.edges.len() - 1
    }

    /// The bin of each row, and of whatever lies past the block's rows up to a whole vector.
    fn locate(&self, block: &Block, bins: &mut [u32; BLOCK]) {
        const STEP: usize = 16;
        let (count, inner_edges) = (self.count() as f64, &self.edges[1..self.count()]);
        match &self.search {
            Search::Arithmetic => locate_uniform(block.scores(), count, bins),
            Search::CompareWithEach => vectorized!(simd => {
                let (edges, zero) = (inner_edges, i64x8::splat(simd, 0));
                let steps = block.all_scores().as_chunks::<STEP>().0.iter().take(block.len.div_ceil(STEP));
                for (bins, scores) in bins.as_chunks_mut::<STEP>().0.iter_mut().zip(steps) {
                    let (first, second) = (f64x8::from_slice(simd, &scores[..8]), f64x8::from_slice(simd, &scores[8..]));
                    let (mut first_bins, mut second_bins) = (zero, zero);
                    for &edge in edges {
                        // A lane in which a comparison holds is −1.
                        first_bins -= first.simd_gt(edge).to_vector();
                        second_bins -= second.simd_gt(edge).to_vector();
                    }
                    first_bins.narrow(second_bins).cast_unsigned().store_array(bins);
                }
            }),
            Search::Index(index) => {
                let (mut ordinals, mut ranks) = ([0; BLOCK], [Rank::default(); BLOCK]);
                ordinals_of(block.scores(), &mut ordinals);
                let ranks = index.ranks(&ordinals[..block.len], &mut ranks);
                bins.iter_mut().zip(ranks).for_each(|(bin, rank)| *bin = rank.below() as u32);
            }
        }
    }

    fn require_covered(&self, rows: &Rows, block: &Block) -> Result<()> {
        let covered = self.edges[0]..=self.edges[self.count()];
        let (least, greatest) = simd::cover(NO_RANGE, block.scores());
        if covered.contains(&least) && covered.contains(&greatest) {
            return Ok(());
        }
        match block
            .scores()
            .iter()
            .zip(block.weights())
            .position(|(score, &weight)| weight > 0.0 && !covered.contains(score))
        {
            Some(i) => {
                let rule = format!(
                    "the edges in bins cover only {:?} to {:?}",
                    covered.start(),
                    covered.end()
                );
                Err(rows.score.refuse(block.start + i, &rule))
            }
            None => Ok(()),
        }
    }

    /// For each bin, the sum of the terms that `terms` writes for its rows; and the total weight.
    pub fn sum<T: Zeroable + Copy + AddAssign + Send>(
        &self,
        rows: &Rows,
        terms: impl Fn(&Block, &mut [T]) + Sync,
    ) -> Result<(Vec<T>, f64)> {
        // Consecutive rows add into separate copies, so that rows of one bin do not wait for each other.
        const COPIES: usize = 4;
        let sum_range = |range: std::ops::Range<usize>| {
            let mut table = vec![[T::zeroed(); COPIES]; self.count()];
            let mut values = vec![T::zeroed(); range.len().min(BLOCK)];
            let (mut bins, mut weight) = ([0; BLOCK], 0.0);
            rows.for_each_block(range, |block| {
                if self.given {
                    self.require_covered(rows, block)?;
                }
                self.locate(block, &mut bins);
                let (values, table) = (&mut values[..block.len], &mut table[..]);
                terms(block, values);
                let (steps, rest) = values.as_chunks::<COPIES>();
                for (values, bins) in steps.iter().zip(bins.as_chunks::<COPIES>().0) {
                    (0..COPIES).for_each(|copy| table[bins[copy] as usize][copy] += values[copy]);
                }
                rest.iter()
                    .zip(&bins[steps.len() * COPIES..])
                    .for_each(|(&value, &bin)| table[bin as usize][0] += value);
                weight += block.total_weight();
                Ok(())
            })?;
            Ok((table, weight))
        };
        let (mut sums, mut total) = (vec![T::zeroed(); self.count()], 0.0);
        // Few enough tasks that their tables, all kept until the end, stay small.
        let grain = GRAIN.max(self.count() * 1024).max(rows.len() / 256).min(1 << 25);
        for (table, weight) in threads::map(threads::spans(rows.len(), grain), sum_range)? {
            sums.iter_mut()
                .zip(table)
                .for_each(|(sum, copies)| copies.into_iter().for_each(|copy| *sum += copy));
            total += weight;
        }
        rows.require_weight(total)?;
        Ok((sums, total))
    }
}

fn require_bins(count: usize) -> Result<()> {
    match count {
        1..=MAX_BINS => Ok(()),
        _ => Err(Error::Invalid(format!("bins must give from 1 to {MAX_BINS} bins"))),
    }
}

/// The bin of each score, of `count` equal ones.
fn locate_uniform(scores: &[f64], count: f64, bins: &mut [u32]) {
    /// Added to this, a number has its whole part in the high half of the mantissa, and its fraction
    /// in the low half.
    const FIXED_POINT: f64 = (1u64 << 20) as f64;
    let any_on_edge = vectorized!({
        let (count, mut least_fraction) = (count, u32::MAX);
        for (bin, &score) in bins.iter_mut().zip(scores) {
            let bits = (score * count + FIXED_POINT).to_bits();
            *bin = (bits >> 32) as u32 & 0xF_FFFF;
            least_fraction = least_fraction.min(bits as u32);
        }
        least_fraction == 0
    });
    if any_on_edge {
        // The product may round either way, so the nearest edge itself decides.
        simd::map(scores, bins, move |score| {
            let (nearest, edge) = round_small(score * count);
            (edge as u32).saturating_sub(u32::from(score <= nearest / count))
        });
    }
}

/// Bins of equal weight, and their rows' sums.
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

fn logit_edges(rows: &Rows, count: usize) -> Result<Vec<f64>> {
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
