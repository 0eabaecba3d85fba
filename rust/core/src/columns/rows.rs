//! Labelled rows: the columns of a log, read together. How a log differs from the world (weights,
//! aggregation, sampled negatives, exposure) is settled on the way into a block, so kernels see
//! only a label and a weight.

use std::ops::Range;

use super::adjust::Given;
use super::{BLOCK, Column, Domain, Exposed, Factors, Scale, Times, blocks};
use crate::error::same_length;
use crate::simd::{self, vectorized};
use crate::{Error, Result};

/// Sets to zero the weights, from the given row on, of the rows that are to be left out.
pub(crate) type Filter<'a> = &'a (dyn Fn(usize, &mut [f64]) + Sync);

/// The labels, scores and optional weights of a log.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub(crate) label: &'a Column<'a>,
    pub(crate) score: &'a Column<'a>,
    pub(crate) weight: Option<&'a Column<'a>>,
    pub(crate) impressions: Option<&'a Column<'a>>,
    pub(crate) exposure: Option<&'a Column<'a>>,
    pub(crate) times: Option<&'a Times<'a>>,
    pub(super) negative_rate: f64,
    pub(super) exposed: Exposed,
    filter: Option<Filter<'a>>,
    /// Whether a block's labels are replaced by label − score.
    residuals: bool,
    /// Whether a block's labels are left unread.
    skips_labels: bool,
    /// Whether scores of only 0 and 1 may be labels that were given in the wrong place.
    may_be_swapped: bool,
    label_domain: Domain,
    score_domain: Domain,
    pub(crate) label_scale: Scale,
    pub(crate) weight_scale: Scale,
    /// Whether these rows come from [`Self::run`], which need not then start over.
    running: bool,
}

/// Up to [`BLOCK`] valid rows.
#[repr(C, align(64))]
pub(crate) struct Block {
    score: [f64; BLOCK],
    label: [f64; BLOCK],
    weight: [f64; BLOCK],
    /// Kept where the rows are adjusted.
    given: Option<Box<Given>>,
    pub start: usize,
    pub len: usize,
    /// False when every weight is 1.
    pub weighted: bool,
    /// How many negatives of the world each one in the log stands for.
    pub negative_factor: f64,
}

impl Block {
    pub fn new(rows: &Rows) -> Self {
        Self {
            score: [0.0; BLOCK],
            label: [0.0; BLOCK],
            weight: [1.0; BLOCK],
            given: rows.is_adjusted().then(|| Box::new(Given::PLAIN)),
            start: 0,
            len: 0,
            weighted: rows.is_weighted(),
            negative_factor: 1.0 / rows.negative_rate,
        }
    }

    #[inline(always)]
    pub fn scores(&self) -> &[f64] {
        &self.score[..self.len]
    }

    /// The scores, and after them valid leftovers, for loops that take whole vectors.
    #[inline(always)]
    pub fn all_scores(&self) -> &[f64; BLOCK] {
        &self.score
    }

    /// Likewise the labels.
    #[inline(always)]
    pub fn all_labels(&self) -> &[f64; BLOCK] {
        &self.label
    }

    /// The share of each row's weight that is positive, or a real target. See also [`Exposed`].
    #[inline(always)]
    pub fn labels(&self) -> &[f64] {
        &self.label[..self.len]
    }

    /// How much of the world each row stands for.
    #[inline(always)]
    pub fn weights(&self) -> &[f64] {
        &self.weight[..self.len]
    }

    /// The sampling weight of one impression of each row, and then leftovers.
    #[inline(always)]
    pub fn given_weights(&self) -> &[f64; BLOCK] {
        self.given.as_ref().map_or(&self.weight, |given| &given.weights)
    }

    /// What partial exposure adds to each row's square of negative weight, and then leftovers.
    #[inline(always)]
    pub fn exposure_squares(&self) -> &[f64; BLOCK] {
        &self.given.as_deref().unwrap_or(&Given::PLAIN).squares
    }

    /// Each row's exposure, and then leftovers.
    #[inline(always)]
    pub fn exposures(&self) -> &[f64; BLOCK] {
        &self.given.as_deref().unwrap_or(&Given::PLAIN).exposures
    }

    /// The score, label and weight of row `i`.
    #[inline(always)]
    pub fn row(&self, i: usize) -> (f64, f64, f64) {
        (self.score[i % BLOCK], self.label[i % BLOCK], self.weight[i % BLOCK])
    }

