//! Cal-N and GC-N (Deng et al. 2020): the relative error of bins of equal weight.

use std::ops::AddAssign;

use super::{on_probabilities, totals};
use crate::Result;
use crate::bins::{Cut, KeyNumbers, for_each_group, quantile_bins};
use crate::columns::{BLOCK, Rows};
use crate::keys::Keys;
use crate::tally::Sums;

/// Cal-N of `cells`: sums in order of score, which are joined into `bins` bins and never split.
pub(crate) fn cal_n_of(cells: impl Iterator<Item = Sums> + Clone, bins: usize) -> f64 {
    let mut squares = 0.0;
    for (bin, count) in quantile_bins(cells, |cell| cell.weight, bins) {
        let pcoc = bin.pcoc();
        if pcoc.is_nan() {
            return f64::NAN;
        }
        squares += count as f64 * (pcoc.max(1.0 / pcoc) - 1.0).powi(2);
    }
    (squares / bins as f64).sqrt()
}

fn cut(bins: usize) -> Cut<Sums> {
    Cut { bins, spoils_group: |bin| bin.positives == 0.0 }
}

/// The root mean square, over `bins` quantile bins, of max(PCOC, 1 / PCOC) − 1.
///
/// Tied scores that fill several bins are one bin, counted that many times. NaN if a bin has no
/// positives, and infinite if one has positives but only scores of 0.
pub fn cal_n(rows: &Rows, bins: usize) -> Result<f64> {
    on_probabilities(rows, |rows| {
        let measure = |value: &mut Option<f64>, _, cells: &[Sums]| {
            *value = Some(cal_n_of(cells.iter().copied(), bins));
        };
        let value = for_each_group(rows, None, cut(bins), measure)?[0];
        rows.require_weight(value.iter().len() as f64)?;
        Ok(value.unwrap_or(f64::NAN))
    })
}

/// The mean Cal-N of the groups that have one.
#[derive(Clone, Copy, Debug)]
pub struct GcN {
    /// The mean, by the groups' weight; NaN if there is no such group.
    pub value: f64,
    /// The share of all weight that lies in those groups.
    pub coverage: f64,
}

/// What GC-N keeps of the groups so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GcNSums {
    errors: f64,
    covered: f64,
    weight: f64,
}

impl GcNSums {
    /// Adds one group, given as for [`cal_n_of`].
    pub fn add_group(&mut self, cells: impl Iterator<Item = Sums> + Clone, bins: usize) {
        let mut all = Sums::default();
        cells.clone().for_each(|cell| all += cell);
        self.weight += all.weight;
        // Else a group of one click would pass, with the error 1 / score.
        if all.positives > 0.0 && all.has_negatives() {
            let error = cal_n_of(cells, bins);
            if !error.is_nan() {
                self.errors += all.weight * error;
                self.covered += all.weight;
            }
        }
    }

    pub fn gc_n(&self) -> GcN {
        GcN { value: self.errors / self.covered, coverage: self.covered / self.weight }
    }
}

impl AddAssign for GcNSums {
    fn add_assign(&mut self, other: Self) {
        self.errors += other.errors;
        self.covered += other.covered;
        self.weight += other.weight;
    }
}

/// The mean of [`cal_n`] within each group, by the groups' weight, and how many rows have weight
/// but no key. Those are left out, as are groups with one class or with a bin without positives.
pub fn gc_n(rows: &Rows, groups: &Keys, bins: usize) -> Result<(GcN, usize)> {
    on_probabilities(rows, |rows| {
        KeyNumbers::with(std::slice::from_ref(groups), rows.score, |numbers| {
            let add = |(sums, any_ungrouped): &mut (GcNSums, bool), group, cells: &[Sums]| {
                if Some(group) == numbers.missing {
                    sums.weight += cells.iter().map(|cell| cell.weight).sum::<f64>();
                    *any_ungrouped = true;
                } else {
                    sums.add_group(cells.iter().copied(), bins);
                }
            };
            let parts = for_each_group(rows, Some(numbers), cut(bins), add)?;
            let mut sums = GcNSums::default();
            parts.iter().for_each(|part| sums += part.0);
            rows.require_weight(sums.weight)?;
            let any_ungrouped = parts.iter().any(|part| part.1);
            Ok((sums.gc_n(), if any_ungrouped { count_ungrouped(rows, numbers)? } else { 0 }))
        })
    })
}

fn count_ungrouped(rows: &Rows, numbers: &KeyNumbers) -> Result<usize> {
    let counted = totals(rows, 1 << 16, |block| {
        let groups = &mut [0; BLOCK][..block.len];
        // The bins have already read, and so checked, every key.
        let _ = numbers.read(block.start, groups);
        let rows = groups.iter().zip(block.weights());
        let ungrouped = rows
            .filter(|&(&group, &weight)| Some(group as usize) == numbers.missing && weight > 0.0);
        [block.total_weight(), ungrouped.count() as f64]
    })?;
    Ok(counted[1] as usize)
}
