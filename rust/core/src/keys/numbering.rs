//! Numbering the keys of many rows on all threads.

use crate::columns::{BLOCK, blocks};
use crate::simd::memory;
use crate::{Result, threads, tuned};

/// Rows of keys that are worth a thread.
const GRAIN: usize = tuned(1 << 14, 8);

/// A catalogue of the keys of `len` rows, grown from `empty`, and each row's number in it.
///
/// Each thread numbers a stretch of rows in a catalogue of its own, with a reader from
/// `new_reader`. The first catalogue then absorbs the others. Numbers follow first appearance, so
/// they do not depend on where the stretches meet.
pub(super) fn number_rows<C, R>(
    len: usize,
    empty: &C,
    new_reader: impl Fn() -> R + Sync,
    absorb: impl Fn(&mut C, &C) -> Result<Vec<u32>>,
) -> Result<(C, Vec<u32>)>
where
    C: Clone + Send + Sync,
    R: FnMut(&mut C, usize, &mut [u32]) -> Result<()>,
{
    let mut numbers = memory::zeroed::<u32>(len);
    let stretches = threads::split(0..len, threads::num_threads().min(len / GRAIN));
    let lengths = || stretches.clone().map(|rows| rows.len());
    let catalogues = threads::map(
        stretches.clone().zip(threads::pieces(&mut numbers, lengths())),
        |(rows, numbers)| {
            let (mut catalogue, mut read) = (empty.clone(), new_reader());
            for (rows, numbers) in blocks(rows).zip(numbers.chunks_mut(BLOCK)) {
                threads::checkpoint()?;
                read(&mut catalogue, rows.start, numbers)?;
            }
            Ok(catalogue)
        },
    )?;
    let mut catalogues = catalogues.into_iter();
    let mut merged = catalogues.next().unwrap_or_else(|| empty.clone());
    for (catalogue, numbers) in catalogues.zip(threads::pieces(&mut numbers, lengths()).skip(1)) {
        threads::checkpoint()?;
        let merged_numbers = absorb(&mut merged, &catalogue)?;
        threads::map(numbers.chunks_mut(16 * GRAIN), |numbers| {
            numbers.iter_mut().for_each(|number| *number = merged_numbers[*number as usize]);
            Ok(())
        })?;
    }
    Ok((merged, numbers))
}
