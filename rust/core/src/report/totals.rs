//! The sums behind every figure that does not depend on the order of the scores.

use std::ops::AddAssign;

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f64x4, prelude::*};

use super::Numbered;
use crate::columns::{BLOCK, Block, Factors, Rows};
use crate::metrics::{base_entropy, row_losses};
use crate::simd::{self, memory, positive_positions, vectorized};
use crate::tally::{SampleSums, Summary, Sums};
use crate::uncertainty::Moments;
use crate::{Result, threads, tuned};

const GRAIN: usize = tuned(1 << 14, 24);

#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(crate) struct Totals {
    pub sample: SampleSums,
    /// As if the rows were independent.
    pub moments: Moments,
    /// Kept apart, since rare negatives are lost in the difference of weight and positives.
    negatives: f64,
    loss: f64,
    squared_error: f64,
}

impl AddAssign for Totals {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.sample += other.sample;
        self.moments += other.moments;
        self.negatives += other.negatives;
        self.loss += other.loss;
        self.squared_error += other.squared_error;
    }
}

impl Totals {
    /// The totals of each of `segments`. This also checks every one of `rows`, which are being run.
    pub fn by_segment(rows: &Rows, segments: &Numbered) -> Result<Vec<Self>> {
        let count = segments.count();
        let sum_range = |range| {
            let (mut table, mut losses) = (memory::zeroed::<Self>(count), [0.0; BLOCK]);
            let mut plain = PlainNegatives::new(if rows.is_weighted() { 0 } else { count });
            rows.for_each_block(range, |block| {
                let (numbers, table) = (&segments.from(block.start)[..block.len], &mut table[..]);
                let (mut positions, losses) = ([0; BLOCK], row_losses(block, &mut losses));
                if !block.weighted && simd::all_binary(block.labels()) {
                    plain.add(block, losses, numbers);
                    let positives = positive_positions(block.labels(), &mut positions);
                    Self::add_rows(
                        block,
                        losses,
                        numbers,
                        positives.iter().map(|&i| i.into()),
                        table,
                    );
                } else {
                    Self::add_rows(block, losses, numbers, 0..block.len, table);
                }
                Ok(())
            })?;
            table.iter_mut().zip(plain.totals()).for_each(|(total, more)| *total += more);
            Ok(table)
        };
        // Each task clears and adds a table of its own, so it needs many rows for each segment.
        let grain = (32 * count).min(rows.len() / 2).max(rows.len() / 256).max(GRAIN);
        let mut totals = memory::zeroed::<Self>(count);
        threads::for_each_ordered(threads::spans(rows.len(), grain), sum_range, |table| {
            totals.iter_mut().zip(table).for_each(|(total, more)| *total += more);
            Ok(())
        })?;
        Ok(totals)
    }

    #[inline(never)]
    fn add_rows(
        block: &Block,
        losses: &[f64],
        numbers: &[u32],
        positions: impl Iterator<Item = usize>,
        table: &mut [Self],
    ) {
        let (sample_of, moments_of) = (SampleSums::of_row(block), Moments::of_row(block));
        for i in positions {
            let ((score, label, weight), sample) = (block.row(i), sample_of(i));
            table[numbers[i] as usize - 1] += Self {
                sample,
                moments: moments_of(i),
                negatives: weight * (1.0 - label),
                loss: weight * losses[i],
                // A soft label counts as its shares of a positive and of a negative.
                squared_error: weight
                    * (label * (1.0 - score).powi(2) + (1.0 - label) * score * score),
            };
        }
    }

    pub fn sum(parts: &[Self]) -> Self {
        let mut total = Self::default();
        parts.iter().for_each(|&part| total += part);
        total
    }

    /// The totals if every weight were multiplied by `factor`.
    pub fn rescaled(self, factor: f64) -> Self {
        Self {
            sample: self.sample.rescaled(Factors { weight: factor, ..Factors::ONE }),
            moments: self.moments.rescaled(factor),
            negatives: self.negatives * factor,
            loss: self.loss * factor,
            squared_error: self.squared_error * factor,
        }
    }

    pub fn weight(&self) -> f64 {
        self.sample.sums.weight
    }

    pub fn log_loss(&self) -> f64 {
        self.loss / self.weight()
    }

    /// The log loss of always predicting these rows' own rate; NaN with one class.
    pub fn base_entropy(&self) -> f64 {
        base_entropy(self.sample.sums.positives.min(self.negatives) / self.weight())
    }

    pub fn brier(&self) -> f64 {
        self.squared_error / self.weight()
    }
}

/// The negatives of weight 1, which are nearly all rows of the usual log, and need only four sums:
/// their number, Σ score, Σ score² and Σ loss. Those are one vector addition.
struct PlainNegatives {
    /// The first takes the positives, which spares a branch. Then one for each segment.
    sums: Vec<[f64; 4]>,
}

impl PlainNegatives {
    fn new(segments: usize) -> Self {
        Self { sums: memory::zeroed(segments + 1) }
    }

    fn add(&mut self, block: &Block, losses: &[f64], numbers: &[u32]) {
        let mut places = [0; BLOCK];
        vectorized!({
            for ((place, &number), &label) in places.iter_mut().zip(numbers).zip(block.labels()) {
                *place = if label > 0.0 { 0 } else { number };
            }
        });
        if memory::is_far(&self.sums) {
            memory::prefetch_all(&self.sums, numbers);
        }
        vectorized!(simd => {
            let sums = &mut self.sums[..];
            for ((&place, &score), &loss) in places.iter().zip(block.scores()).zip(losses) {
                let sums = &mut sums[place as usize];
                let row = f64x4::load_array(simd, [1.0, score, score * score, loss]);
                (f64x4::load_array(simd, *sums) + row).store_array(sums);
            }
        });
    }

    fn totals(&self) -> impl Iterator<Item = Totals> {
        self.sums[1..].iter().map(|&[weight, predicted, squares, loss]| Totals {
            sample: SampleSums {
                sums: Sums { weight, positives: 0.0, predicted },
                positive_squares: 0.0,
                negative_squares: weight,
            },
            moments: Moments::of_negatives(squares),
            negatives: weight,
            loss,
            squared_error: squares,
        })
    }
}
