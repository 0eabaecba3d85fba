//! Exact isotonic regression of rows that arrive in order of score, keeping only the pools.

use std::ops::Range;

use super::isotonic::step_curve;
use crate::columns::{BLOCK, Block, Domain, Factors, Rows};
use crate::model::file::{Reader, Writer};
use crate::model::{Form, OutOfBounds};
use crate::pava::{Chunk, Pool, Run, pool_all, push_above};
use crate::ranking::Span;
use crate::simd;
use crate::{Error, Model, Result, threads, tuned};

const GRAIN: usize = tuned(1 << 15, 20);
const NAME: &str = "state.pools";

#[derive(Clone, Debug)]
pub(super) struct Presorted {
    /// The first and the last span each hold one score and are not pooled: rows of a neighbouring
    /// batch may still tie with them, and a tie must be whole before it is compared.
    spans: Vec<Span>,
    factors: Factors,
    /// Where the first span begins in its batch, for errors.
    first_row: usize,
}

fn out_of_order(argument: &str, row: usize, score: f64, earlier: f64) -> Error {
    let rule =
        format!("with presorted=True scores must never fall, and an earlier one is {earlier:?}");
    Error::bad_value(argument, row, format_args!("{score:?}"), &rule)
}

impl Presorted {
    pub fn new() -> Self {
        Self::with_factors(Factors::ONE)
    }

    pub fn with_factors(factors: Factors) -> Self {
        Self { spans: Vec::new(), factors, first_row: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn of_rows(rows: &Rows) -> Result<Self> {
        rows.run(Domain::Real, Domain::Real, |rows| {
            let tasks = threads::spans(rows.len(), GRAIN.max(rows.len() / 64).min(1 << 22));
            let parts =
                threads::map(tasks, |range| Self::of_range(rows, range)).map_err(|error| {
                    // No task sees a fall across a seam, so there may be an earlier fault than
                    // this.
                    let Error::BadValue { row, .. } = error else { return error };
                    Self::of_range(rows, 0..row).err().unwrap_or(error)
                })?;
            let mut total = Self::new();
            for part in parts {
                total.append(&part, rows.score.name())?;
            }
            Ok(total)
        })
    }

    fn of_range(rows: &Rows, range: Range<usize>) -> Result<Self> {
        let mut state = Self::with_factors(rows.factors());
        let (mut chunk, mut latest) = (Chunk::default(), f64::NEG_INFINITY);
        let room = range.len().min(Chunk::ROWS + BLOCK);
        [&mut chunk.scores, &mut chunk.sums].into_iter().for_each(|column| column.reserve(room));
        rows.for_each_block(range, |block| {
            if latest == f64::NEG_INFINITY {
                state.first_row = block.start
                    + block.weights().iter().take_while(|&&weight| weight == 0.0).count();
            }
            extend(&mut chunk, block, &mut latest, rows.score.name())?;
            if chunk.scores.len() >= Chunk::ROWS {
                threads::checkpoint()?;
                state.drain(&mut chunk);
            }
            Ok(())
        })?;
        state.drain(&mut chunk);
        Ok(state)
    }

    /// Pools the rows of `chunk`, and empties it.
    fn drain(&mut self, chunk: &mut Chunk) {
        let Some(&greatest) = chunk.scores.last() else { return };
        let first_end = chunk.end_of_tie(1);
        let last_start = chunk.scores.partition_point(|&score| score < greatest).max(first_end);
        let mut runs = vec![(chunk.run(0..first_end), first_end)];
        chunk.cut(first_end..last_start, |run, end| runs.push((run, end)));
        let len = chunk.scores.len();
        runs.extend((last_start < len).then(|| (chunk.run(last_start..len), len)));
        for (Run { start, weight, sum }, end) in runs {
            self.push(Span { low: chunk.scores[start], high: chunk.scores[end - 1], weight, sum });
        }
        [&mut chunk.scores, &mut chunk.sums, &mut chunk.weights].into_iter().for_each(Vec::clear);
    }

    /// Adds rows that lie at or above all of these.
    pub fn push(&mut self, span: Span) {
        let count = self.spans.len();
        match self.spans.last_mut() {
            Some(last) if last.high == span.low => return *last = last.joined(span),
            Some(&mut last) if count > 1 => {
                self.spans.pop();
                push_above(&mut self.spans, 1, last);
            }
            _ => {}
        }
        self.spans.push(span);
    }

    /// The least and the greatest score.
    fn range(&self) -> Option<(f64, f64)> {
        Some((self.spans.first()?.low, self.spans.last()?.high))
    }

    /// Adds rows that come after all of these; errors call their scores `argument`.
    pub fn append(&mut self, later: &Self, argument: &str) -> Result<()> {
        match (self.range(), later.range()) {
            (_, None) => {}
            (None, _) => *self = later.clone(),
            (Some((_, end)), Some((start, _))) if start < end => {
                return Err(out_of_order(argument, later.first_row, start, end));
            }
            _ => {
                let factors = self.factors.common(later.factors);
                if factors != self.factors {
                    let own = std::mem::replace(
                        self,
                        Self { factors, first_row: self.first_row, ..Self::new() },
                    );
                    self.push_all(&own);
                }
                self.push_all(later);
            }
        }
        Ok(())
    }

    fn push_all(&mut self, other: &Self) {
        let change = self.factors.over(other.factors);
        let rescaled = other.spans.iter().map(|span| Span {
            weight: span.weight * change.weight,
            sum: span.sum * change.weight * change.label,
            ..*span
        });
        rescaled.filter(|span| span.weight > 0.0).for_each(|span| self.push(span));
    }

    /// Adds rows that all lie on one side of these.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        match (self.range(), other.range()) {
            (Some(own), Some(theirs)) if theirs.0 < own.1 => {
                if own.0 < theirs.1 {
                    return Err(Error::Invalid(format!(
                        "with presorted=True merged score ranges must not overlap; got {own:?} and \
                         {theirs:?}"
                    )));
                }
                let later = std::mem::replace(self, other.clone());
                self.append(&later, "")
            }
            _ => self.append(other, ""),
        }
    }

