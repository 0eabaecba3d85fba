//! An evaluator's sums, in memory that follows the segments and the range of the scores.

use std::ops::Range;

use super::cells::{self, Cell};
use crate::columns::{BLOCK, Column, Domain, Factors, Rows, Scale, blocks};
use crate::keys::{MISSING, Segments};
use crate::metrics::{GcN, GcNSums};
use crate::model::file::{Reader, Writer};
use crate::report::figures::{Findings, Ordered, Part, ece_of};
use crate::report::{CAL_BINS, Log, Numbered, Totals, with_scores};
use crate::tally::{Cells, Sums, Tallied, Tally};
use crate::{Result, threads, tuned};

/// These hold the AUC of click-like scores to well within 10⁻⁴.
const SCORE_CELLS: Cells = Cells { bits: 13 };
/// Scores that span eight doublings fill this many of those.
const USUAL_CELLS: usize = 8 << SCORE_CELLS.bits;
const SEGMENT_CELLS: Cells = Cells { bits: 3 };
/// Those of a segment whose scores span four doublings.
const USUAL_SEGMENT_CELLS: usize = 4 << SEGMENT_CELLS.bits;
/// With this many rows, a thread's own tallies cost little beside the rows.
const GRAIN: usize = tuned(1 << 22, 40);
/// From this many rows, each tally is worth a thread.
const SHARED_ROWS: usize = tuned(1 << 12, 8);

/// A batch whose every row is valid, with its segments and their totals.
pub(super) struct Checked<'a> {
    log: Log<'a>,
    corrected: Option<Vec<f64>>,
    segments: Numbered,
    totals: Vec<Totals>,
    factors: Factors,
}

impl<'a> Checked<'a> {
    pub fn new(log: &Log<'a>) -> Result<Self> {
        let segments = Numbered::new(log.segments, log.rows.score)?;
        let corrected = log.corrected_scores()?;
        let (totals, factors) = log.run(corrected.as_deref(), |rows| {
            Ok((Totals::by_segment(rows, &segments)?, rows.factors()))
        })?;
        if let Some(base_score) = log.base_score {
            threads::map(threads::spans(base_score.len(), 1 << 18), |range| {
                let buffer = &mut [0.0; BLOCK];
                blocks(range).try_for_each(|rows| {
                    base_score.read(rows.start, &mut buffer[..rows.len()], Domain::Real)
                })
            })?;
        }
        Ok(Self { log: *log, corrected, segments, totals, factors })
    }

    /// Whether it is better tallied apart, by all threads and with a chance to interrupt.
    pub fn is_large(&self) -> bool {
        self.log.rows.len() >= 2 * GRAIN
    }

    /// Runs `job` on the rows, scaled as they were for the totals.
    fn run<T>(&self, mut job: impl FnMut(&Rows) -> Result<T>) -> Result<T> {
        self.log.run(self.corrected.as_deref(), |rows| match rows.factors() == self.factors {
            true => job(rows),
            false => Err(crate::Error::OutOfScale),
        })
    }
}

#[derive(Clone, Debug)]
struct ByScore {
    whole: Tally<Cell>,
    /// Stays empty without a base score.
    base: Tally<Cell>,
    /// Stays empty without fields.
    by_segment: Tally<Sums>,
}

impl ByScore {
    fn new(factors: Factors) -> Self {
        Self {
            whole: Tally::new(SCORE_CELLS, factors),
            base: Tally::new(SCORE_CELLS, factors),
            by_segment: Tally::new(SEGMENT_CELLS, factors),
        }
    }

