//! Field-ECE and Field-RCE (Pan et al. 2020): the error within each value of a field.

use fearless_simd::{f64x8, prelude::*};

use super::on_probabilities;
use crate::bins::{BinSums, KeyNumbers, sum_tables};
use crate::columns::{BLOCK, Rows, Term, Vectors, blocks};
use crate::keys::Keys;
use crate::simd::{self, LANES, memory, vectorized};
use crate::tally::Sums;
use crate::{Error, Result, tuned};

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
    with_numbers(rows, segments, |rows, numbers| {
        let keys = sum_tables(rows, numbers.count, |range, table: &mut [Sums]| {
            let mut keys = [0; BLOCK];
            rows.for_each_block(range, |block| {
                numbers.read(block.start, &mut keys[..block.len])?;
                Sums::add_rows(block, &keys[..block.len], table);
                Ok(())
            })
        })?;
        rows.require_weight(keys.iter().any(|key| key.weight > 0.0).into())?;
        Ok(field_errors_of(keys, eps))
    })
}

/// [`FieldErrors::ece`] alone, which needs one sum for each key in place of three.
pub fn field_ece(rows: &Rows, segments: &[Keys]) -> Result<f64> {
    with_numbers(rows, segments, |rows, numbers| {
        // With few keys, neighbouring rows go to different copies, and do not wait for each other.
        let copy_bits = u32::from(numbers.count <= tuned(1 << 10, 4));
        let places = numbers.count << copy_bits;
        // The last place holds the total weight.
        let mut gaps = sum_tables(rows, places + 1, |range, table: &mut [f64]| {
            let mut gaps = Gaps { table, keys: [0; Gaps::ROWS], done: 0, later: &[] };
            for start in range.clone().step_by(Gaps::ROWS) {
                let stretch = start..range.end.min(start + Gaps::ROWS);
                for rows in blocks(0..stretch.len()) {
                    numbers.read(start + rows.start, &mut gaps.keys[rows])?;
                }
                if copy_bits > 0 {
                    let keys = &mut gaps.keys[..stretch.len()];
                    vectorized!((0..).zip(keys).for_each(|(i, key)| *key = *key << 1 | i & 1));
                }
                gaps.done = 0;
                gaps.later = numbers.wide_keys(start + 2 * Gaps::ROWS..start + 3 * Gaps::ROWS);
                let [weight, ..] = rows.sweep(stretch, &mut gaps)?;
                gaps.table[places] += weight;
            }
            Ok(())
        })?;
        let weight = gaps.swap_remove(places);
        if copy_bits > 0 {
            gaps = gaps.as_chunks().0.iter().map(|[even, odd]| even + odd).collect();
        }
        rows.require_weight(weight)?;
        simd::apply(&mut gaps, f64::abs);
        Ok(simd::sum(&gaps) / weight)
    })
}

/// Adds each row's weight × (label − score) to its key's place in `table`.
struct Gaps<'t> {
    table: &'t mut [f64],
    /// Those of the rows being swept, and then valid leftovers for the padding.
    keys: [u32; Gaps::ROWS],
    /// How many vectors of those have been added.
    done: usize,
    /// Keys to prefetch meanwhile.
    later: &'t [u64],
}

impl Gaps<'_> {
    const ROWS: usize = tuned(2 * BLOCK, BLOCK);
}

impl Term for Gaps<'_> {
    #[inline(always)]
    fn add<S: Simd>(&mut self, sum: f64x8<S>, rows: Vectors<S>) -> f64x8<S> {
        if !self.later.is_empty() {
            memory::prefetch(self.later, self.done * LANES);
        }
        let mut gaps = [0.0; LANES];
        (rows.weight * (rows.label - rows.score)).store_array(&mut gaps);
        let (keys, table) = (&self.keys.as_chunks::<LANES>().0[self.done], &mut *self.table);
        keys.iter().zip(&gaps).for_each(|(&key, gap)| table[key as usize] += gap);
        self.done += 1;
        sum
    }
}

fn with_numbers<T>(
    rows: &Rows,
    segments: &[Keys],
    job: impl Fn(&Rows, &KeyNumbers) -> Result<T>,
) -> Result<T> {
    if segments.is_empty() {
        return Err(Error::Invalid("segments has no fields".into()));
    }
    on_probabilities(rows, |rows| {
        KeyNumbers::with(segments, rows.score, |numbers| job(rows, numbers))
    })
}
