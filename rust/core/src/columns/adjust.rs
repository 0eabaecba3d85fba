//! How a log differs from the world: aggregated rows, sampled negatives and partial exposure.

use super::{BLOCK, Column, Domain, Rows};
use crate::Result;
use crate::simd::math::at_most;
use crate::simd::{self, vectorized};

/// A smaller exposure counts as none, so that a label over it stays far inside a double's range.
pub(super) const LEAST_EXPOSURE: f64 = 1e-100;

/// How a kernel reads a row whose label has the mean rate × exposure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Exposed {
    /// Not at all: it has no right answer for such rows.
    Refused,
    /// As `exposure` of a row, which holds all of its positives. A block's label may then pass 1,
    /// and its negatives fall below 0, but every sum has the mean that fully exposed rows would
    /// give.
    Once,
    /// The same, but with noise that also adds up over exposure, so that the instalments of a
    /// maturing row come to just what the mature row would.
    InInstalments,
    /// With just its negatives weighed by exposure. That is a little biased where rates are high,
    /// but suits ranking within small groups, which need weights that are not negative.
    ForRanking,
}

/// What a block's labels and weights no longer show of the rows as they were given.
pub(super) struct Given {
    pub weights: [f64; BLOCK],
    pub exposures: [f64; BLOCK],
    /// What partial exposure adds to each row's square of negative weight.
    pub squares: [f64; BLOCK],
}

impl Given {
    pub const PLAIN: Self =
        Self { weights: [1.0; BLOCK], exposures: [1.0; BLOCK], squares: [0.0; BLOCK] };
}

impl Rows<'_> {
    /// Turns counts of positives into shares, restores the negatives that the log dropped, and
    /// scales each row by its exposure.
    pub(super) fn adjust(
        &self,
        start: usize,
        labels: &mut [f64],
        weights: &mut [f64],
        given: &mut Given,
    ) -> Result<()> {
        let len = labels.len();
        given.weights[..len].copy_from_slice(weights);
        let (counts, exposures) = (&mut [1.0; BLOCK][..len], &mut given.exposures[..len]);
        if let Some(impressions) = self.impressions {
            self.read_counts(impressions, start, labels, counts)?;
        }
        if let Some(exposure) = self.exposure {
            self.read_exposures(exposure, start, (labels, weights), exposures)?;
        }
        let (negative_factor, sign) = (1.0 / self.negative_rate, self.label_scale.factor);
        let scales_positives = self.exposed != Exposed::ForRanking;
        vectorized!({
            let (negative_factor, sign, scales_positives) =
                (negative_factor, sign, scales_positives);
            let rows = labels.iter_mut().zip(&mut *weights).zip(counts.iter().zip(&*exposures));
            for ((label, weight), (&count, &exposure)) in rows {
                let positives = if scales_positives { *label * exposure } else { *label };
                let total = positives + (count - *label) * negative_factor * exposure;
                *label = if total > 0.0 { sign * *label / total } else { 0.0 };
                *weight *= total;
            }
        });
        if self.exposure.is_some() && self.exposed == Exposed::Once {
            // A count of mean q·e varies by q·e·(1 − q·e), and e of a row only by q·e·(1 − q). This
            // is what makes up the difference in `Sampling::unit`.
            vectorized!({
                let rows = labels.iter().zip(&*weights).zip(exposures.iter().zip(&given.weights));
                let negative_factor = negative_factor;
                for (square, ((&label, &weight), (&exposure, &unit))) in
                    given.squares.iter_mut().zip(rows)
                {
                    let exposure = at_most(exposure, 1.0);
                    let rest = weight - (1.0 + exposure) * weight * label;
                    *square = unit * (1.0 - exposure) * (weight + (1.0 - negative_factor) * rest);
                }
            });
        }
        Ok(())
    }

    fn read_counts(
        &self,
        column: &Column,
        start: usize,
        labels: &[f64],
        counts: &mut [f64],
    ) -> Result<()> {
        column.read(start, counts, Domain::Count)?;
        if let Some(i) = counts.iter().position(|&count| count > u64::MAX as f64) {
            return Err(column.refuse(start + i, "counts must be below 2^64"));
        }
        if let Some(i) = labels.iter().zip(&*counts).position(|(label, count)| label > count) {
            let rule = format!("it counts more positives than the row's {} impressions", counts[i]);
            return Err(self.label.refuse(start + i, &rule));
        }
        Ok(())
    }

    fn read_exposures(
        &self,
        column: &Column,
        start: usize,
        (labels, weights): (&[f64], &[f64]),
        exposures: &mut [f64],
    ) -> Result<()> {
        column.read(start, exposures, Domain::Exposure)?;
        simd::apply(exposures, |exposure| if exposure < LEAST_EXPOSURE { 0.0 } else { exposure });
        let is_impossible = |label: f64, exposure: f64| (label > 0.0) & (exposure == 0.0);
        if simd::any(labels, exposures, is_impossible)
            && let Some(i) = (0..labels.len())
                .find(|&i| weights[i] > 0.0 && is_impossible(labels[i], exposures[i]))
        {
            let rule =
                format!("a row that had no chance of a positive has one in {}", self.label.name());
            return Err(column.refuse(start + i, &rule));
        }
        Ok(())
    }
}
