//! The pass over a log that finds how its figures vary.

use std::array::from_fn;
use std::ops::AddAssign;

use bytemuck::{Pod, Zeroable};

use super::{Moments, Uncertain, for_each_group};
use crate::columns::{BLOCK, Block, Rows};
use crate::keys::GroupIds;
use crate::tally::{SampleSums, Summary};
use crate::{Result, threads, tuned};

const GRAIN: usize = tuned(1 << 15, 24);
const ROUNDING: f64 = 1e-6;

/// A row's place in `K` divisions of the log, and its bearing on `N` figures.
#[derive(Clone, Copy, Zeroable)]
pub(crate) struct Influence<const K: usize, const N: usize> {
    /// The set that it belongs to in each division.
    pub sets: [u32; K],
    /// What each unit of its weight adds to each figure's error, as a negative and as a positive.
    pub terms: [[f64; 2]; N],
}

/// The squares of the terms of one figure's error.
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(crate) struct Spread {
    /// Of rows that are independent.
    row_squares: f64,
    /// 1 if there are any.
    any_rows: u64,
    group_squares: f64,
    group_fourths: f64,
    groups: f64,
}

impl Spread {
    /// Adds independent rows that all have these [`Influence::terms`].
    #[inline(always)]
    pub fn add_rows(&mut self, rows: &SampleSums, [negative, positive]: [f64; 2]) {
        self.row_squares += rows.negative_squares * negative * negative
            + rows.positive_squares * positive * positive;
        self.any_rows = 1;
    }

    /// Adds a group whose terms come to `sum`, and which has this `share` of the weight. A large
    /// group pulls the figure towards itself, which hides its own error. So, as in the jackknife,
    /// what counts is how far the figure would move without it.
    #[inline(always)]
    fn add_group(&mut self, sum: f64, share: f64) {
        let square = (sum / (1.0 - share).max(ROUNDING)).powi(2);
        self.group_squares += square;
        self.group_fourths += square * square;
        self.groups += 1.0;
    }

    /// The weighted mean of a figure of each group, given as its weight and its value.
    pub fn mean(groups: impl Iterator<Item = (f64, f64)> + Clone) -> Uncertain {
        let total: f64 = groups.clone().map(|(weight, _)| weight).sum();
        let mean = groups.clone().map(|(weight, value)| weight * value).sum::<f64>() / total;
        Self::about(groups, total, mean).around(mean)
    }

    /// The spread of some of the groups behind such a `mean`, all of which weigh `total`.
    pub fn about(groups: impl Iterator<Item = (f64, f64)>, total: f64, mean: f64) -> Self {
        let mut spread = Self::default();
        for (share, value) in groups.map(|(weight, value)| (weight / total, value)) {
            spread.add_group(share * (value - mean), share);
        }
        spread
    }

    pub fn around(&self, value: f64) -> Uncertain {
        let squares = self.row_squares + self.group_squares;
        let free_groups = if self.any_rows > 0 { f64::INFINITY } else { self.groups - 1.0 };
        // A variance that a few groups dominate is itself uncertain. By Satterthwaite's rule, the
        // degrees of freedom are the number of alike, normal terms that would be as steady.
        let degrees = (3.0 * squares * squares / self.group_fourths).min(free_groups);
        let variance =
            if free_groups > 0.0 { squares - squares / (free_groups + 1.0) } else { f64::NAN };
        Uncertain { value, error: variance.sqrt(), degrees }
    }

    /// [`Self::around`] a contrast of two arms that have this many `groups`. Each arm's rate uses
    /// up one of its own, so the smaller arm sets the degrees of freedom, as in Welch's test.
    pub fn around_contrast(&self, value: f64, groups: [f64; 2]) -> Uncertain {
        let [a, b] =
            groups.map(|count| if count > 1.0 + ROUNDING { 1.0 / (count - 1.0) } else { f64::NAN });
        let squares = self.row_squares + self.group_squares;
        let error = (squares * (a + b) / (1.0 / groups[0] + 1.0 / groups[1])).sqrt();
        let degrees = self.around(value).degrees.min((a + b).powi(2) / (a.powi(3) + b.powi(3)));
        Uncertain { value, error, degrees }
    }
}

impl AddAssign for Spread {
    fn add_assign(&mut self, other: Self) {
        self.row_squares += other.row_squares;
        self.any_rows |= other.any_rows;
        self.group_squares += other.group_squares;
        self.group_fourths += other.group_fourths;
        self.groups += other.groups;
    }
}

/// How the rates and the figures of a log vary.
pub(crate) struct Errors<const K: usize, const N: usize> {
    /// Of all rows.
    pub whole: Moments,
    /// Of each set of each division.
    pub sets: [Vec<Moments>; K],
    pub figures: [Spread; N],
}

/// A row of a group, times its weight.
#[derive(Clone, Copy, Zeroable)]
struct Weighed<const K: usize, const N: usize> {
    sets: [u32; K],
    /// Its positives, and those predicted.
    counts: [f64; 2],
    /// Its share of all weight.
    share: f64,
    terms: [f64; N],
}

impl<const K: usize, const N: usize> Errors<K, N> {
    fn new(set_counts: [usize; K]) -> Self {
        Self {
            whole: Moments::default(),
            sets: set_counts.map(|count| vec![Moments::default(); count]),
            figures: [Spread::default(); N],
        }
    }

    fn absorb(&mut self, other: &Self) {
        self.whole += other.whole;
        for (own, other) in self.sets.iter_mut().zip(&other.sets) {
            own.iter_mut().zip(other).for_each(|(own, &other)| *own += other);
        }
        self.figures.iter_mut().zip(other.figures).for_each(|(own, other)| *own += other);
    }

