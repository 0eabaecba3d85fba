//! What the segment calibrators keep of their rows: sums by score, and by segment and score.

use std::cell::Cell;
use std::iter::once;
use std::ops::{Range, RangeInclusive};

use super::TALLY_GRAIN;
use crate::columns::{BLOCK, Domain, Factors, Rows};
use crate::keys::{Keys, SegmentReader, Segments};
use crate::model::file::{Reader, Writer};
use crate::tally::{Ages, Cells, Crowd, SampleSums, Tallied, Tally};
use crate::time::{Ageing, Fade, Paces, Step};
use crate::{Result, threads, tuned};

/// Under 1% wide: far finer than the curve's knots.
const SCORE_CELLS: Cells = Cells { bits: 7 };
/// An eighth of a logit: a segment's line fits these as well as it does the rows.
pub(super) const SEGMENT_CELLS: Cells = Cells { bits: 3 };
/// With more cells than this, the hash table of a part outgrows the cache and is slow to merge.
const MANY_CELLS: usize = tuned(1 << 18, 16);
const FIELDS: &str = "state.fields";
const RECENT: &str = "state.recent";

/// The three tallies have the same factors. Those that a solver gets are aged to the newest row.
#[derive(Clone, Debug)]
pub(super) struct SegmentTally {
    pub segments: Segments,
    pub by_score: Tally<SampleSums>,
    /// Stays empty when there are no fields.
    pub by_segment: Tally<SampleSums>,
    /// `by_segment` under the fast half-life, if there is one. It lacks the cells that have had no
    /// rows lately. When there are no fields, every row is in its segment 1.
    pub recent: Option<Tally<SampleSums>>,
}

