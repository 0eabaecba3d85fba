//! Whether the arms got their planned shares of the units. If not, the assignment or the logging is
//! broken, and so is any comparison of the arms.

use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::Result;
use crate::columns::{Block, Rows};
use crate::keys::GroupIds;
use crate::tally::SampleSums;
use crate::uncertainty::for_each_group;

/// How the units fell.
pub(super) struct Units {
    /// Those in each arm.
    pub counts: Vec<f64>,
    /// The number of units that would vary as much if each had weight 1 and went whole to one arm.
    spread: f64,
}

impl Units {
    /// Each impression is a unit, with its weight.
    pub fn of_rows(arms: impl Iterator<Item = SampleSums> + Clone) -> Self {
        Self {
            counts: arms.clone().map(|arm| arm.sums.weight).collect(),
            spread: arms.map(|arm| arm.positive_squares + arm.negative_squares).sum(),
        }
    }

    /// Each group is a unit. One that has rows in several arms is shared among them by weight, and
    /// varies less. `arms_of` gives the arm of each row of a block.
    pub fn of_groups(
        rows: &Rows,
        ids: &GroupIds,
        arms_of: impl Fn(&Block, &mut [(u32, f64)]) + Sync,
        shares: &[f64],
    ) -> Result<Self> {
        let none = || Self { counts: vec![0.0; shares.len()], spread: 0.0 };
        let add = |(units, weights): &mut (Self, Vec<f64>), group: &[(u32, f64)]| {
            units.spread += 1.0;
            if group.iter().all(|&(arm, _)| arm == group[0].0) {
                units.counts[group[0].0 as usize] += 1.0;
                return;
            }
            let total: f64 = group.iter().map(|&(_, weight)| weight).sum();
            group.iter().for_each(|&(arm, weight)| weights[arm as usize] += weight);
            for arm in group.iter().map(|&(arm, _)| arm as usize) {
                let part = std::mem::take(&mut weights[arm]) / total;
                units.counts[arm] += part;
                units.spread -= part * (1.0 - part) / shares[arm] / (shares.len() - 1) as f64;
            }
        };
        let describe = |block: &Block, rows: &mut [(u32, f64)]| {
            arms_of(block, rows);
            Ok(())
        };
        let new_total = || (none(), vec![0.0; shares.len()]);
        let (parts, _) = for_each_group(rows, ids, describe, (new_total, shares.len()), add)?;
        Ok(parts.into_iter().fold(none(), |mut units, (part, _)| {
            units.counts.iter_mut().zip(part.counts).for_each(|(count, more)| *count += more);
            units.spread += part.spread;
            units
        }))
    }

    /// Of Pearson's test against `shares`, which add up to 1.
    pub fn p_value(&self, shares: &[f64]) -> f64 {
        let total: f64 = self.counts.iter().sum();
        let term = |(count, share): (&f64, &f64)| (count - total * share).powi(2) / share;
        let statistic = self.counts.iter().zip(shares).map(term).sum::<f64>() / self.spread;
        let degrees = ChiSquared::new((shares.len() - 1) as f64).expect("there are two arms");
        if self.spread > 0.0 && statistic.is_finite() { degrees.sf(statistic) } else { f64::NAN }
    }
}
