//! What narrow cells of score show about the order of their rows.

use std::ops::AddAssign;

use bytemuck::{Pod, Zeroable};

use crate::bins::quantile_bins;
use crate::columns::{Block, Factors, Ordinal, score_of};
use crate::keys::Occupant;
use crate::metrics::{NoiseSums, RocStep, auc_of_steps, into_auc_terms};
use crate::report::ECE_BINS;
use crate::report::figures::{Binned, Ordered, ece_of};
use crate::tally::{SampleSums, Summary, Sums};
use crate::uncertainty::{Spread, Uncertain};

/// The range of some scores. Zeros are that of none.
#[derive(Clone, Copy, Debug, Zeroable, Pod)]
#[repr(C)]
struct Reach {
    /// The complement of the least ordinal.
    down: u64,
    /// The greatest.
    up: u64,
}

impl AddAssign for Reach {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = Self { down: self.down.max(other.down), up: self.up.max(other.up) };
    }
}

/// The sums of a cell's rows, and the range of their scores.
#[derive(Clone, Copy, Debug, Zeroable, Pod)]
#[repr(C)]
pub(super) struct Cell {
    sample: SampleSums,
    reach: Reach,
}

impl Cell {
    /// The ordinal of its greatest score.
    pub fn upper(&self) -> u64 {
        self.reach.up
    }
}

impl AddAssign for Cell {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.sample += other.sample;
        self.reach += other.reach;
    }
}

#[derive(Clone, Copy, Debug, Zeroable)]
#[repr(align(64))]
pub(super) struct CacheLine;

impl Occupant for Cell {
    type Alignment = CacheLine;

    #[inline(always)]
    fn is_vacant(&self) -> bool {
        self.sample.is_vacant()
    }
}

impl Summary for Cell {
    #[inline(always)]
    fn of_row(block: &Block) -> impl Fn(usize) -> Self + Copy {
        let sample = SampleSums::of_row(block);
        move |i| {
            let (score, _, weight) = block.row(i);
            let (ordinal, present) = (u64::of(score), u64::from(weight > 0.0).wrapping_neg());
            Self {
                sample: sample(i),
                reach: Reach { down: !ordinal & present, up: ordinal & present },
            }
        }
    }

    fn rescaled(self, change: Factors) -> Self {
        Self { sample: self.sample.rescaled(change), ..self }
    }

    fn decayed(self, factor: f64) -> Self {
        Self { sample: self.sample.decayed(factor), ..self }
    }

    fn sums(&self) -> &Sums {
        &self.sample.sums
    }
}

/// Partly exposed rows have negatives of either sign, which may cancel but for rounding.
pub(super) fn step(cell: &Sums, whole: &Sums, exposed: bool) -> RocStep {
    [
        if exposed && !whole.has_negatives() { 0.0 } else { cell.weight - cell.positives },
        cell.positives,
    ]
}

/// The most that an AUC can be off if the pairs within each of `unordered` are counted as ties.
fn auc_bound<'c>(unordered: impl Iterator<Item = &'c Sums>, whole: &Sums, exposed: bool) -> f64 {
    // The sizes of negatives of either sign add up to at most this.
    let negatives =
        |cell: &Sums| if exposed { cell.weight + cell.positives } else { cell.negatives() };
    let share =
        |cell: &Sums| cell.positives / whole.positives * (negatives(cell) / whole.negatives());
    let none =
        if whole.positives > 0.0 && step(whole, whole, exposed)[0] > 0.0 { 0.0 } else { f64::NAN };
    unordered.fold(none, |bound, cell| bound + share(cell) / 2.0)
}

/// The AUC of `cells`, which are in order and come to `whole`, and the most that it can be off.
pub(super) fn auc(cells: &[Cell], whole: &SampleSums, exposed: bool) -> (Uncertain, f64) {
    let mut terms: Vec<RocStep> =
        cells.iter().map(|cell| step(cell.sums(), &whole.sums, exposed)).collect();
    let (auc, mut spread) = (into_auc_terms(&mut terms, whole), Spread::default());
    cells.iter().zip(terms).for_each(|(cell, terms)| spread.add_rows(&cell.sample, terms));
    // Where a cell has one score, its pairs are indeed ties.
    let unordered = cells.iter().filter(|cell| !cell.reach.down != cell.reach.up);
    (spread.around(auc), auc_bound(unordered.map(Cell::sums), &whole.sums, exposed))
}

/// Adjacent cells or scores, as a bin or a part of one.
#[derive(Clone, Copy, Debug, Zeroable, Pod)]
#[repr(C)]
pub(super) struct Joined(NoiseSums, Reach);

impl Joined {
    /// Rows that all have this `score`.
    pub fn at(score: f64, sample: SampleSums) -> Self {
        Self(sample.into(), Reach { down: !u64::of(score), up: u64::of(score) })
    }

    pub fn sums(&self) -> Sums {
        self.0.sample.sums
    }
}

impl AddAssign for Joined {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
        self.1 += other.1;
    }
}

/// The quantile bins of `cells`, which are in order.
pub(super) fn bins(cells: &[Cell]) -> Vec<Binned> {
    let cells = cells.iter().map(|cell| Joined(cell.sample.into(), cell.reach));
    binned(quantile_bins(cells, |cell| cell.sums().weight, ECE_BINS).map(|(bin, _)| bin))
}

/// `bins`, which have weight and are in order, with their edges.
pub(super) fn binned(bins: impl Iterator<Item = Joined>) -> Vec<Binned> {
    let mut last_edge = None;
    let bin = |Joined(sums, reach)| {
        let upper = score_of(reach.up);
        let lower = last_edge.replace(upper).unwrap_or(score_of(!reach.down));
        Binned { edges: (lower, upper), sums, moments: None }
    };
    bins.map(bin).collect()
}

/// The figures of a segment whose `cells` are in order and come to `whole`.
pub(super) fn order_segment<'c>(
    cells: impl Iterator<Item = &'c Sums> + Clone,
    whole: &Sums,
    exposed: bool,
) -> Ordered {
    let bins = quantile_bins(cells.clone().copied(), |cell| cell.weight, ECE_BINS);
    Ordered {
        auc: auc_of_steps(
            &mut cells.clone().map(|cell| step(cell, whole, exposed)).collect::<Vec<_>>(),
        ),
        auc_bound: Some(auc_bound(cells, whole, exposed)),
        gauc: None,
        ece: ece_of(bins.map(|(bin, _)| bin)),
    }
}
