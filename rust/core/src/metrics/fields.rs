//! Field-ECE and Field-RCE (Pan et al. 2020): the error within each value of a field.

use super::on_probabilities;
use crate::bins::{KeyNumbers, tasks};
use crate::columns::{BLOCK, Rows};
use crate::keys::Keys;
use crate::simd::memory;
use crate::tally::{Summary, Sums};
use crate::{Error, Result, threads};

/// The paper's ε for [`FieldErrors::rce`].
pub const DEFAULT_FIELD_EPS: f64 = 0.01;

/// Means over rows of the gap between the predicted and the observed rate of the row's key.
#[derive(Clone, Copy, Debug)]
pub struct FieldErrors {
    /// Of the gap itself.
    pub ece: f64,
    /// Of the gap over the key's observed rate plus ε. NaN if that is zero for any key.
    pub rce: f64,
}

/// The errors of a field, from the sums of each of its keys. Some may have no weight.
pub(crate) fn field_errors_of(keys: impl IntoIterator<Item = Sums>, eps: f64) -> FieldErrors {
    let (mut weight, mut gaps, mut relative_gaps) = (0.0, 0.0, 0.0);
    for key in keys.into_iter().filter(|key| key.weight > 0.0) {
        let (gap, rate) = ((key.positives - key.predicted).abs(), key.observed() + eps);
        weight += key.weight;
        gaps += gap;
        relative_gaps += if rate > 0.0 { gap / rate } else { f64::NAN };
    }
    FieldErrors { ece: gaps / weight, rce: relative_gaps / weight }
}

/// The errors within each combination of the keys in `segments`. A missing key is a value of its
/// own.
pub fn field_errors(rows: &Rows, segments: &[Keys], eps: f64) -> Result<FieldErrors> {
    if !(0.0..=1.0).contains(&eps) {
        return Err(Error::Invalid(format!("eps must lie in [0, 1]; got {eps:?}")));
    }
    if segments.is_empty() {
        return Err(Error::Invalid("segments has no fields".into()));
    }
    on_probabilities(rows, |rows| {
        let keys = KeyNumbers::with(segments, rows.score, |numbers| sum_by_key(rows, numbers))?;
        rows.require_weight(keys.iter().map(|key| key.weight).sum())?;
        Ok(field_errors_of(keys, eps))
    })
}

fn sum_by_key(rows: &Rows, numbers: &KeyNumbers) -> Result<Vec<Sums>> {
    let sum_range = |range| {
        let (mut table, mut keys) = (memory::zeroed::<Sums>(numbers.count), [0; BLOCK]);
        rows.for_each_block(range, |block| {
            let (keys, row) = (&mut keys[..block.len], Sums::of_row(block));
            numbers.read(block.start, keys)?;
            if memory::is_far(&table) {
                memory::prefetch_all(&table, keys);
            }
            keys.iter().enumerate().for_each(|(i, &key)| table[key as usize] += row(i));
            Ok(())
        })?;
        Ok(table)
    };
    let mut total: Vec<Sums> = Vec::new();
    threads::for_each_ordered(tasks(rows, numbers.count), sum_range, |table| {
        if total.is_empty() {
            total = table;
        } else {
            total.iter_mut().zip(table).for_each(|(sums, more)| *sums += more);
        }
        Ok(())
    })?;
    Ok(total)
}
