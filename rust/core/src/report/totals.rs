//! The sums behind every figure that does not depend on the order of the scores.

use std::ops::AddAssign;

use bytemuck::{Pod, Zeroable};

use super::Numbered;
use crate::columns::{BLOCK, Block, Factors, Rows};
use crate::metrics::{base_entropy, row_losses};
use crate::simd::{memory, vectorized};
use crate::tally::{SampleSums, Summary};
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
            rows.for_each_block(range, |block| {
                let (numbers, table) = (&segments.from(block.start)[..block.len], &mut table[..]);
                if memory::is_far(table) {
                    memory::prefetch_all(table, numbers);
                }
                row_losses(block, &mut losses);
                Self::add_block(block, &losses, numbers, table);
                Ok(())
            })?;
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
    fn add_block(block: &Block, losses: &[f64; BLOCK], numbers: &[u32], table: &mut [Self]) {
        vectorized!({
            let (sample_of, table) = (SampleSums::of_row(block), &mut *table);
            let row = |i: usize| {
                let ((score, label, weight), sample) = (block.row(i), sample_of(i));
                let miss = score - label;
                Self {
                    sample,
                    moments: Moments::of_rows(&sample, score),
                    negatives: weight * (1.0 - label),
                    loss: weight * losses[i % BLOCK],
                    // A soft label counts as its shares of a positive and of a negative.
                    squared_error: weight * (miss * miss + label * (1.0 - label)),
                }
            };
            if let [only] = table {
                // Summed in registers, a row does not wait for the one before to be stored.
                let mut total = Self::default();
                (0..numbers.len()).for_each(|i| total += row(i));
                *only += total;
            } else {
                for (i, &number) in numbers.iter().enumerate() {
                    table[number as usize - 1] += row(i);
                }
            }
        });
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
