//! The recommended calibrator: one smooth curve c, and for each segment
//!
//! ```text
//! logit rate = (a + Σ offsets) + (b + Σ slopes) × c(logit score)
//! ```
//!
//! with an offset and a slope for each key of each field and of each cross of fields. Each kind is
//! shrunk towards zero by as much as the data say that kind varies. Everything is fitted from
//! tallies.

mod curve;
mod likelihood;
mod matrix;
mod solver;
mod terms;

pub use terms::Crosses;

use self::likelihood::Observations;
use self::solver::{Term, solve};
use super::TALLY_GRAIN;
use crate::columns::{BLOCK, Domain, Factors, Rows};
use crate::keys::{Keys, SegmentReader, Segments};
use crate::model::file::{Reader, Writer};
use crate::model::{Cross, Effect, Effects, Form};
use crate::tally::{Cells, SampleSums, Sampling, Tallied, Tally};
use crate::{Model, Result, threads};

/// Under 1% wide: far finer than the curve's knots.
const SCORE_CELLS: Cells = Cells { bits: 7 };
/// An eighth of a logit: a segment's line fits these as well as it does the rows.
const SEGMENT_CELLS: Cells = Cells { bits: 3 };
const FIELDS: &str = "state.fields";

#[derive(Clone, Debug)]
pub(super) struct Pooled {
    segments: Segments,
    by_score: Tally<SampleSums>,
    /// Stays empty when there are no fields.
    by_segment: Tally<SampleSums>,
}

impl Pooled {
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

    pub fn of_rows(rows: &Rows, columns: &[Keys], crosses: &Crosses) -> Result<Self> {
        let no_segments = Segments::for_columns(columns, rows.score)?;
        crosses.positions(&no_segments.fields)?;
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

    pub fn solve(&self, crosses: &Crosses) -> Result<Model> {
        let fields = self.segments.fields.clone();
        let score_cells = self.by_score.sorted();
        let segment_cells = self.by_segment.sorted();
        let by_segment = || segment_cells.chunk_by(|a, b| a.segment == b.segment);
        let segment_sums: Vec<SampleSums> = by_segment().map(total).collect();

        let overall = total(&score_cells);
        let sampling =
            if fields.len() == 0 { Sampling::of([&overall]) } else { Sampling::of(&segment_sums) };
        let evidence = Evidence { sampling, unit: sampling.unit(&overall) };
        let shape = curve::fit(&self.by_score, &score_cells, evidence)?;

        let mut observations = Observations::default();
        let mut layout = terms::Layout::default();
        if fields.len() == 0 {
            observations.push_segment(
                score_cells
                    .iter()
                    .map(|cell| evidence.observe(shape.at(self.by_score.mean_score(cell)), cell)),
            );
        } else {
            let value = shape.for_wider_cells(&self.by_score, &score_cells, SEGMENT_CELLS);
            for cells in by_segment() {
                observations.push_segment(cells.iter().map(|cell| {
                    evidence.observe(value(cell.cell, self.by_segment.mean_score(cell)), cell)
                }));
            }
            let numbers: Vec<u32> = by_segment().map(|cells| cells[0].segment).collect();
            layout = terms::Layout::new(&self.segments, &numbers, crosses)?;
        }
        let mut terms: Vec<Term> = layout
            .groups
            .into_iter()
            .map(|groups| Term::new(groups, &segment_sums, evidence))
            .collect();
        let base = solve(
            &observations,
            &mut terms,
            &layout.chains,
            Effect { offset: shape.centre, slope: 1.0 },
        )?;

        let mut by_field: Vec<_> = fields
            .dictionaries
            .iter()
            .map(|keys| vec![Effect::default(); keys.code_count()])
            .collect();
        let mut crosses = Vec::new();
        for ((crossed, tuples), term) in layout.keys.into_iter().zip(terms) {
            if let [field] = crossed[..] {
                tuples
                    .all_codes()
                    .iter()
                    .zip(term.effects)
                    .for_each(|(&code, effect)| by_field[field][code as usize] = effect);
            } else {
                let effects = std::iter::once(Effect::default()).chain(term.effects).collect();
                crosses.push(Cross { fields: crossed, tuples, effects });
            }
        }
        Ok(Model::new(shape.curve, Form::Logistic(Effects { fields, base, by_field, crosses })))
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

fn total(cells: &[Tallied<SampleSums>]) -> SampleSums {
    let mut total = SampleSums::default();
    cells.iter().for_each(|cell| total += cell.summary);
    total
}

/// Turns weights into rows of evidence, so that scaling them all changes nothing.
#[derive(Clone, Copy)]
struct Evidence {
    sampling: Sampling,
    /// The weight that counts as one row, in the log as a whole.
    unit: f64,
}

impl Evidence {
    fn observe(self, value: f64, cell: &Tallied<SampleSums>) -> likelihood::Observation {
        let sums = cell.summary.sums;
        likelihood::Observation {
            value,
            rows: sums.weight / self.unit,
            positives: sums.positives / self.unit,
        }
    }

    /// How much noisier a group is than its weight suggests.
    fn dispersion(self, group: &SampleSums) -> f64 {
        (self.sampling.unit(group) / self.unit).clamp(1e-30, 1e30)
    }
}