    /// Adds a range of `rows`, whose segments have the numbers here that `renumbered` gives.
    fn add(
        &mut self,
        (rows, range): (&Rows, Range<usize>),
        base_score: Option<&Column>,
        segments: &Numbered,
        renumbered: &[u32],
    ) -> Result<()> {
        let Self { whole, base, by_segment } = self;
        let range = || range.clone();
        let mut add_whole = || {
            // Growing step by step would take longer than the rows of a first batch.
            whole.reserve((range().len() / 2).min(USUAL_CELLS));
            whole.add_rows(rows, range())
        };
        let mut add_segments = || {
            by_segment.reserve((range().len() / 2).min(segments.count() * USUAL_SEGMENT_CELLS));
            let mut numbers = [0; BLOCK];
            rows.for_each_block(range(), |block| {
                for (number, &own) in numbers.iter_mut().zip(segments.from(block.start)) {
                    *number = renumbered[own as usize];
                }
                by_segment.add(block, Some(&numbers));
                Ok(())
            })
        };
        let mut add_base = base_score.map(|base_score| {
            || {
                let rows = with_scores(rows, base_score);
                rows.run(Domain::Label, Domain::Real, |rows| base.add_rows(rows, range()))
            }
        });
        let mut jobs: Vec<&mut (dyn FnMut() -> Result<()> + Send)> = vec![&mut add_whole];
        if segments.catalogue.fields.len() > 0 {
            jobs.push(&mut add_segments);
        }
        if let Some(add_base) = &mut add_base {
            jobs.push(add_base);
        }
        if range().len() < SHARED_ROWS {
            return jobs.into_iter().try_for_each(|job| job());
        }
        threads::map(jobs.into_iter(), |job| job()).map(drop)
    }

    fn merge(&mut self, other: &Self, renumbered: &[u32]) {
        self.whole.merge(&other.whole, |segment| segment);
        self.base.merge(&other.base, |segment| segment);
        self.by_segment.merge(&other.by_segment, |segment| renumbered[segment as usize]);
    }
}

#[derive(Clone, Debug)]
pub(super) struct Tallies {
    catalogue: Segments,
    /// For each segment, with the same factors as the tallies.
    totals: Vec<Totals>,
    by_score: ByScore,
}

impl Tallies {
    pub fn new(batch: &Checked) -> Result<Self> {
        let same: Vec<u32> = (0..=batch.segments.count() as u32).collect();
        let mut by_score = ByScore::new(batch.factors);
        batch.run(|rows| {
            let tally_range = |range| {
                let mut part = ByScore::new(batch.factors);
                part.add((rows, range), batch.log.base_score, &batch.segments, &same).map(|()| part)
            };
            threads::for_each_ordered(threads::spans(rows.len(), GRAIN), tally_range, |part| {
                match by_score.whole.is_empty() {
                    true => by_score = part,
                    false => by_score.merge(&part, &same),
                }
                Ok(())
            })
        })?;
        let (catalogue, totals) = (batch.segments.catalogue.clone(), batch.totals.clone());
        Ok(Self { catalogue, totals, by_score })
    }

    pub fn is_empty(&self) -> bool {
        self.by_score.whole.is_empty()
    }

    fn factors(&self) -> Factors {
        self.by_score.whole.factors()
    }

