//! Labels that name two classes, and probabilities with a column for each.

use crate::columns::{BLOCK, Column, Domain, blocks};
use crate::simd::vectorized;
use crate::{Error, Result, threads, tuned};

const GRAIN: usize = tuned(1 << 17, 24);

/// The lesser and the greater label, equal if there is only one. `None` unless the column holds one
/// or two distinct values, both whole numbers.
pub fn two_classes(labels: &Column) -> Result<Option<(i64, i64)>> {
    const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;
    let found = threads::map(threads::spans(labels.len(), GRAIN), |rows| {
        let (mut buffer, mut classes) = ([0.0; BLOCK], Vec::with_capacity(3));
        for rows in blocks(rows) {
            let block = &mut buffer[..rows.len()];
            labels.read(rows.start, block, Domain::Real)?;
            while let Some(label) = first_outside(block, &classes) {
                classes.push(label);
                if classes.len() > 2 {
                    return Ok(classes);
                }
            }
        }
        Ok(classes)
    })?;
    let mut classes = found.concat();
    classes.sort_by(f64::total_cmp);
    classes.dedup();
    let whole = classes.iter().all(|label| label.fract() == 0.0 && label.abs() < EXACT_INTEGERS);
    Ok((whole && matches!(classes.len(), 1 | 2))
        .then(|| (classes[0] as i64, classes[classes.len() - 1] as i64)))
}

/// The first of `labels` that is none of up to two `classes`.
fn first_outside(labels: &[f64], classes: &[f64]) -> Option<f64> {
    let (Some(&first), Some(&last)) = (classes.first(), classes.last()) else {
        return labels.first().copied();
    };
    let is_new = |label: f64| (label != first) & (label != last);
    let new_labels = vectorized!(labels.iter().map(|&label| u64::from(is_new(label))).sum::<u64>());
    (new_labels > 0).then(|| labels.iter().copied().find(|&label| is_new(label))).flatten()
}

/// Writes the probability that each row gives to its own class, and to the other. `pairs` holds the
/// negative class's and then the positive's for each row, which must add up to 1 within
/// `tolerance`.
///
/// # Panics
/// If an output is not as long as `labels`.
pub fn split_by_label<T: crate::Float>(
    labels: &Column,
    pairs: &Column,
    tolerance: f64,
    [own, other]: [&mut [T]; 2],
) -> Result<()> {
    assert!(own.len() == labels.len() && other.len() == labels.len());
    if pairs.len() != 2 * labels.len() {
        return Err(Error::Invalid(format!("{} needs two values for each label", pairs.name())));
    }
    let tasks = threads::spans(labels.len(), GRAIN.max(labels.len() / 64));
    let lengths = tasks.clone().map(|rows| rows.len());
    let outputs = threads::pieces(own, lengths.clone()).zip(threads::pieces(other, lengths));
    threads::map(tasks.zip(outputs), |(rows, (own, other))| {
        let (mut label_buffer, mut pair_buffer) = ([0.0; BLOCK], [0.0; BLOCK]);
        let outputs = own.chunks_mut(BLOCK / 2).zip(other.chunks_mut(BLOCK / 2));
        for (start, (own, other)) in rows.step_by(BLOCK / 2).zip(outputs) {
            let block = &mut label_buffer[..own.len()];
            let values = &mut pair_buffer[..2 * own.len()];
            labels.read(start, block, Domain::Label)?;
            pairs.read(2 * start, values, Domain::Probability)?;
            let rows = block.iter().zip(values.as_chunks::<2>().0);
            let strays = vectorized!({
                let mut strays = 0u64;
                for ((own, other), (&label, &[negative, positive])) in
                    own.iter_mut().zip(other).zip(rows)
                {
                    *own = T::nearest(if label > 0.0 { positive } else { negative });
                    *other = T::nearest(if label > 0.0 { negative } else { positive });
                    strays += u64::from((negative + positive - 1.0).abs() > tolerance);
                }
                strays
            });
            if strays > 0 {
                return Err(Error::Invalid(format!("rows of {} must add up to 1", pairs.name())));
            }
        }
        Ok(())
    })?;
    Ok(())
}
