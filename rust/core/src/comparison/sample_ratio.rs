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

/// What some groups come to.
struct Seen {
    counts: Vec<f64>,
    /// Σ (a group's part in an arm − the arm's share)² / that share.
    departures: f64,
    any_shared: bool,
    /// Scratch, which is all zeros between groups.
    weights: Vec<f64>,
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
        let term = |part: f64, arm: usize| part * part / shares[arm];
        let add = |seen: &mut Seen, group: &[(u32, f64)]| {
            let first = group[0].0 as usize;
            if group.iter().all(|&(arm, _)| arm as usize == first) {
                seen.counts[first] += 1.0;
                seen.departures += term(1.0, first) - 1.0;
                return;
            }
            let total: f64 = group.iter().map(|&(_, weight)| weight).sum();
            group.iter().for_each(|&(arm, weight)| seen.weights[arm as usize] += weight);
            for arm in group.iter().map(|&(arm, _)| arm as usize) {
                let part = std::mem::take(&mut seen.weights[arm]) / total;
                seen.counts[arm] += part;
                seen.departures += term(part, arm);
            }
            seen.departures -= 1.0;
            seen.any_shared = true;
        };
        let describe = |block: &Block, rows: &mut [(u32, f64)]| {
            arms_of(block, rows);
            Ok(())
        };
        let zeros = || vec![0.0; shares.len()];
        let unseen =
            || Seen { counts: zeros(), weights: zeros(), departures: 0.0, any_shared: false };
        let (parts, _) = for_each_group(rows, ids, describe, (unseen, shares.len()), add)?;
        let count = |arm: usize| parts.iter().map(|part| part.counts[arm]).sum();
        let counts: Vec<f64> = (0..shares.len()).map(count).collect();
        let spread = match parts.iter().any(|part| part.any_shared) {
            true => {
                parts.iter().map(|part| part.departures).sum::<f64>() / (shares.len() - 1) as f64
            }
            false => counts.iter().sum(),
        };
        Ok(Self { counts, spread })
    }

    /// Of Pearson's test against `shares`, which add up to 1.
    pub fn p_value(&self, shares: &[f64]) -> f64 {
        let total: f64 = self.counts.iter().sum();
        let term = |(count, share): (&f64, &f64)| (count - total * share).powi(2) / share;
        let statistic = self.counts.iter().zip(shares).map(term).sum::<f64>() / self.spread;
        let degrees = ChiSquared::new((shares.len() - 1) as f64).expect("there are two arms");
        if statistic.is_finite() && self.spread > 0.0 {
            return degrees.sf(statistic);
        }
        // Without any spread, every group is split exactly as planned.
        if total > 0.0 { 1.0 } else { f64::NAN }
    }
}