    /// Each row's weight of positives, or of negatives.
    pub fn class_weights<'o>(&self, positive: bool, output: &'o mut [f64; BLOCK]) -> &'o [f64] {
        let (base, sign) = if positive { (0.0, 1.0) } else { (1.0, -1.0) };
        self.map(output, move |_, label, weight| weight * (base + sign * label))
    }

    /// What `f` makes of each row's score, label and weight. It should be a `move` closure.
    pub fn map<'o, T>(
        &self,
        output: &'o mut [T],
        f: impl Fn(f64, f64, f64) -> T + Copy,
    ) -> &'o [T] {
        vectorized!({
            let (f, rows) = (f, self.scores().iter().zip(self.labels()).zip(self.weights()));
            for (output, ((&score, &label), &weight)) in output.iter_mut().zip(rows) {
                *output = f(score, label, weight);
            }
        });
        &output[..self.len]
    }

    pub fn total_weight(&self) -> f64 {
        if self.weighted { simd::sum(self.weights()) } else { self.len as f64 }
    }

    /// The sum of one value for each row, times the row's weight.
    pub fn weigh(&self, values: &[f64]) -> f64 {
        if self.weighted {
            simd::dot(self.weights(), values)
        } else {
            simd::sum(&values[..self.len])
        }
    }
}

impl<'a> Rows<'a> {
    /// Rows of equal weight.
    pub fn new(label: &'a Column<'a>, score: &'a Column<'a>) -> Self {
        Self {
            label,
            score,
            weight: None,
            impressions: None,
            exposure: None,
            times: None,
            negative_rate: 1.0,
            exposed: Exposed::Refused,
            filter: None,
            residuals: false,
            skips_labels: false,
            may_be_swapped: true,
            label_domain: Domain::Label,
            score_domain: Domain::Probability,
            label_scale: Scale::ORDINARY,
            weight_scale: Scale::ORDINARY,
            running: false,
        }
    }

    /// Gives each row a sampling weight.
    pub fn with_weights(self, weight: Option<&'a Column<'a>>) -> Self {
        Self { weight, ..self }
    }

    /// Makes each row stand for that many impressions, of which its label counts the positives.
    pub fn with_impressions(self, impressions: Option<&'a Column<'a>>) -> Self {
        Self { impressions, ..self }
    }

    /// Says that each label has the mean rate × exposure: the chance that the row was seen, or that
    /// its conversion would have come by now. PCOC, reliability, reports, comparisons, monitors and
    /// the segment calibrators take such rows; everything else refuses them.
    pub fn with_exposure(self, exposure: Option<&'a Column<'a>>) -> Self {
        Self { exposure, ..self }
    }

    /// The same rows, for a kernel that takes exposure.
    pub(crate) fn exposed(self, exposed: Exposed) -> Self {
        Self { exposed, ..self }
    }

    /// Says when each row happened, for a calibrator that forgets.
    pub fn with_times(self, times: Option<&'a Times<'a>>) -> Self {
        Self { times, ..self }
    }

    /// Says that the log kept only this share of its negatives.
    pub fn with_negative_rate(self, negative_rate: f64) -> Result<Self> {
        const LEAST: f64 = 1e-12;
        if !(LEAST..=1.0).contains(&negative_rate) {
            return Err(Error::Invalid(format!(
                "log_negative_rate is the share of negatives that the log kept, \
                 from {LEAST:e} to 1; got {negative_rate:?}"
            )));
        }
        Ok(Self { negative_rate, ..self })
    }

    pub(crate) fn filtered(self, filter: Filter<'a>) -> Self {
        Self { filter: Some(filter), ..self }
    }

    /// The same rows with label − score in place of each label.
    pub(crate) fn residuals(self) -> Self {
        Self { residuals: true, ..self }
    }

    /// The same rows, for a pass that does not look at their labels.
    pub(crate) fn without_labels(self) -> Self {
        Self { skips_labels: true, ..self }
    }

