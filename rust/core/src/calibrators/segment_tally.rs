//! What the segment calibrators keep of their rows: sums by score, and by segment and score.

use std::cell::Cell;
use std::iter::once;
use std::ops::{Range, RangeInclusive};

use super::TALLY_GRAIN;
use super::outline::SCORE_CELLS;
use crate::columns::{BLOCK, Domain, Exposed, Factors, Rows};
use crate::keys::{Keys, Role, SegmentReader, Segments};
use crate::model::file::{Reader, Writer};
use crate::tally::{Ages, Cells, Crowd, SampleSums, Sampling, Sheet, Tallied, Tally};
use crate::time::{Ageing, Alignment, Fade, Paces};
use crate::{Error, Result, threads, tuned};

/// An eighth of a logit: a segment's line fits these as well as it does the rows.
pub(super) const SEGMENT_CELLS: Cells = Cells { bits: 3 };
/// With more cells than this, the hash table of a part outgrows the cache and is slow to merge.
const MANY_CELLS: usize = tuned(1 << 18, 16);
const FIELDS: &str = "state.fields";
const RECENT: &str = "state.recent";
const AGED_TWICE: &str = "state.aged_twice";
/// The recent tallies forget this many times as fast as the fast half-life. A shock shows first in
/// the quickest, and a slight drift only in the slowest.
const RECENT_SPEEDS: [i32; 3] = [1, 2, 4];
/// They serve only to shift whole curves, for which wide cells do.
const RECENT_CELLS: Cells = Cells { bits: 1 };

/// All its tallies have the same factors. Those that a solver gets are aged to the newest row.
#[derive(Clone, Debug)]
pub(super) struct SegmentTally {
    pub segments: Segments,
    pub by_score: Tally<SampleSums>,
    /// Stays empty when there are no fields.
    pub by_segment: Tally<SampleSums>,
    /// With a fast half-life, `by_segment` at each of [`RECENT_SPEEDS`]. They lack the cells that
    /// have had no rows lately. When there are no fields, every row is in their segment 1.
    pub recent: Vec<Tally<SampleSums>>,
    /// With a half-life, the total weight if each row is aged twice over.
    aged_twice: f64,
}

/// What the noise of aged sums is, against that of as much fresh weight: Σ age² / Σ age.
///
/// Steady traffic gives one half. Below that the fresh rows are a few among many old ones, and
/// would be trusted too far.
fn noise_share(aged_twice: f64, aged: f64) -> f64 {
    (aged_twice / aged).clamp(0.5, 1.0)
}

impl SegmentTally {
    fn new(segments: Segments, factors: Factors, keeps_recent: bool) -> Self {
        let recent_count = if keeps_recent { RECENT_SPEEDS.len() } else { 0 };
        Self {
            segments,
            by_score: Tally::new(SCORE_CELLS, factors),
            by_segment: Tally::new(SEGMENT_CELLS, factors),
            recent: vec![Tally::new(RECENT_CELLS, factors); recent_count],
            aged_twice: 0.0,
        }
    }

    /// How the rows were sampled and aged, given the sums of each segment.
    pub fn sampling(&self, segments: &[SampleSums]) -> Sampling {
        let sampling = Sampling::of(segments);
        if self.aged_twice == 0.0 {
            return sampling;
        }
        sampling.with_noise(noise_share(self.aged_twice, self.by_score.total().sums.weight))
    }

    /// [`Self::sampling`] for one of the recent tallies. The next is this one aged twice over.
    pub fn recent_sampling(&self, position: usize, segments: &[SampleSums]) -> Sampling {
        let position = position.min(self.recent.len() - 2);
        let [once, twice] = [position, position + 1].map(|at| self.recent[at].total().sums.weight);
        Sampling::of(segments).with_noise(noise_share(twice, once))
    }

    pub fn is_empty(&self) -> bool {
        self.by_score.is_empty()
    }