    /// Reads `rows`, which are being run, with `describe` giving the influence of each row of a
    /// block. A row without a group is independent of all others. `total` is the rows' weight, or
    /// infinity if no allowance is to be made for the share of each group.
    pub fn measure(
        rows: &Rows,
        (ids, total): (Option<&GroupIds>, f64),
        set_counts: [usize; K],
        describe: impl Fn(&Block, &mut [Influence<K, N>]) -> Result<()> + Sync,
    ) -> Result<Self> {
        let Some(ids) = ids else { return Self::of_independent_rows(rows, set_counts, &describe) };
        let per_weight = 1.0 / total;
        let weigh = |block: &Block, weighed: &mut [Weighed<K, N>]| {
            let influences = &mut [Influence::zeroed(); BLOCK][..block.len];
            describe(block, influences)?;
            for (i, (weighed, influence)) in weighed.iter_mut().zip(&*influences).enumerate() {
                let (score, label, weight) = block.row(i);
                let (positives, negatives) = (weight * label, weight * (1.0 - label));
                *weighed = Weighed {
                    sets: influence.sets,
                    counts: [positives, weight * score],
                    share: weight * per_weight,
                    terms: from_fn(|figure| {
                        let [negative, positive] = influence.terms[figure];
                        negatives * negative + positives * positive
                    }),
                };
            }
            Ok(())
        };
        let new_total = || (Self::new(set_counts), set_counts.map(|count| vec![[0.0; 2]; count]));
        let (parts, any_ungrouped) = for_each_group(
            rows,
            ids,
            weigh,
            (new_total, set_counts.iter().sum()),
            |(errors, scratch), group| errors.add_group(group, scratch),
        )?;
        let mut errors = if any_ungrouped {
            let keep_ungrouped = |start: usize, weights: &mut [f64]| {
                let (len, mut absent) = (weights.len(), [false; BLOCK]);
                // Every key has been read, and so checked, already.
                let _ = ids.read(start, &mut [0; BLOCK][..len], &mut absent[..len]);
                weights.iter_mut().zip(absent).for_each(|(w, absent)| *w *= f64::from(absent));
            };
            Self::of_independent_rows(&rows.filtered(&keep_ungrouped), set_counts, &describe)?
        } else {
            Self::new(set_counts)
        };
        parts.iter().for_each(|(part, _)| errors.absorb(part));
        Ok(errors)
    }

    /// `scratch` has zeros for each set, before and after.
    #[inline(always)]
    fn add_group(&mut self, group: &[Weighed<K, N>], scratch: &mut [Vec<[f64; 2]>; K]) {
        let add = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
        let mut scratch = scratch.each_mut().map(|sums| &mut sums[..]);
        let (mut counts, mut share, mut terms) = ([0.0; 2], 0.0, [0.0; N]);
        for row in group {
            (counts, share) = (add(counts, row.counts), share + row.share);
            terms = from_fn(|figure| terms[figure] + row.terms[figure]);
            for (sums, set) in scratch.iter_mut().zip(row.sets) {
                sums[set as usize] = add(sums[set as usize], row.counts);
            }
        }
        self.whole += Moments::of_group(counts);
        self.figures.iter_mut().zip(terms).for_each(|(spread, sum)| spread.add_group(sum, share));
        let mut moments = self.sets.each_mut().map(|moments| &mut moments[..]);
        for row in group {
            // The first row of a set takes its sums, and the later ones find zeros.
            for ((sums, moments), set) in scratch.iter_mut().zip(&mut moments).zip(row.sets) {
                moments[set as usize] += Moments::of_group(std::mem::take(&mut sums[set as usize]));
            }
        }
    }

    /// The errors of independent rows that all have this `score`, from the sums of those that have
    /// the same influence.
    pub fn of_alike_rows<'r>(
        set_counts: [usize; K],
        rows: impl Iterator<Item = (&'r SampleSums, &'r Influence<K, N>)>,
        score: f64,
    ) -> Self {
        let mut errors = Self::new(set_counts);
        rows.for_each(|(sums, influence)| {
            errors.add_rows(sums, Moments::of_rows(sums, score), influence)
        });
        errors
    }

    #[inline(always)]
    fn add_rows(&mut self, sums: &SampleSums, moments: Moments, influence: &Influence<K, N>) {
        self.whole += moments;
        for (sets, set) in self.sets.iter_mut().zip(influence.sets) {
            sets[set as usize] += moments;
        }
        for (spread, terms) in self.figures.iter_mut().zip(influence.terms) {
            spread.add_rows(sums, terms);
        }
    }

    #[inline(never)]
    fn add_block(&mut self, block: &Block, influences: &[Influence<K, N>]) {
        let (sums_of, moments_of) = (SampleSums::of_row(block), Moments::of_row(block));
        for (i, influence) in influences.iter().enumerate().take(block.len) {
            self.add_rows(&sums_of(i), moments_of(i), influence);
        }
    }

    fn of_independent_rows(
        rows: &Rows,
        set_counts: [usize; K],
        describe: &(impl Fn(&Block, &mut [Influence<K, N>]) -> Result<()> + Sync),
    ) -> Result<Self> {
        let measure_range = |range| {
            let (mut errors, mut influences) =
                (Self::new(set_counts), [Influence::zeroed(); BLOCK]);
            rows.for_each_block(range, |block| {
                describe(block, &mut influences[..block.len])?;
                errors.add_block(block, &influences);
                Ok(())
            })?;
            Ok(errors)
        };
        let grain = GRAIN.max(16 * set_counts.iter().sum::<usize>()).max(rows.len() / 256);
        let mut errors = Self::new(set_counts);
        let parts = threads::map(threads::spans(rows.len(), grain), measure_range)?;
        parts.iter().for_each(|part| errors.absorb(part));
        Ok(errors)
    }
}
