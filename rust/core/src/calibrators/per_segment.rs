//! An independent fit for each segment that has enough positives.
//!
//! Rows are split by segment number into parts that fit the cache. A thread then lays one part out
//! by segment, and fits each stretch as a log of its own.

use std::ops::Range;

use bytemuck::Zeroable;

use super::Single;
use crate::columns::{Domain, Rows};
use crate::keys::{Keys, Role, Segments};
use crate::model::Part;
use crate::ranking::{Partition, Staging};
use crate::simd::memory;
use crate::{Column, Error, Model, Result, threads, tuned};

const PART_ROWS: usize = tuned(1 << 15, 16);
const MOST_PARTS: usize = 1 << 11;
/// A part with this many rows, and an eighth of all, has all threads to itself.
const GIANT_ROWS: usize = tuned(1 << 19, 64);

/// A calibrator that is fitted to each segment apart, and to all rows for the other segments.
#[derive(Clone, Debug)]
pub struct PerSegment {
    /// What is fitted.
    pub calibrator: Single,
    /// The positives that a segment needs for a fit of its own: (Σ weight)² / Σ weight² over them,
    /// which is their number if their weights are equal.
    pub min_positives: f64,
}

/// `WEIGHTED` is 1 if rows have weights, and otherwise 0.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, packed(4))]
struct Row<const WEIGHTED: usize> {
    segment: u32,
    score: f64,
    label: f64,
    weight: [f64; WEIGHTED],
}

/// A segment's number, its fit, and whether that converged.
type Own = (u32, Part, bool);

impl PerSegment {
    /// The model of `rows`, whose keys are in `columns`.
    pub fn fit(&self, rows: &Rows, columns: &[Keys]) -> Result<Model> {
        if !(0.0..=f64::INFINITY).contains(&self.min_positives) {
            let given = self.min_positives;
            return Err(Error::Invalid(format!("min_positives must be 0 or more; got {given:?}")));
        }
        let none = Segments::for_columns(columns, rows.score)?;
        // This checks every row, so errors name rows of the whole log.
        let (overall, converged) = self.calibrator.fit_part(rows)?;
        let (segments, numbers) = none.number_rows(Role::Segments, columns, rows.len())?;
        let count = segments.tuples.len();
        let own = rows.run(Domain::Real, Domain::Real, |rows| match rows.is_weighted() {
            true => self.fit_segments::<1>(rows, &numbers, count),
            false => self.fit_segments::<0>(rows, &numbers, count),
        })?;
        let converged = converged && own.iter().flatten().all(|&(.., converged)| converged);
        let own = own.into_iter().flatten().map(|(number, part, _)| (number, part));
        Ok(Model::by_segment(&segments, overall, own)?.with_converged(converged))
    }

    /// `numbers` has each row's segment, from 1 to `count`. Its low bits are the row's part.
    fn fit_segments<const WEIGHTED: usize>(
        &self,
        rows: &Rows,
        numbers: &[u32],
        count: usize,
    ) -> Result<Vec<Vec<Own>>> {
        let parts = (rows.len() / PART_ROWS).min(count).min(MOST_PARTS).next_power_of_two();
        let [label_unit, weight_unit] = [rows.label_scale, rows.weight_scale].map(|s| s.undo(1.0));
        let stage = |range, staging: &mut Staging<Row<WEIGHTED>>| {
            rows.for_each_block(range, |block| {
                let numbers = &numbers[block.start..][..block.len];
                staging.parts.extend(numbers.iter().map(|number| number & (parts as u32 - 1)));
                staging.entries.extend(numbers.iter().enumerate().map(|(i, &segment)| {
                    let (score, label, weight) = block.row(i);
                    let (label, weight) = (label * label_unit, [weight * weight_unit; WEIGHTED]);
                    Row { segment, score, label, weight }
                }));
                Ok(())
            })
        };
        let (partition, _) = Partition::build(0..rows.len(), parts, rows.len(), stage)?;
        let fit_part = |layout: &mut Layout, part: usize| {
            layout.arrange(&partition, part, parts.ilog2(), count);
            let mut own = Vec::new();
            for (place, rows) in layout.stretches().filter(|(_, rows)| !rows.is_empty()) {
                let (scores, labels) = (&layout.scores[rows.clone()], &layout.labels[rows.clone()]);
                let weights = (WEIGHTED == 1).then(|| &layout.weights[rows]);
                // Weights such as 0.1 add up inexactly.
                if positives(labels, weights) * (1.0 + 1e-9) >= self.min_positives {
                    threads::checkpoint()?;
                    let (fit, converged) = self.fit_alone(scores, labels, weights)?;
                    own.push(((place * parts + part) as u32, fit, converged));
                }
            }
            Ok(own)
        };
        let (giants, others): (Vec<_>, Vec<_>) =
            (0..parts).partition(|&part| partition.len(part) > GIANT_ROWS.max(rows.len() / 8));
        let (mut own, _) = threads::map_with(others.into_iter(), |_| Layout::default(), fit_part)?;
        for part in giants {
            own.push(fit_part(&mut Layout::default(), part)?);
        }
        Ok(own)
    }