    /// Refuses rows with far more positives than their exposure allows at any rate. A fit would
    /// predict a rate of nearly 1 for them.
    pub fn require_possible(&self) -> Result<()> {
        const DEVIATIONS: f64 = 5.0;
        let SampleSums { sums, positive_squares, .. } = self.by_score.total();
        if !sums.is_overfull()
            || sums.positives - sums.weight <= DEVIATIONS * positive_squares.sqrt()
        {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the labels hold {:.1} times as many positives as their exposure would give at a rate \
             of 1; a row that is fed again must have only its new positives",
            sums.observed()
        )))
    }

    /// How many cells and segments it holds.
    pub fn size(&self) -> usize {
        let recent = self.recent.iter().map(Tally::len).sum::<usize>();
        self.by_score.len() + self.by_segment.len() + recent + self.segments.tuples.len()
    }

    pub fn of_rows(rows: &Rows, columns: &[Keys], ageing: Paces<Option<Ageing>>) -> Result<Self> {
        let no_segments = Segments::for_columns(columns, rows.score)?;
        rows.exposed(Exposed::InInstalments).run(Domain::Label, Domain::Probability, |rows| {
            let empty = Self::new(no_segments.clone(), rows.factors(), ageing.fast.is_some());
            let few = empty.with_few_cells(rows, columns, ageing)?;
            few.map_or_else(|| empty.with_many_cells(rows, columns, ageing), Ok)
        })
    }

    /// This empty tally with `rows`, by merging a tally of each part of them; or `None` as
    /// soon as a part has too many cells for that.
    fn with_few_cells(
        &self,
        rows: &Rows,
        columns: &[Keys],
        ageing: Paces<Option<Ageing>>,
    ) -> Result<Option<Self>> {
        // The other way takes a few bytes for each row, which fewer cells would not repay.
        let most_cells = MANY_CELLS.max(rows.len() / 128);
        let tally_range = |range: Range<usize>| -> Result<Self> {
            let mut part = self.clone();
            let sheet = |empty: &Tally<SampleSums>| Sheet::new(empty.clone(), rows, range.clone());
            let mut by_score = sheet(&self.by_score);
            let mut by_segment = (!columns.is_empty()).then(|| sheet(&self.by_segment));
            let mut recent: Vec<_> =
                self.recent.iter().map(sheet).zip(recent_ageings(ageing).map(Ages::new)).collect();
            let (mut reader, mut numbers) = (SegmentReader::new(columns.iter()), [1; BLOCK]);
            let mut slow = ageing.slow.map(Ages::new);
            for start in range.clone().step_by(MANY_CELLS / 4) {
                rows.for_each_block(start..range.end.min(start + MANY_CELLS / 4), |block| {
                    slow.iter_mut().try_for_each(|ages| ages.read(rows, block))?;
                    by_score.add(block, None, slow.as_ref());
                    part.aged_twice += slow.as_ref().map_or(0.0, |ages| ages.weigh_twice(block));
                    if let Some(by_segment) = &mut by_segment {
                        reader.number(
                            &mut part.segments,
                            block.start,
                            &mut numbers[..block.len],
                        )?;
                        by_segment.add(block, Some(&numbers), slow.as_ref());
                    }
                    for (recent, ages) in &mut recent {
                        ages.read(rows, block)?;
                        recent.add(block, Some(&numbers), Some(ages));
                    }
                    Ok(())
                })?;
                if by_segment.as_ref().is_some_and(|sheet| sheet.overflow() > most_cells) {
                    break;
                }
            }
            let by_segment = by_segment.map_or(part.by_segment, Sheet::finish);
            let recent = recent.into_iter().map(|(sheet, _)| sheet.finish()).collect();
            Ok(Self { by_score: by_score.finish(), by_segment, recent, ..part })
        };
        let grain = if columns.is_empty() { TALLY_GRAIN.div_ceil(32) } else { TALLY_GRAIN };
        let parts = threads::spans(rows.len(), grain.max(rows.len() / 16).min(4 * TALLY_GRAIN));
        let (mut total, fits) = (None::<Self>, Cell::new(true));
        let parts = parts.take_while(|_| fits.get());
        let take = |part: Result<Self>| {
            // A part that stopped early may hold a bad row before this part's.
            if !fits.get() {
                return Ok(());
            }
            let part = part?;
            fits.set(part.by_segment.len() <= most_cells);
            match &mut total {
                Some(total) if fits.get() => total.merge(&part, Paces::default())?,
                _ => total = Some(part),
            }
            Ok(())
        };
        threads::for_each_ordered(parts, |part| Ok(tally_range(part)), take)?;
        Ok(fits.get().then(|| {
            let mut total = total.unwrap_or_else(|| self.clone());
            [&mut total.by_score, &mut total.by_segment]
                .into_iter()
                .chain(&mut total.recent)
                .for_each(Tally::tidy);
            total
        }))
    }

    /// This empty tally with `rows`, by numbering all their segments first.
    fn with_many_cells(
        &self,
        rows: &Rows,
        columns: &[Keys],
        ageing: Paces<Option<Ageing>>,
    ) -> Result<Self> {
        let Self { by_score, aged_twice, .. } =
            Self::of_rows(rows, &[], Paces { fast: None, ..ageing })?;
        let (segments, numbers) = self.segments.number_rows(Role::Segments, columns, rows.len())?;
        let crowd = |cells| Crowd::new(rows, &numbers, segments.tuples.len(), cells, &by_score);
        let by_segment = crowd(SEGMENT_CELLS).tally(ageing.slow)?;
        let recent = recent_ageings(ageing)
            .map(|ageing| crowd(RECENT_CELLS).tally(Some(ageing)))
            .collect::<Result<_>>()?;
        Ok(Self { segments, by_score, by_segment, recent, aged_twice })
    }

    pub fn merge(&mut self, other: &Self, alignments: Paces<Alignment>) -> Result<()> {
        let numbers = self.segments.absorb(&other.segments)?;
        let renumber = |segment: u32| numbers[segment as usize];
        let own_factors = self.by_score.factors();
        self.by_score.merge_aged(&other.by_score, alignments.slow, |segment| segment);
        self.by_segment.merge_aged(&other.by_segment, alignments.slow, renumber);

        let (factors, twice) = (self.by_score.factors(), alignments.slow.hastened(2));
        let moved = |weight: f64, from: Factors| {
            if weight > 0.0 { weight * factors.over(from).weight } else { 0.0 }
        };
        self.aged_twice = moved(self.aged_twice, own_factors)
            * twice.own.map_or(1.0, |fade| fade.factor)
            + moved(other.aged_twice, other.by_score.factors()) * twice.other;

        let count = self.recent.len().max(other.recent.len());
        self.recent.resize(count, Tally::new(RECENT_CELLS, factors));
        for ((recent, other), speed) in self.recent.iter_mut().zip(&other.recent).zip(RECENT_SPEEDS)
        {
            recent.merge_aged(other, alignments.fast.hastened(speed), renumber);
            recent.rescale(factors);
        }
        Ok(())
    }

    /// Brings the tallies to a later time, and drops the segments and keys that have no cell left.
    pub fn fade(&mut self, fades: Paces<Option<Fade>>) {
        for (recent, speed) in self.recent.iter_mut().zip(RECENT_SPEEDS) {
            if let Some(fade) = fades.fast {
                recent.fade(fade.hastened(speed));
            }
        }
        let Some(fade) = fades.slow else { return };
        self.by_score.fade(fade);
        self.by_segment.fade(fade);
        self.aged_twice *= fade.hastened(2).factor;
        let mut is_kept = vec![false; self.segments.tuples.len() + 1];
        for tally in once(&self.by_segment).chain(&self.recent) {
            tally.in_order().iter().for_each(|cell| is_kept[cell.segment as usize] = true);
        }
        if is_kept[1..].contains(&false) {
            let numbers;
            (self.segments, numbers) = self.segments.select(&is_kept);
            once(&mut self.by_segment).chain(&mut self.recent).for_each(|t| t.renumber(&numbers));
        }
    }

    /// Whether [`Self::fade`] would change no cell.
    pub fn withstands(&self, fades: Paces<Option<Fade>>) -> bool {
        let slow = |fade| self.by_score.withstands(fade) && self.by_segment.withstands(fade);
        let fast = |fade| self.recent.iter().all(|recent| recent.withstands(fade));
        fades.slow.is_none_or(slow) && fades.fast.is_none_or(fast)
    }

    pub fn write(&self, file: &mut Writer) {
        file.put_fields(FIELDS, &self.segments.fields);
        file.put::<u32, _>("state.segments.codes", self.segments.tuples.all_codes());
        self.by_score.write("state.scores", file);
        self.by_segment.write("state.segments", file);
        for (recent, speed) in self.recent.iter().zip(RECENT_SPEEDS) {
            recent.write(&format!("{RECENT}.{speed}"), file);
        }
        file.put::<f64, f64>(AGED_TWICE, &[self.aged_twice]);
    }

    pub fn read(file: &Reader) -> Result<Option<Self>> {
        if !file.has(FIELDS) {
            return Ok(None);
        }
        let fields = file.get_fields(FIELDS)?;
        let tuples = file
            .get_tuples("state.segments.codes", &fields.dictionaries.iter().collect::<Vec<_>>())?;
        let read = |name: &str, cells: Cells, segments: RangeInclusive<usize>| {
            Tally::read(name, file, cells, |cell: &Tallied<SampleSums>| {
                cell.summary.sums.positives >= 0.0
                    && segments.contains(&(cell.segment as usize))
                    && cells.covers(cell.cell, 0.0, 1.0)
            })
        };
        let by_score = read("state.scores", SCORE_CELLS, 0..=0)?;
        let by_segment = read("state.segments", SEGMENT_CELLS, 1..=tuples.len())?;
        file.require(
            "state.segments",
            by_segment.is_empty() == (by_score.is_empty() || fields.len() == 0),
        )?;
        let names = RECENT_SPEEDS.map(|speed| format!("{RECENT}.{speed}"));
        let names = if file.has(&format!("{}.cells", names[0])) { &names[..] } else { &[] };
        let recent = names
            .iter()
            .map(|name| read(name, RECENT_CELLS, 1..=tuples.len()))
            .collect::<Result<_>>()?;
        let aged_twice = match file.get::<f64, f64>(AGED_TWICE)?[..] {
            [weight @ 0.0..=f64::MAX] => weight,
            _ => return Err(file.invalid(AGED_TWICE)),
        };
        Ok(Some(Self {
            segments: Segments { fields, tuples },
            by_score,
            by_segment,
            recent,
            aged_twice,
        }))
    }
}

fn recent_ageings(ageing: Paces<Option<Ageing>>) -> impl Iterator<Item = Ageing> {
    ageing.fast.into_iter().flat_map(|fast| RECENT_SPEEDS.map(|speed| fast.hastened(speed)))
}
