//! What the segment calibrators keep of their rows: sums by score, and by segment and score.

use super::TALLY_GRAIN;
use crate::columns::{BLOCK, Domain, Factors, Rows};
use crate::keys::{Keys, SegmentReader, Segments};
use crate::model::file::{Reader, Writer};
use crate::tally::{Cells, SampleSums, Tallied, Tally};
use crate::{Result, threads};

/// Under 1% wide: far finer than the curve's knots.
const SCORE_CELLS: Cells = Cells { bits: 7 };
/// An eighth of a logit: a segment's line fits these as well as it does the rows.
pub(super) const SEGMENT_CELLS: Cells = Cells { bits: 3 };
const FIELDS: &str = "state.fields";

#[derive(Clone, Debug)]
pub(super) struct SegmentTally {
    pub segments: Segments,
    pub by_score: Tally<SampleSums>,
    /// Stays empty when there are no fields.
    pub by_segment: Tally<SampleSums>,
}

impl SegmentTally {
    fn new(segments: Segments, factors: Factors) -> Self {
        Self {
            segments,
            by_score: Tally::new(SCORE_CELLS, factors),
            by_segment: Tally::new(SEGMENT_CELLS, factors),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_score.is_empty()
    }

    pub fn of_rows(rows: &Rows, columns: &[Keys]) -> Result<Self> {
        let no_segments = Segments::for_columns(columns, rows.score)?;
        rows.run(Domain::Label, Domain::Probability, |rows| {
            let tally_range = |range| {
                let mut part = Self::new(no_segments.clone(), rows.factors());
                let (mut reader, mut numbers) = (SegmentReader::new(columns.iter()), [0; BLOCK]);
                rows.for_each_block(range, |block| {
                    part.by_score.add(block, None);
                    if !columns.is_empty() {
                        reader.number(
                            &mut part.segments,
                            block.start,
                            &mut numbers[..block.len],
                        )?;
                        part.by_segment.add(block, Some(&numbers));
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
                        Some(total) => total.merge(&part)?,
                        None => total = Some(part),
                    }
                    Ok(())
                },
            )?;
            Ok(total.unwrap_or_else(|| Self::new(no_segments.clone(), Factors::ONE)))
        })
    }

    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let numbers = self.segments.absorb(&other.segments)?;
        self.by_score.merge(&other.by_score, |segment| segment);
        self.by_segment.merge(&other.by_segment, |segment| numbers[segment as usize]);
        Ok(())
    }

    pub fn write(&self, file: &mut Writer) {
        file.put_fields(FIELDS, &self.segments.fields);
        file.put::<u32, _>("state.segments.codes", self.segments.tuples.all_codes());
        self.by_score.write("state.scores", file);
        self.by_segment.write("state.segments", file);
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
        Ok(Some(Self { segments: Segments { fields, tuples }, by_score, by_segment }))
    }
}
