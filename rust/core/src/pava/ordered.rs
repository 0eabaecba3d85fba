//! The isotonic fit of values that are already in order.

use std::ops::Range;

use super::{Chunk, Pool, Run, extents, push};
use crate::columns::{BLOCK, Column, Domain, Float, Scale, blocks};
use crate::error::same_length;
use crate::simd::{self, memory};
use crate::{Error, Result, threads, tuned};

const GRAIN: usize = tuned(1 << 15, 20);

/// Writes to `output` the monotone sequence that is nearest to `y` by weighted least squares.
///
/// A row without weight takes the value of the nearest weighted row before it, or else after it.
///
/// # Panics
/// If `output` is not as long as `y`.
pub fn pava<T: Float>(
    y: &Column,
    weight: Option<&Column>,
    increasing: bool,
    output: &mut [T],
) -> Result<()> {
    assert_eq!(y.len(), output.len());
    if let Some(weight) = weight {
        same_length(weight.extent(), y.extent())?;
    }
    let tasks = threads::spans(y.len(), GRAIN.max(y.len() / 16).min(1 << 24));
    Scale::settle([Some(y), weight], |[y_scale, weight_scale]| {
        let y_scale = if increasing { y_scale } else { y_scale.negated() };
        let lengths = || tasks.clone().map(|rows| rows.len());
        if weight.is_none() && !y.is_empty() {
            let outputs = tasks.clone().zip(threads::pieces(output, lengths()));
            // A short look comes first, since other values would start threads in vain.
            let copy = |(rows, output)| Ok(copy_while_rising(y, y_scale, rows, output));
            let probe = 0..y.len().min(16);
            if copy_while_rising(y, y_scale, probe, &mut [0.0; 16])
                && !threads::map(outputs, copy)?.contains(&false)
            {
                return Ok(());
            }
        }
        let weight = weight.map(|column| (column, weight_scale));
        let stacks = threads::map(tasks.clone(), |rows| pool_rows((y, y_scale), weight, rows))?;
        let mut stacks = join_stacks(stacks);
        let Some(first) = stacks.first_mut() else {
            return Err(Error::Empty(format!("{} has no rows with weight", y.name())));
        };
        first.runs[first.skipped].start = 0;

        threads::map(tasks.clone().zip(threads::pieces(output, lengths())), |(rows, output)| {
            fill(&stacks, rows, output, y_scale);
            Ok(())
        })?;
        Ok(())
    })
}

/// Values that never fall are their own fit, and a run for each would cost many times more. Copies
/// `rows` to `output` if they are such, and tells whether they were. A fault is left for the fit to
/// name.
fn copy_while_rising<T: Float>(
    y: &Column,
    scale: Scale,
    rows: Range<usize>,
    output: &mut [T],
) -> bool {
    let (mut buffer, mut latest) = (
        [0.0; BLOCK],
        rows.start.checked_sub(1).map_or(f64::NEG_INFINITY, |row| y.get(row) * scale.factor),
    );
    blocks(rows).zip(output.chunks_mut(BLOCK)).all(|(rows, output)| {
        let values = &mut buffer[..rows.len()];
        let is_valid = scale.read(y, rows.start, values, Domain::Real).is_ok();
        let rises = latest <= values[0] && !simd::any(values, &values[1..], |a, b| a > b);
        latest = values[values.len() - 1];
        simd::map(values, output, move |value| T::nearest(scale.undo(value)));
        is_valid && rises
    })
}

fn pool_rows(
    y: (&Column, Scale),
    weight: Option<(&Column, Scale)>,
    rows: Range<usize>,
) -> Result<Vec<Run>> {
    let read =
        |(column, scale): (&Column, Scale), domain, rows: Range<usize>, output: &mut Vec<f64>| {
            output.resize(rows.len(), 0.0);
            let mut blocks = rows.step_by(BLOCK).zip(output.chunks_mut(BLOCK));
            blocks.try_for_each(|(start, block)| scale.read(column, start, block, domain))
        };
    let (mut chunk, mut runs) = (Chunk::default(), Vec::with_capacity(32));
    for start in rows.clone().step_by(Chunk::ROWS) {
        let chunk_rows = start..rows.end.min(start + Chunk::ROWS);
        read(y, Domain::Real, chunk_rows.clone(), &mut chunk.sums)?;
        if let Some(weight) = weight {
            read(weight, Domain::Weight, chunk_rows.clone(), &mut chunk.weights)?;
            simd::update(&mut chunk.sums, &chunk.weights, |label, weight| label * weight);
        }
        chunk.cut(0..chunk_rows.len(), |run, _| {
            push(&mut runs, Run { start: start + run.start, ..run })
        });
        // Values that mostly rise keep a run each; growing to that by doubling would cost more than
        // the fit.
        if runs.len() > Chunk::ROWS / 4 && runs.capacity() < rows.len() {
            let few = std::mem::replace(&mut runs, memory::with_capacity(rows.len()));
            runs.extend(few);
        }
    }
    Ok(runs)
}

/// One task's runs, less the first `skipped`, which have joined earlier ones.
struct Stack {
    runs: Vec<Run>,
    skipped: usize,
}

impl Stack {
    fn live(&self) -> &[Run] {
        &self.runs[self.skipped..]
    }
}

/// Pools across the seams between tasks, leaving all other runs where they are. No stack is left
/// empty.
fn join_stacks(tasks: Vec<Vec<Run>>) -> Vec<Stack> {
    let mut stacks: Vec<Stack> = Vec::with_capacity(tasks.len());
    for mut runs in tasks.into_iter().filter(|runs| !runs.is_empty()) {
        let mut skipped = 0;
        loop {
            let seam = runs[skipped];
            if let Some(earlier) = stacks.last_mut()
                && let Some(last) = earlier.runs.pop_if(|last| last.mean() >= seam.mean())
            {
                runs[skipped] = last.joined(seam);
                stacks.pop_if(|stack| stack.live().is_empty());
            } else if let Some(next) =
                runs.get_mut(skipped + 1).filter(|next| seam.mean() >= next.mean())
            {
                *next = seam.joined(*next);
                skipped += 1;
            } else {
                break;
            }
        }
        stacks.push(Stack { runs, skipped });
    }
    stacks
}

fn fill<T: Float>(stacks: &[Stack], rows: Range<usize>, output: &mut [T], scale: Scale) {
    let ends = stacks.iter().skip(1).map(|stack| stack.live()[0].start).chain([usize::MAX]);
    for (stack, end) in stacks.iter().zip(ends).filter(|&(_, end)| end > rows.start) {
        let first = stack.live().partition_point(|run| run.start <= rows.start).saturating_sub(1);
        for (run, covered) in
            extents(&stack.live()[first..], end).take_while(|(run, _)| run.start < rows.end)
        {
            let covered =
                covered.start.max(rows.start) - rows.start..covered.end.min(rows.end) - rows.start;
            output[covered].fill(T::nearest(scale.undo(run.mean())));
        }
    }
}
