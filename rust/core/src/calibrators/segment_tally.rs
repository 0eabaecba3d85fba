//! What the segment calibrators keep of their rows: sums by score, and by segment and score.

use super::TALLY_GRAIN;
use crate::columns::{BLOCK, Domain, Factors, Rows};
use crate::keys::{Keys, SegmentReader, Segments};
use crate::model::file::{Reader, Writer};
use crate::tally::{Ages, Cells, SampleSums, Tallied, Tally};
use crate::time::{Ageing, Fade, Paces, Step};
use crate::{Result, threads};

/// Under 1% wide: far finer than the curve's knots.
const SCORE_CELLS: Cells = Cells { bits: 7 };
/// An eighth of a logit: a segment's line fits these as well as it does the rows.
pub(super) const SEGMENT_CELLS: Cells = Cells { bits: 3 };
const FIELDS: &str = "state.fields";
const RECENT: &str = "state.recent";

/// All three tallies have the same factors, and those that a solver gets are aged to the newest row.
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
            let empty = || Self::new(no_segments.clone(), rows.factors(), ageing.fast.is_some());
            let tally_range = |range| {
                let mut part = empty();
                let (mut reader, mut numbers) = (SegmentReader::new(columns.iter()), [1; BLOCK]);
                let (mut slow, mut fast) = (ageing.slow.map(Ages::new), ageing.fast.map(Ages::new));
                rows.for_each_block(range, |block| {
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
                Ok(part)
            };
            let grain = if columns.is_empty() { TALLY_GRAIN.div_ceil(32) } else { TALLY_GRAIN };
            let mut total: Option<Self> = None;
            threads::for_each_ordered(
                threads::spans(rows.len(), grain.max(rows.len() / 16).min(4 * TALLY_GRAIN)),
                tally_range,
                |part| {
                    match &mut total {
                        Some(total) => total.merge(&part, Paces::default())?,
                        None => total = Some(part),
                    }
                    Ok(())
                },
            )?;
            Ok(total.unwrap_or_else(empty))
        })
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

    /// These tallies at a later time, without the segments and keys that have no cell left.
    pub fn faded(&self, fades: Paces<Option<Fade>>) -> Self {
        let faded = |tally: &Tally<SampleSums>, fade: Option<Fade>| {
            fade.map_or_else(|| tally.clone(), |fade| tally.faded(fade))
        };
        let by_score = faded(&self.by_score, fades.slow);
        let mut by_segment = faded(&self.by_segment, fades.slow);
        let mut recent = self.recent.as_ref().map(|recent| faded(recent, fades.fast));

        let mut is_kept = vec![false; self.segments.tuples.len() + 1];
        for cell in by_segment.iter().chain(recent.iter().flat_map(Tally::iter)) {
            is_kept[cell.segment as usize] = true;
        }
        if !is_kept[1..].contains(&false) {
            return Self { segments: self.segments.clone(), by_score, by_segment, recent };
        }
        let (segments, numbers) = self.segments.select(&is_kept);
        for tally in std::iter::once(&mut by_segment).chain(&mut recent) {
            *tally = tally.renumbered(&numbers);
        }
        Self { segments, by_score, by_segment, recent }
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
        let read = |name, cells: Cells, segments: std::ops::RangeInclusive<usize>| {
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
