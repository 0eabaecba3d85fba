//! One kind of effect, such as a field's: its groups of segments, and their priors.

use super::Evidence;
use super::matrix::{PARTS, Vector};
use super::prior::{Families, Hint};
use crate::Result;
use crate::tally::SampleSums;

/// Segments that share an effect.
#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    pub effect: Vector,
    /// The first derivative of the log evidence by the prior's mean.
    pub pull: Vector,
    /// Minus the second. A chain takes the terms outside it as known, and so overstates this; the
    /// least over all chains is kept.
    pub firmness: Vector,
    /// Of the normal prior that shrinks this group as far as its term's own prior would.
    variances: Vector,
    /// How far the last round asked those standard deviations to move, and the share that they do.
    last_gap: Vector,
    pace: Vector,
    /// The inverse of its dispersion.
    reliability: f64,
}

impl Group {
    fn new(variances: Vector, reliability: f64) -> Self {
        Self { variances, reliability, pace: Vector([1.0; PARTS]), ..Self::default() }
    }

    /// The prior variances, in the likelihood's units.
    #[inline(always)]
    pub fn prior(&self) -> Vector {
        self.variances * self.reliability
    }

    #[inline(always)]
    pub fn penalty(&self) -> f64 {
        let share = |x: f64, variance: f64| if variance > 0.0 { x * x / variance } else { 0.0 };
        0.5 * self.effect.zip(self.prior(), share).sum()
    }

    /// What the data alone say of one part.
    fn hint(&self, part: usize) -> Hint {
        let firmness = self.firmness[part].max(0.0);
        let scale = self.reliability / (1.0 - firmness * self.prior()[part]).max(1e-12);
        Hint { score: self.pull[part] * scale, information: firmness * scale }
    }

    /// Moves a prior towards `variance`. A key and its combination may both claim the same rows,
    /// and then both give way; a prior that swings like that slows down until it rests.
    fn approach(&mut self, part: usize, variance: f64, most_pace: f64) {
        /// Gaps much smaller than this leave the pace alone, so that rounding cannot steer it.
        const SLIGHT: f64 = 0.01;
        let (spread, last) = (self.variances[part].sqrt(), self.last_gap[part]);
        let gap = variance.sqrt() - spread;
        let persistence = (gap * last / (last * last + SLIGHT * SLIGHT)).clamp(-1.0, 0.2);
        self.pace[part] = (self.pace[part] / (1.0 - persistence)).min(most_pace);
        self.variances[part] = (spread + self.pace[part] * gap).powi(2);
        self.last_gap[part] = gap;
    }
}

pub(super) struct Term {
    pub group_of_segment: Vec<u32>,
    /// One segment of each group, to find the group that holds it in a coarser term.
    pub member: Vec<u32>,
    pub groups: Vec<Group>,
    /// A part without a family keeps the variance that it started with.
    families: Families,
}

impl Term {
    /// A term whose groups start with these prior `variances`.
    pub fn new(
        group_of_segment: Vec<u32>,
        segments: &[SampleSums],
        evidence: Evidence,
        families: Families,
        variances: Vector,
    ) -> Self {
        let count = group_of_segment.iter().max().map_or(0, |&last| last as usize + 1);
        let (mut sums, mut member) = (vec![SampleSums::default(); count], vec![0; count]);
        for ((segment, &group), &segment_sums) in (0..).zip(&group_of_segment).zip(segments) {
            sums[group as usize] += segment_sums;
            member[group as usize] = segment;
        }
        let group = |sums| Group::new(variances, 1.0 / evidence.dispersion(sums));
        Self { group_of_segment, member, groups: sums.iter().map(group).collect(), families }
    }

    /// The term of the effect that all segments share.
    pub fn shared(families: Families, variances: Vector) -> Self {
        let groups = vec![Group::new(variances, 1.0)];
        Self { group_of_segment: Vec::new(), member: Vec::new(), groups, families }
    }

    /// Learns the priors from the last step. Returns roughly the log likelihood that the effects
    /// are worth, as they are or as they will be: two terms that explain the same rows each seem
    /// needless beside the other.
    pub fn learn_priors(&mut self, most_pace: f64) -> Result<f64> {
        let mut worth = 0.0;
        for (part, family) in self.families.iter().enumerate() {
            let Some(family) = family else { continue };
            let hints: Vec<Hint> = self.groups.iter().map(|group| group.hint(part)).collect();
            let variances = family.variances(&hints)?;
            for ((group, hint), variance) in self.groups.iter_mut().zip(hints).zip(variances) {
                group.approach(part, variance, most_pace);
                let size = hint.effect(variance).abs().max(group.effect[part].abs());
                worth += 0.5 * hint.information * size * size;
            }
        }
        Ok(worth)
    }
}
