//! The columns that a report reads.

use crate::columns::{BLOCK, Column, Domain, Exposed, Rows, blocks};
use crate::error::same_length;
use crate::keys::{Dictionary, FIRST_VALUE, GroupIds, Keys, MISSING, Role, Segments};
use crate::model::{Coefficients, Formula};
use crate::simd::memory;
use crate::{Error, Result, bins, threads, tuned};

const GRAIN: usize = tuned(1 << 16, 24);

/// Labelled rows, and what else is known about them.
#[derive(Clone, Copy)]
pub struct Log<'a> {
    /// The labels, scores and weights.
    pub rows: Rows<'a>,
    /// The columns that together name a row's group. A row that lacks any of its keys has none.
    pub groups: &'a [Keys<'a>],
    /// The fields of the segments.
    pub segments: &'a [Keys<'a>],
    /// The scores of a model without the ad's features.
    pub base_score: Option<&'a Column<'a>>,
    /// The share of the negatives that the model was trained on, for which its scores are
    /// corrected.
    pub train_negative_rate: f64,
}

impl<'a> Log<'a> {
    /// Just the rows.
    pub fn new(rows: &Rows<'a>) -> Self {
        Self { rows: *rows, groups: &[], segments: &[], base_score: None, train_negative_rate: 1.0 }
    }

    /// The scores corrected for how the model was trained, if they need it.
    pub(super) fn corrected_scores(&self) -> Result<Option<Vec<f64>>> {
        let (rate, score) = (self.train_negative_rate, self.rows.score);
        if !(rate > 0.0 && rate <= 1.0) {
            return Err(Error::Invalid(format!(
                "train_negative_rate is the share of negatives that the model was trained on, \
                 above 0 and at most 1; got {rate:?}"
            )));
        }
        if rate == 1.0 {
            return Ok(None);
        }
        let mut scores = memory::zeroed::<f64>(score.len());
        threads::map(scores.chunks_mut(GRAIN).enumerate(), |(task, scores)| {
            for rows in blocks(0..scores.len()) {
                let (start, scores) = (task * GRAIN + rows.start, &mut scores[rows]);
                score.read(start, scores, Domain::Probability)?;
                Formula::OddsFactor.apply(&[Coefficients::new(rate, 0.0, 0.0)], None, scores);
            }
            Ok(())
        })?;
        Ok(Some(scores))
    }

    /// Runs `job` on the rows, with `corrected` in place of the scores if it is given.
    pub(super) fn run<T>(
        &self,
        corrected: Option<&[f64]>,
        mut job: impl FnMut(&Rows) -> Result<T>,
    ) -> Result<T> {
        if let Some(base_score) = self.base_score {
            same_length(base_score.extent(), self.rows.score.extent())?;
        }
        let corrected = corrected.map(|scores| Column::new(self.rows.score.name(), scores));
        let rows = with_scores(&self.rows, corrected.as_ref().unwrap_or(self.rows.score));
        rows.exposed(Exposed::Once).run(Domain::Label, Domain::Probability, |rows| job(rows))
    }

    /// Each row's group; `None` without groups.
    pub(crate) fn group_ids(&self) -> Result<Option<GroupIds<'a>>> {
        Ok(match self.groups {
            [] => None,
            [keys] => Some(bins::group_ids(keys, self.rows.score)?),
            _ => Some(Numbered::in_role(Role::Groups, self.groups, self.rows.score)?.group_ids()?),
        })
    }
}

/// `rows` with other scores.
pub(crate) fn with_scores<'a>(rows: &Rows<'a>, scores: &'a Column<'a>) -> Rows<'a> {
    let mut rows = *rows;
    rows.score = scores;
    rows
}

/// The combinations of some columns' keys, and which of them each row has.
#[derive(Clone, Debug)]
pub(crate) struct Numbered {
    pub catalogue: Segments,
    /// Counted from 1. Empty if there are no columns, where every row has the one empty
    /// combination.
    pub numbers: Vec<u32>,
}

impl Numbered {
    pub fn new(segments: &[Keys], scores: &Column) -> Result<Self> {
        Self::in_role(Role::Segments, segments, scores)
    }

    pub fn in_role(role: Role, columns: &[Keys], scores: &Column) -> Result<Self> {
        let empty = Segments::for_columns(columns, scores)?;
        let (catalogue, numbers) = match columns {
            [] => (empty, Vec::new()),
            _ => empty.number_rows(role, columns, scores.len())?,
        };
        Ok(Self { catalogue, numbers })
    }

    pub fn count(&self) -> usize {
        self.catalogue.tuples.len()
    }

    /// The numbers of the rows from `start` on: as many as a block may need.
    #[inline]
    pub fn from(&self, start: usize) -> &[u32] {
        if self.numbers.is_empty() { &[1; BLOCK] } else { &self.numbers[start..] }
    }

    /// For each row, what `value` makes of its combination's codes.
    pub fn map(&self, value: impl Fn(&[u32], u32) -> u32) -> Result<Vec<u32>> {
        let value = |number| value(self.catalogue.tuples.codes(number), number);
        let values: Vec<u32> = (1..=self.count() as u32).map(value).collect();
        let mut mapped = memory::zeroed::<u32>(self.numbers.len());
        threads::map(
            mapped.chunks_mut(GRAIN).zip(self.numbers.chunks(GRAIN)),
            |(mapped, numbers)| {
                for (mapped, &number) in mapped.iter_mut().zip(numbers) {
                    *mapped = values[number as usize - 1];
                }
                Ok(())
            },
        )?;
        Ok(mapped)
    }

    /// The combinations as groups.
    pub fn group_ids<'a>(&self) -> Result<GroupIds<'a>> {
        let id = |codes: &[u32], number| match codes.contains(&MISSING) {
            true => MISSING,
            false => FIRST_VALUE + number,
        };
        Ok(GroupIds::Codes(self.map(id)?, Dictionary::default()))
    }
}