    /// The pools of the fit, and what their labels were multiplied by.
    pub fn pooled(&self) -> (Vec<Span>, f64) {
        (pool_all(self.spans.iter().copied()), self.factors.label)
    }

    pub fn solve(&self) -> Result<Model> {
        let (pools, factor) = self.pooled();
        let curve = step_curve(&pools, |mean| mean / factor)?;
        Ok(Model::new(curve, Form::Direct(OutOfBounds::Clip)))
    }

    pub fn write(&self, file: &mut Writer) {
        file.put::<f64, _>(NAME, &self.spans);
        file.put::<f64, _>(&format!("{NAME}.factors"), &[self.factors]);
    }

    pub fn read(file: &Reader) -> Result<Self> {
        let spans = file.get::<f64, Span>(NAME)?;
        let is_finite =
            bytemuck::cast_slice::<_, f64>(&spans).iter().all(|value| value.is_finite());
        let is_ordered = spans.is_sorted_by(|a, b| a.high < b.low)
            && spans.iter().all(|span| span.low <= span.high && span.weight > 0.0);
        file.require(NAME, is_finite && is_ordered)?;
        Ok(Self { spans, factors: file.get_factors(&format!("{NAME}.factors"))?, first_row: 0 })
    }
}

/// Appends a block's rows that have weight. None may lie below `latest`, the last such score so
/// far.
fn extend(chunk: &mut Chunk, block: &Block, latest: &mut f64, argument: &str) -> Result<()> {
    let (scores, labels, weights) = (block.scores(), block.labels(), block.weights());
    let falls = scores[0] < *latest || simd::any(scores, &scores[1..], |a, b| a > b);
    if !falls && !block.weighted {
        chunk.scores.extend_from_slice(scores);
        chunk.sums.extend_from_slice(labels);
        *latest = scores[scores.len() - 1];
        return Ok(());
    }
    for (i, &score) in scores.iter().enumerate().filter(|&(i, _)| weights[i] > 0.0) {
        if score < *latest {
            return Err(out_of_order(argument, block.start + i, score, *latest));
        }
        *latest = score;
        chunk.scores.push(score);
        chunk.sums.push(weights[i] * labels[i]);
        chunk.weights.push(weights[i]);
    }
    Ok(())
}