    /// The same rows, whose scores are the scores even if all are 0 or 1.
    pub(crate) fn never_swapped(self) -> Self {
        Self { may_be_swapped: false, ..self }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.score.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn factors(&self) -> Factors {
        Factors { label: self.label_scale.factor, weight: self.weight_scale.factor }
    }

    fn is_adjusted(&self) -> bool {
        self.impressions.is_some() || self.exposure.is_some() || self.negative_rate != 1.0
    }

    /// Whether a block holds just what the columns do.
    pub(super) fn is_as_given(&self) -> bool {
        !self.is_adjusted() && self.filter.is_none() && self.factors() == Factors::ONE
    }

    pub(crate) fn is_weighted(&self) -> bool {
        self.weight.is_some() || self.filter.is_some() || self.is_adjusted()
    }

    /// The same rows with the labels' sign changed, which turns a falling fit into a rising one.
    pub(crate) fn negated(self) -> Self {
        Self { label_scale: self.label_scale.negated(), ..self }
    }

    /// Runs a kernel: checks what concerns whole columns, and hands it rows whose reads enforce the
    /// two domains and whose weights are scaled.
    pub(crate) fn run<T>(
        &self,
        label_domain: Domain,
        score_domain: Domain,
        mut kernel: impl FnMut(&Rows<'a>) -> Result<T>,
    ) -> Result<T> {
        if self.running {
            return kernel(&Rows { label_domain, score_domain, ..*self });
        }
        if let (Some(exposure), Exposed::Refused) = (self.exposure, self.exposed) {
            return Err(Error::Invalid(format!("this method does not take {}", exposure.name())));
        }
        self.check_lengths()?;
        if self.may_be_swapped {
            self.refuse_swapped(label_domain)?;
        }
        let target = (label_domain == Domain::Real && !self.is_adjusted()).then_some(self.label);
        Scale::settle([target, self.weight], |[label_scale, weight_scale]| {
            kernel(&Rows {
                label_domain,
                score_domain,
                label_scale,
                weight_scale,
                running: true,
                ..*self
            })
        })
    }

    pub(crate) fn check_lengths(&self) -> Result<()> {
        for column in
            [Some(self.label), self.weight, self.impressions, self.exposure].into_iter().flatten()
        {
            same_length(column.extent(), self.score.extent())?;
        }
        self.times.map_or(Ok(()), |times| times.pair_with(self.score))
    }

    /// Refuses rows whose weights add up to nothing.
    pub(crate) fn require_weight(&self, total: f64) -> Result<()> {
        if total > 0.0 {
            return Ok(());
        }
        let factors = [self.weight, self.impressions, self.exposure].into_iter().flatten();
        let factors: Vec<_> = factors.map(Column::name).collect();
        Err(Error::Empty(match factors.is_empty() || self.is_empty() {
            true => format!("{} has no rows", self.score.name()),
            false => format!("{} is zero in every row", factors.join(" or ")),
        }))
    }

    fn refuse_swapped(&self, label_domain: Domain) -> Result<()> {
        const MOST_DISTINCT_LABELS: usize = 10;
        if self.is_empty() || self.impressions.is_some() || !simd::all_binary(&[self.score.get(0)])
        {
            return Ok(());
        }
        let (mut buffer, mut range) = ([0.0; BLOCK], simd::NO_RANGE);
        for rows in blocks(0..self.len()) {
            let scores = &mut buffer[..rows.len()];
            let valid = self.score.read(rows.start, scores, Domain::Rank).is_ok();
            if !valid || !simd::all_binary(scores) {
                return Ok(());
            }
            range = simd::cover(range, scores);
        }
        // A stream of real targets may well have a batch in which every score is 0.
        if label_domain == Domain::Real && range.0 == range.1 {
            return Ok(());
        }
        let mut distinct = Vec::new();
        for rows in blocks(0..self.len()) {
            let labels = &mut buffer[..rows.len()];
            if self.label.read(rows.start, labels, Domain::Rank).is_err() {
                break;
            }
            if distinct.contains(&0.0) && distinct.contains(&1.0) && simd::all_binary(labels) {
                continue;
            }
            for label in labels {
                if !distinct.contains(label) {
                    distinct.push(*label);
                }
            }
            if distinct.len() > MOST_DISTINCT_LABELS {
                let (score, label) = (self.score.name().into(), self.label.name().into());
                return Err(Error::Swapped { score, label });
            }
        }
        Ok(())
    }

    /// Calls `visit` on each block of `rows`.
    #[inline]
    pub(crate) fn for_each_block(
        &self,
        rows: Range<usize>,
        mut visit: impl FnMut(&Block) -> Result<()>,
    ) -> Result<()> {
        let mut block = Block::new(self);
        for rows in blocks(rows) {
            self.score.read(rows.start, &mut block.score[..rows.len()], self.score_domain)?;
            self.read_outcomes(rows, &mut block)?;
            if self.residuals {
                simd::update(&mut block.label[..block.len], &block.score, |label, score| {
                    label - score
                });
            }
            visit(&block)?;
        }
        Ok(())
    }

    /// Reads all but the scores of up to a block of rows.
    pub(crate) fn read_outcomes(&self, rows: Range<usize>, block: &mut Block) -> Result<()> {
        let (start, len) = (rows.start, rows.len());
        (block.start, block.len) = (start, len);
        let (labels, weights) = (&mut block.label[..len], &mut block.weight[..len]);
        if self.is_adjusted() {
            // Only positives and negatives can be adjusted, whatever else the kernel would take.
            let domain = if self.impressions.is_some() { Domain::Count } else { Domain::Label };
            self.label.read(start, labels, domain)?;
        } else if !self.skips_labels {
            self.label_scale.read(self.label, start, labels, self.label_domain)?;
        }
        match self.weight {
            Some(weight) => self.weight_scale.read(weight, start, weights, Domain::Weight)?,
            None if block.weighted => weights.fill(1.0),
            None => {}
        }
        if let Some(given) = &mut block.given {
            self.adjust(start, labels, weights, given)?;
        }
        if let Some(filter) = self.filter {
            filter(start, weights);
            if let Some(given) = block.given.as_mut().filter(|_| self.exposure.is_some()) {
                let kept = |square, weight| if weight > 0.0 { square } else { 0.0 };
                simd::update(&mut given.squares[..len], weights, kept);
            }
        }
        Ok(())
    }
}
