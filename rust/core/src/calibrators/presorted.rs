//! Exact isotonic regression of rows that arrive in order of score, keeping only the pools.

use std::ops::Range;

use super::isotonic::step_curve;
use crate::columns::{Block, Domain, Factors, Rows};
use crate::model::file::{Reader, Writer};
use crate::model::{Form, OutOfBounds};
use crate::pava::{Chunk, Pool, pool_all, push_above};
use crate::ranking::Span;
use crate::simd::vectorized;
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
        Self { spans: Vec::new(), factors: Factors::ONE, first_row: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn of_rows(rows: &Rows) -> Result<Self> {
        rows.run(Domain::Real, Domain::Real, |rows| {
            let tasks = threads::spans(rows.len(), GRAIN.max(rows.len() / 64).min(1 << 22));
            let parts =
                threads::map(tasks, |range| Self::of_range(rows, range)).map_err(|error| {
                    // No task sees a fall across a seam, so there may be an earlier fault than this.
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
        let mut state = Self { factors: rows.factors(), ..Self::new() };
        let (mut points, mut latest) = (Points::default(), f64::NEG_INFINITY);
        rows.for_each_block(range, |block| {
            if latest == f64::NEG_INFINITY {
                state.first_row = block.start
                    + block.weights().iter().take_while(|&&weight| weight == 0.0).count();
            }
            points.extend(block, &mut latest, rows.score.name())?;
            if points.scores.len() >= Chunk::ROWS {
                threads::checkpoint()?;
                points.drain_into(&mut state);
            }
            Ok(())
        })?;
        points.drain_into(&mut state);
        Ok(state)
    }

    fn push(&mut self, span: Span) {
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
                        "with presorted=True merged score ranges must not overlap; got {own:?} and {theirs:?}"
                    )));
                }
                let later = std::mem::replace(self, other.clone());
                self.append(&later, "")
            }
            _ => self.append(other, ""),
        }
    }

    pub fn solve(&self) -> Result<Model> {
        let curve =
            step_curve(&pool_all(self.spans.iter().copied()), |mean| mean / self.factors.label)?;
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

/// Distinct scores in order, with their sums, waiting to be pooled.
#[derive(Default)]
struct Points {
    scores: Vec<f64>,
    chunk: Chunk,
}

impl Points {
    /// Appends a block's rows, none of which may lie below `latest`, the last score with weight so far.
    fn extend(&mut self, block: &Block, latest: &mut f64, argument: &str) -> Result<()> {
        let Self { scores, chunk: Chunk { sums, weights, .. } } = self;
        let rows = || block.scores().iter().zip(block.labels()).zip(block.weights());
        let is_plain = vectorized!({
            let rises = block
                .scores()
                .iter()
                .zip(&block.scores()[1..])
                .fold(true, |all, (a, b)| all & (a < b));
            rises & block.weights().iter().fold(true, |all, &weight| all & (weight > 0.0))
        });
        if is_plain && *latest < block.scores()[0] {
            scores.extend_from_slice(block.scores());
            weights.extend_from_slice(block.weights());
            vectorized!(sums.extend(rows().map(|((_, label), weight)| weight * label)));
            *latest = block.scores()[block.len - 1];
            return Ok(());
        }
        // Ties are as good as random in float32 scores, so they are pooled without a branch: every row
        // writes its point's running sums, and only a new score moves on to the next point.
        let mut count = scores.len();
        let (mut weight_so_far, mut sum_so_far) =
            (weights.last().copied().unwrap_or(0.0), sums.last().copied().unwrap_or(0.0));
        [&mut *scores, &mut *sums, &mut *weights]
            .into_iter()
            .for_each(|column| column.resize(count + block.len, 0.0));
        let (scores_out, sums_out, weights_out) =
            (&mut scores[..], &mut sums[..], &mut weights[..]);
        let mut previous = *latest;
        for (row, ((&score, &label), &weight)) in
            (block.start..).zip(rows()).filter(|(_, (_, weight))| **weight > 0.0)
        {
            if score < previous {
                return Err(out_of_order(argument, row, score, previous));
            }
            let is_new = (score != previous) | (count == 0);
            let kept = f64::from(u8::from(!is_new));
            (weight_so_far, sum_so_far) =
                (weight_so_far * kept + weight, sum_so_far * kept + weight * label);
            count += usize::from(is_new);
            (scores_out[count - 1], sums_out[count - 1], weights_out[count - 1]) =
                (score, sum_so_far, weight_so_far);
            previous = score;
        }
        *latest = previous;
        [scores, sums, weights].into_iter().for_each(|column| column.truncate(count));
        Ok(())
    }

    fn drain_into(&mut self, state: &mut Presorted) {
        let Self { scores, chunk } = self;
        let Some(last) = scores.len().checked_sub(1) else { return };
        let point = |chunk: &Chunk, i: usize| Span {
            low: scores[i],
            high: scores[i],
            weight: chunk.weights[i],
            sum: chunk.sums[i],
        };
        state.push(point(chunk, 0));
        if last > 1 {
            chunk.cut(1..last, |run, end| {
                state.push(Span {
                    low: scores[run.start],
                    high: scores[end - 1],
                    weight: run.weight,
                    sum: run.sum,
                })
            });
        }
        if last > 0 {
            state.push(point(chunk, last));
        }
        [scores, &mut chunk.sums, &mut chunk.weights].into_iter().for_each(Vec::clear);
    }
}
