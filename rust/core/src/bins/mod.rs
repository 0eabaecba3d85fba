//! Bins of predicted probability. They close on the right, and the first also holds its left edge.

mod first_rows;
mod grouped;
mod logit;
mod numbers;
mod places;
mod quantile;
mod sums;
mod uniform;

use std::ops::{AddAssign, Range};

use bytemuck::Zeroable;
use fearless_simd::{f64x8, i64x8, prelude::*};
pub(crate) use first_rows::group_ids;
pub(crate) use grouped::{Cut, for_each_group};
pub(crate) use numbers::KeyNumbers;
pub(crate) use quantile::{Quantiles, Ranks, quantile_bins};
pub(crate) use sums::{BinSums, sum_tables};
pub(crate) use uniform::uniform_gaps;

use self::logit::logit_edges;
use self::places::Places;
use crate::columns::{BLOCK, Block, Ordinal, Rows, ordinals_of};
use crate::limits::MAX_BINS;
use crate::ranking::{Detail, OrdinalIndex};
use crate::simd::{self, LANES, NO_RANGE, vectorized};
use crate::{Error, Result, threads, tuned};

const GRAIN: usize = tuned(1 << 14, 24);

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
            Binning::Quantile(_) => Quantiles::find(rows, count, Detail::Sums)?.edges,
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
        let scores = block.all_scores().as_chunks::<STEP>().0.iter().take(block.len.div_ceil(STEP));
        match &self.search {
            Search::Arithmetic | Search::CompareWithEach => vectorized!(simd => {
                let (edges, count, zero) = (inner_edges, count, i64x8::splat(simd, 0));
                let is_uniform = matches!(self.search, Search::Arithmetic);
                for (bins, scores) in bins.as_chunks_mut::<STEP>().0.iter_mut().zip(scores) {
                    let first = f64x8::from_slice(simd, &scores[..LANES]);
                    let second = f64x8::from_slice(simd, &scores[LANES..]);
                    if is_uniform {
                        let (first, second) =
                            (uniform::locate(first, count), uniform::locate(second, count));
                        ((first >> 32).narrow(second >> 32) & uniform::BIN_MASK)
                            .store_array(bins);
                        continue;
                    }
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
                let mut ordinals = [0; BLOCK];
                ordinals_of(block.scores(), &mut ordinals);
                index.map(&ordinals[..block.len], &[], bins, |below, _| below as u32);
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

    /// The sums of each bin's rows, and the total weight.
    pub fn sum<T: BinSums>(&self, rows: &Rows) -> Result<(Vec<T>, f64)> {
        const COPIES: usize = 4;
        sum_by_bin(rows, self.count(), |range, table: &mut [[T; COPIES]]| {
            let (mut bins, mut weight) = ([0; BLOCK], 0.0);
            rows.for_each_block(range, |block| {
                if self.given {
                    self.require_covered(rows, block)?;
                }
                self.locate(block, &mut bins);
                let (row, table) = (T::of_rows(block), &mut table[..]);
                for (i, &bin) in bins.iter().enumerate().take(block.len) {
                    table[bin as usize][i % COPIES] += row(i);
                }
                weight += block.total_weight();
                Ok(())
            })?;
            Ok(weight)
        })
    }
}

/// The sums of `count` bins, and the total weight. `sum_range` adds some rows into a table, whose
/// length is a power of two, and returns their weight. Consecutive rows add into separate copies of
/// a bin, so that they do not wait for each other.
fn sum_by_bin<T: Zeroable + Copy + AddAssign + Send, const COPIES: usize>(
    rows: &Rows,
    count: usize,
    sum_range: impl Fn(Range<usize>, &mut [[T; COPIES]]) -> Result<f64> + Sync,
) -> Result<(Vec<T>, f64)> {
    // Few enough tasks that their tables, all kept until the end, stay small.
    let grain = GRAIN.max(count * 1024).max(rows.len() / 256).min(1 << 25);
    let parts = threads::map(threads::spans(rows.len(), grain), |range| {
        let mut table = vec![[T::zeroed(); COPIES]; count.next_power_of_two()];
        sum_range(range, &mut table).map(|weight| (table, weight))
    })?;
    let (mut sums, mut total) = (vec![T::zeroed(); count], 0.0);
    for (table, weight) in parts {
        for (sum, copies) in sums.iter_mut().zip(table) {
            copies.into_iter().for_each(|copy| *sum += copy);
        }
        total += weight;
    }
    rows.require_weight(total)?;
    Ok((sums, total))
}

fn require_bins(count: usize) -> Result<()> {
    match count {
        1..=MAX_BINS => Ok(()),
        _ => Err(Error::Invalid(format!("bins must give from 1 to {MAX_BINS} bins"))),
    }
}
