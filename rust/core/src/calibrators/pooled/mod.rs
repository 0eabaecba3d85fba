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
use super::segment_tally::{SEGMENT_CELLS, SegmentTally};
use crate::model::{Cross, Effect, Effects, Form};
use crate::tally::{SampleSums, Sampling, Tallied};
use crate::{Model, Result};

pub(super) fn fit(tally: &SegmentTally, crosses: &Crosses) -> Result<Model> {
    let fields = tally.segments.fields.clone();
    let score_cells = tally.by_score.sorted();
    let segment_cells = tally.by_segment.sorted();
    let by_segment = || segment_cells.chunk_by(|a, b| a.segment == b.segment);
    let segment_sums: Vec<SampleSums> = by_segment().map(total).collect();

    let overall = total(&score_cells);
    let sampling =
        if fields.len() == 0 { Sampling::of([&overall]) } else { Sampling::of(&segment_sums) };
    let evidence = Evidence { sampling, unit: sampling.unit(&overall) };
    let shape = curve::fit(&tally.by_score, &score_cells, evidence)?;

    let mut observations = Observations::default();
    let mut layout = terms::Layout::default();
    if fields.len() == 0 {
        observations.push_segment(
            score_cells
                .iter()
                .map(|cell| evidence.observe(shape.at(tally.by_score.mean_score(cell)), cell)),
        );
    } else {
        let value = shape.for_wider_cells(&tally.by_score, &score_cells, SEGMENT_CELLS);
        for cells in by_segment() {
            observations.push_segment(cells.iter().map(|cell| {
                evidence.observe(value(cell.cell, tally.by_segment.mean_score(cell)), cell)
            }));
        }
        let numbers: Vec<u32> = by_segment().map(|cells| cells[0].segment).collect();
        layout = terms::Layout::new(&tally.segments, &numbers, crosses)?;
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

    let mut by_field: Vec<_> =
        fields.dictionaries.iter().map(|keys| vec![Effect::default(); keys.code_count()]).collect();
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