impl SegmentTally {
    fn new(segments: Segments, factors: Factors, keeps_recent: bool) -> Self {
        Self {
            segments,
            by_score: Tally::new(SCORE_CELLS, factors),
            by_segment: Tally::new(SEGMENT_CELLS, factors),
            recent: keeps_recent.then(|| Tally::new(SEGMENT_CELLS, factors)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_score.is_empty()
    }

    /// How many cells and segments it holds.
    pub fn size(&self) -> usize {
        let recent = self.recent.as_ref().map_or(0, Tally::len);
        self.by_score.len() + self.by_segment.len() + recent + self.segments.tuples.len()
    }

    pub fn of_rows(rows: &Rows, columns: &[Keys], ageing: Paces<Option<Ageing>>) -> Result<Self> {
        let no_segments = Segments::for_columns(columns, rows.score)?;
        rows.run(Domain::Label, Domain::Probability, |rows| {
            let empty = Self::new(no_segments.clone(), rows.factors(), ageing.fast.is_some());
            let few = empty.with_few_cells(rows, columns, ageing)?;
            few.map_or_else(|| empty.with_many_cells(rows, columns, ageing), Ok)
        })
    }

    /// This empty tally with `rows`, by merging a hash table for each part of them; or `None` as
    /// soon as a part has too many cells for that.
    fn with_few_cells(
        &self,
        rows: &Rows,
        columns: &[Keys],
        ageing: Paces<Option<Ageing>>,
    ) -> Result<Option<Self>> {
        // The other way takes a few bytes for each row, which fewer cells would not repay.
        let most_cells = MANY_CELLS.max(rows.len() / 128);
        let is_small = |tally: &Self| tally.by_segment.len() <= most_cells;
        let tally_range = |(range, room): (Range<usize>, usize)| -> Result<Self> {
            let mut part = self.clone();
            part.by_segment.reserve(room);
            let (mut reader, mut numbers) = (SegmentReader::new(columns.iter()), [1; BLOCK]);
            let (mut slow, mut fast) = (ageing.slow.map(Ages::new), ageing.fast.map(Ages::new));
            for start in range.clone().step_by(MANY_CELLS / 4) {
                rows.for_each_block(start..range.end.min(start + MANY_CELLS / 4), |block| {
                    slow.iter_mut().chain(&mut fast).try_for_each(|ages| ages.read(rows, block))?;
                    part.by_score.add_aged(block, None, slow.as_ref());
                    if !columns.is_empty() {
                        reader.number(
                            &mut part.segments,
                            block.start,
                            &mut numbers[..block.len],
                        )?;
                        part.by_segment.add_aged(block, Some(&numbers), slow.as_ref());
                    }
                    if let Some(recent) = &mut part.recent {
                        recent.add_aged(block, Some(&numbers), fast.as_ref());
                    }
                    Ok(())
                })?;
                if !is_small(&part) {
                    break;
                }
            }
            Ok(part)
        };
        let grain = if columns.is_empty() { TALLY_GRAIN.div_ceil(32) } else { TALLY_GRAIN };
        let parts = threads::spans(rows.len(), grain.max(rows.len() / 16).min(4 * TALLY_GRAIN));
        let (mut total, fits) = (None::<Self>, Cell::new(true));
        // Parts are alike, so the last one shows how large a table the next will need.
        let room = Cell::new(0);
        let parts = parts.take_while(|_| fits.get()).map(|range| (range, room.get()));
        let take = |part: Result<Self>| {
            // A part that stopped early may hold a bad row before this part's.
            if !fits.get() {
                return Ok(());
            }
            let part = part?;
            fits.set(is_small(&part));
            room.set(part.by_segment.len());
            match &mut total {
                Some(total) if fits.get() => total.merge(&part, Paces::default())?,
                _ => total = Some(part),
            }
            Ok(())
        };
        threads::for_each_ordered(parts, |part| Ok(tally_range(part)), take)?;
        Ok(fits.get().then(|| total.unwrap_or_else(|| self.clone())))
    }

    /// This empty tally with `rows`, by numbering all their segments first.
    fn with_many_cells(
        &self,
        rows: &Rows,
        columns: &[Keys],
        ageing: Paces<Option<Ageing>>,
    ) -> Result<Self> {
        let by_score = Self::of_rows(rows, &[], Paces { fast: None, ..ageing })?.by_score;
        let (segments, numbers) = self.segments.number_rows(columns, rows.len())?;
        let crowd = Crowd::new(rows, &numbers, segments.tuples.len(), SEGMENT_CELLS, &by_score);
        let by_segment = crowd.tally(ageing.slow)?;
        let recent = ageing.fast.map(|ageing| crowd.tally(Some(ageing))).transpose()?;
        Ok(Self { segments, by_score, by_segment, recent })
    }

    pub fn merge(&mut self, other: &Self, steps: Paces<Step>) -> Result<()> {
        let numbers = self.segments.absorb(&other.segments)?;
        let renumber = |segment: u32| numbers[segment as usize];
        self.by_score.merge_aged(&other.by_score, steps.slow, |segment| segment);
        self.by_segment.merge_aged(&other.by_segment, steps.slow, renumber);
        if let Some(other) = &other.recent {
            let factors = self.by_score.factors();
            let recent = self.recent.get_or_insert_with(|| Tally::new(SEGMENT_CELLS, factors));
            recent.merge_aged(other, steps.fast, renumber);
            recent.rescale(factors);
        }
        Ok(())
    }

    /// Brings the tallies to a later time, and drops the segments and keys that have no cell left.
    pub fn fade(&mut self, fades: Paces<Option<Fade>>) {
        if let Some((recent, fade)) = self.recent.as_mut().zip(fades.fast) {
            recent.fade(fade);
        }
        let Some(fade) = fades.slow else { return };
        self.by_score.fade(fade);
        self.by_segment.fade(fade);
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
        let fast = self.recent.as_ref().zip(fades.fast);
        fades.slow.is_none_or(slow) && fast.is_none_or(|(recent, fade)| recent.withstands(fade))
    }

    pub fn write(&self, file: &mut Writer) {
        file.put_fields(FIELDS, &self.segments.fields);
        file.put::<u32, _>("state.segments.codes", self.segments.tuples.all_codes());
        self.by_score.write("state.scores", file);
        self.by_segment.write("state.segments", file);
        self.recent.iter().for_each(|recent| recent.write(RECENT, file));
    }

    pub fn read(file: &Reader) -> Result<Option<Self>> {
        if !file.has(FIELDS) {
            return Ok(None);
        }
        let fields = file.get_fields(FIELDS)?;
        let tuples = file
            .get_tuples("state.segments.codes", &fields.dictionaries.iter().collect::<Vec<_>>())?;
        let read = |name, cells: Cells, segments: RangeInclusive<usize>| {
            Tally::read(name, file, cells, |cell: &Tallied<SampleSums>| {
                let is_rate = (0.0..=1.0 + 1e-9).contains(&cell.summary.sums.observed());
                is_rate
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
        let has_recent = file.has(&format!("{RECENT}.cells"));
        let recent =
            has_recent.then(|| read(RECENT, SEGMENT_CELLS, 1..=tuples.len())).transpose()?;
        Ok(Some(Self { segments: Segments { fields, tuples }, by_score, by_segment, recent }))
    }
}