    fn fit_alone(
        &self,
        scores: &[f64],
        labels: &[f64],
        weights: Option<&[f64]>,
    ) -> Result<(Part, bool)> {
        let (score, label) = (Column::new("y_score", scores), Column::new("y_true", labels));
        let weight = weights.map(|weights| Column::new("sample_weight", weights));
        // Whether the arguments were swapped has been judged on the whole log.
        let rows = Rows::new(&label, &score).with_weights(weight.as_ref()).never_swapped();
        self.calibrator.fit_part(&rows)
    }
}

/// How many positives of equal weight would be as much evidence as these. NaN without any weight.
fn positives(labels: &[f64], weights: Option<&[f64]>) -> f64 {
    let shares = labels.iter().map(|label| label.clamp(0.0, 1.0));
    let Some(weights) = weights else { return shares.sum() };
    let heaviest = weights.iter().copied().fold(0.0, f64::max);
    let (sum, squares) = shares.zip(weights).fold((0.0, 0.0), |(sum, squares), (share, weight)| {
        let weight = weight / heaviest;
        (sum + weight * share, squares + weight * weight * share)
    });
    if squares == 0.0 { 0.0 } else { sum * sum / squares }
}

/// One part's rows, by segment and then in their own order.
#[derive(Default)]
struct Layout {
    /// Where each of the part's segments ends.
    ends: Vec<usize>,
    scores: Vec<f64>,
    labels: Vec<f64>,
    weights: Vec<f64>,
}

impl Layout {
    /// A segment's place in the part is its number without the low `part_bits`.
    fn arrange<const WEIGHTED: usize>(
        &mut self,
        partition: &Partition<Row<WEIGHTED>>,
        part: usize,
        part_bits: u32,
        segments: usize,
    ) {
        let Self { ends, scores, labels, weights } = self;
        let place = |row: &Row<WEIGHTED>| (row.segment >> part_bits) as usize;
        ends.clear();
        ends.resize((segments >> part_bits) + 1, 0);
        partition.runs(part).for_each(|run| run.iter().for_each(|row| ends[place(row)] += 1));
        let len = ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
        let [scores, labels, weights] = [(scores, len), (labels, len), (weights, len * WEIGHTED)]
            .map(|(column, len)| {
                if column.len() < len {
                    *column = memory::zeroed(len + len / 4);
                }
                &mut column[..]
            });
        for run in partition.runs(part) {
            for row in run {
                let i = ends[place(row)];
                (ends[place(row)], scores[i], labels[i]) = (i + 1, row.score, row.label);
                { row.weight }.iter().for_each(|&weight| weights[i] = weight);
            }
        }
    }

    /// Each segment's place and its rows.
    fn stretches(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        threads::ending_at(self.ends.iter().copied()).enumerate()
    }
}