    /// Adds a batch straight into the tallies: merging its own would cost more than its rows.
    pub fn add(&mut self, batch: &Checked) -> Result<()> {
        if batch.factors != self.factors() {
            return self.merge(&Self::new(batch)?);
        }
        let renumbered = self.catalogue.absorb(&batch.segments.catalogue)?;
        self.add_totals(&batch.totals, &renumbered, 1.0);
        batch.run(|rows| {
            let base_score = batch.log.base_score;
            self.by_score.add((rows, 0..rows.len()), base_score, &batch.segments, &renumbered)
        })
    }

    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let (renumbered, before) = (self.catalogue.absorb(&other.catalogue)?, self.factors());
        let was_empty = self.is_empty();
        self.by_score.merge(&other.by_score, &renumbered);
        let now = self.factors();
        if now != before && !was_empty {
            self.totals.iter_mut().for_each(|own| *own = own.rescaled(now.over(before).weight));
        }
        let change = if other.is_empty() { 1.0 } else { now.over(other.factors()).weight };
        self.add_totals(&other.totals, &renumbered, change);
        Ok(())
    }

    fn add_totals(&mut self, totals: &[Totals], renumbered: &[u32], factor: f64) {
        self.totals.resize(self.catalogue.tuples.len(), Totals::default());
        for (more, &number) in totals.iter().zip(&renumbered[1..]) {
            self.totals[number as usize - 1] += more.rescaled(factor);
        }
    }

    /// The cells of the scores and of the base scores, in order.
    pub fn cells(&self) -> [Vec<Cell>; 2] {
        let ByScore { whole, base, .. } = &self.by_score;
        [whole, base].map(|tally| tally.in_order().iter().map(|cell| cell.summary).collect())
    }

    /// There must be rows with weight.
    pub fn findings(&self, exposed: bool) -> Result<Findings> {
        let (totals, [whole, base]) = (Totals::sum(&self.totals), self.cells());
        let ((auc, bound), bins) =
            (cells::auc(&whole, &totals.sample, exposed), cells::bins(&whole));
        let (base_auc, base_auc_bound) =
            (!base.is_empty()).then(|| cells::auc(&base, &totals.sample, exposed)).unzip();
        let ece = ece_of(bins.iter().map(|bin| bin.sums.sample.sums));
        let ordered = Ordered { auc: auc.value, auc_bound: Some(bound), gauc: None, ece };

        threads::checkpoint()?;
        let by_segment = self.by_score.by_segment.sorted();
        let segment = |tallied: &[Tallied<Sums>]| {
            let (number, cells) = (tallied[0].segment, tallied.iter().map(|cell| &cell.summary));
            let totals = self.totals[number as usize - 1];
            let ordered = cells::order_segment(cells, &totals.sample.sums, exposed);
            (number, Part { totals, moments: totals.moments, ordered })
        };
        let mut scale = Scale::ORDINARY;
        scale.factor = self.factors().weight;
        Ok(Findings {
            scale,
            whole: Part { totals, moments: totals.moments, ordered },
            auc,
            gauc: None,
            gauc_group_coverage: None,
            base_auc,
            base_auc_bound,
            bins,
            catalogue: self.catalogue.clone(),
            segments: by_segment.chunk_by(|a, b| a.segment == b.segment).map(segment).collect(),
            gc_n: threads::map(0..self.catalogue.fields.len(), |field| {
                Ok(self.gc_n(&by_segment, field, totals.weight()))
            })?,
        })
    }

    fn gc_n(&self, by_segment: &[Tallied<Sums>], field: usize, weight: f64) -> GcN {
        let by_value = |&cell: &Tallied<Sums>| Tallied {
            segment: self.catalogue.tuples.codes(cell.segment)[field],
            ..cell
        };
        let mut cells: Vec<_> = by_segment.iter().map(by_value).collect();
        cells.retain(|cell| cell.segment != MISSING);
        cells.sort_by_key(|cell| (cell.segment, cell.cell));
        cells.dedup_by(|later, earlier| {
            let is_same = (later.segment, later.cell) == (earlier.segment, earlier.cell);
            if is_same {
                earlier.summary += later.summary;
            }
            is_same
        });
        let mut sums = GcNSums::default();
        for value in cells.chunk_by(|a, b| a.segment == b.segment) {
            sums.add_group(value.iter().map(|cell| cell.summary), CAL_BINS);
        }
        let (gc_n, keyed) =
            (sums.gc_n(), cells.iter().map(|cell| cell.summary.weight).sum::<f64>());
        GcN { coverage: if keyed > 0.0 { gc_n.coverage * (keyed / weight) } else { 0.0 }, ..gc_n }
    }

    pub fn write(&self, file: &mut Writer) {
        file.put_segments("segments", &self.catalogue);
        file.put::<f64, _>("segments.totals", &self.totals);
        self.by_score.whole.write("scores", file);
        self.by_score.base.write("base_scores", file);
        self.by_score.by_segment.write("segments", file);
    }

    pub fn read(file: &Reader) -> Result<Self> {
        let catalogue = file.get_segments("segments")?;
        let totals: Vec<Totals> = file.get::<f64, _>("segments.totals")?;
        file.require("segments.totals", totals.len() == catalogue.tuples.len())?;
        let by_score = ByScore {
            whole: Tally::read("scores", file, SCORE_CELLS, |cell| cell.segment == 0)?,
            base: Tally::read("base_scores", file, SCORE_CELLS, |cell| cell.segment == 0)?,
            by_segment: Tally::read("segments", file, SEGMENT_CELLS, |cell| {
                (1..=totals.len()).contains(&(cell.segment as usize))
            })?,
        };
        Ok(Self { catalogue, totals, by_score })
    }
}
