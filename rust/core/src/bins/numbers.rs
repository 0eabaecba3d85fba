//! Keys as positions in a table.
//!
//! Small integers are their own positions, which saves a dictionary and a pass. A sample says
//! whether the keys look like that; if a row then proves it wrong, the job starts over. Other keys
//! are numbered in order of first appearance.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::Zeroable;

use super::first_rows::FirstRows;
use crate::columns::{BLOCK, Column, Values, blocks};
use crate::keys::{Key, KeyValues, Keys, Role, Segments};
use crate::ranking::counts_to_starts;
use crate::simd::memory;
use crate::{Error, Result, threads, tuned};

enum Source<'a> {
    Own { column: &'a Column<'a>, too_large: AtomicBool },
    Listed(Vec<u32>, Legend),
}

/// What says which keys a number stands for.
enum Legend {
    Catalogue(Segments),
    /// The first row of each number.
    Rows(Vec<u32>),
}

/// A number for each row, the same where the keys are.
pub(crate) struct KeyNumbers<'a> {
    source: Source<'a>,
    /// Every number is below this. Not all need occur.
    pub count: usize,
    /// The number of the rows whose only key is missing.
    pub missing: Option<usize>,
}

impl<'a> KeyNumbers<'a> {
    /// Runs `job` on the numbers of each combination of `keys`, which must pair with `scores`.
    pub fn with<T>(
        keys: &'a [Keys<'a>],
        scores: &Column,
        mut job: impl FnMut(&Self) -> Result<T>,
    ) -> Result<T> {
        keys.iter().try_for_each(|keys| keys.pair_with(scores))?;
        if let Some(own) = Self::own(keys) {
            let result = job(&own);
            if !matches!(&own.source, Source::Own { too_large, .. } if too_large.load(Relaxed)) {
                return result;
            }
        }
        if let [keys] = keys
            && let Some(first_rows) = FirstRows::of(keys)?
        {
            let (numbers, firsts, missing) = first_rows.into_numbers()?;
            let (count, source) = (firsts.len(), Source::Listed(numbers, Legend::Rows(firsts)));
            return job(&Self { source, count, missing });
        }
        let (segments, numbers) =
            Segments::for_columns(keys, scores)?.number_rows(Role::Groups, keys, scores.len())?;
        let count = segments.tuples.len() + 1;
        let is_missing = |&number: &usize| segments.key(number as u32, 0) == Key::Missing;
        let missing = if keys.len() == 1 { (1..count).find(is_missing) } else { None };
        job(&Self { source: Source::Listed(numbers, Legend::Catalogue(segments)), count, missing })
    }

    fn own(keys: &'a [Keys<'a>]) -> Option<Self> {
        const SAMPLED_BLOCKS: usize = tuned(8, 2);
        let [Keys { values: KeyValues::Numbers(column), missing, .. }] = keys else { return None };
        if missing.is_some_and(|missing| missing.count() > 0) || column.is_float() {
            return None;
        }
        let len = column.len();
        let (most, mut largest) = (len.clamp(tuned(4096, 8), 1 << 30) as u32, 0);
        let numbers = &mut [0; BLOCK][..len.min(BLOCK)];
        let (samples, last) = (len.div_ceil(BLOCK).min(SAMPLED_BLOCKS), len - numbers.len());
        for sample in 0..samples {
            column.read_small(last * sample / (samples - 1).max(1), most, numbers).then_some(())?;
            largest = numbers.iter().fold(largest, |largest, &number| number.max(largest));
        }
        let margin =
            if len > SAMPLED_BLOCKS * BLOCK { largest / 4 + tuned(16, 0) as u32 } else { 0 };
        let source = Source::Own { column, too_large: AtomicBool::new(false) };
        Some(Self { source, count: (largest + margin + 1) as usize, missing: None })
    }

    /// The combinations of `keys` that have the given `numbers`, in that order. The rest is as for
    /// [`Self::with`].
    pub fn catalogue(&self, keys: &[Keys], scores: &Column, numbers: &[u32]) -> Result<Segments> {
        let mut catalogue = Segments::for_columns(keys, scores)?;
        for &number in numbers {
            match &self.source {
                Source::Own { .. } => catalogue.add(|_| Key::Integer(number.into())),
                Source::Listed(_, Legend::Catalogue(all)) => {
                    catalogue.add(|field| all.key(number, field))
                }
                Source::Listed(_, Legend::Rows(firsts)) => {
                    let key = keys[0].key(firsts[number as usize] as usize)?;
                    catalogue.add(|_| key)
                }
            };
        }
        // Only keys that have changed since they were numbered can be fewer.
        if catalogue.tuples.len() == numbers.len() { Ok(catalogue) } else { Err(Error::OutOfScale) }
    }

    /// Refuses the first row that lacks its one key, which errors call `argument`.
    pub fn require_present(&self, argument: &str) -> Result<()> {
        let (Some(missing), Source::Listed(numbers, _)) = (self.missing, &self.source) else {
            return Ok(());
        };
        let row = numbers.iter().position(|&number| number as usize == missing).unwrap_or(0);
        Err(Error::bad_value(argument, row, "missing", "drop or fill the rows that have no key"))
    }

    /// What `describe` makes of each of `len` rows, a block at a time, in order of number and then
    /// of row; and where each number's rows start, and then where the last one's end.
    pub fn sort<T: Zeroable + Copy>(
        &self,
        len: usize,
        mut describe: impl FnMut(Range<usize>, &mut [T]) -> Result<()>,
    ) -> Result<(Vec<T>, Vec<usize>)> {
        let (mut numbers, mut described) = ([0; BLOCK], [T::zeroed(); BLOCK]);
        let mut bounds = memory::zeroed::<usize>(self.count + 1);
        let cursors = &mut bounds[1..];
        for rows in blocks(0..len) {
            self.read(rows.start, &mut numbers[..rows.len()])?;
            numbers[..rows.len()].iter().for_each(|&number| cursors[number as usize] += 1);
        }
        counts_to_starts(cursors, 0);
        let mut sorted = memory::zeroed::<T>(len);
        for rows in blocks(0..len) {
            threads::checkpoint()?;
            self.read(rows.start, &mut numbers[..rows.len()])?;
            describe(rows.clone(), &mut described[..rows.len()])?;
            for (&item, &number) in described.iter().zip(&numbers[..rows.len()]) {
                let Some(place) = sorted.get_mut(cursors[number as usize]) else {
                    return Err(Error::OutOfScale);
                };
                *place = item;
                cursors[number as usize] += 1;
            }
        }
        // Only keys that change between the passes fail either check.
        if bounds.is_sorted() { Ok((sorted, bounds)) } else { Err(Error::OutOfScale) }
    }

    /// Stretches of about `grain` of the `len` rows that split no key's rows; `None` unless the
    /// numbers are in order, so that those are adjacent.
    pub fn stretches(&self, len: usize, grain: usize) -> Result<Option<Vec<Range<usize>>>> {
        let is_sorted = AtomicBool::new(true);
        let first_changes = threads::map(threads::spans(len, grain), |range| {
            let (mut numbers, mut change) = ([0; BLOCK], None);
            // Each block begins with the last row of the one before.
            for start in (range.start.saturating_sub(1)..range.end - 1).step_by(BLOCK - 1) {
                if !is_sorted.load(Relaxed) {
                    break;
                }
                let numbers = &mut numbers[..BLOCK.min(range.end - start)];
                self.read(start, numbers)?;
                if !numbers.is_sorted() {
                    is_sorted.store(false, Relaxed);
                }
                change = change
                    .or_else(|| Some(start + numbers.iter().position(|&own| own != numbers[0])?));
            }
            Ok(change)
        })?;
        let ends = first_changes.into_iter().skip(1).flatten().chain([len]);
        Ok(is_sorted.into_inner().then(|| threads::ending_at(ends).collect()))
    }

    /// Where among `rows` each run of one number starts, and then where the last one ends.
    pub fn runs(&self, rows: Range<usize>) -> Result<Vec<usize>> {
        let (mut bounds, mut numbers, mut before) = (Vec::new(), [0; BLOCK], None);
        for block in blocks(rows.clone()) {
            self.read(block.start, &mut numbers[..block.len()])?;
            for (row, &number) in block.zip(&numbers) {
                bounds.extend((before.replace(number) != Some(number)).then_some(row - rows.start));
            }
        }
        bounds.push(rows.len());
        Ok(bounds)
    }

    /// The numbers at some `positions` in up to a block of `rows`. Unlike [`Self::read`] this checks
    /// nothing, so one may be [`Self::count`] or more.
    pub fn gather(&self, rows: Range<usize>, positions: &[u16], numbers: &mut [f64]) {
        match &self.source {
            Source::Own { column, .. } => column.gather(rows, positions, numbers),
            Source::Listed(all, _) => {
                for (number, &i) in numbers.iter_mut().zip(positions) {
                    *number = all[rows.start + usize::from(i)].into();
                }
            }
        }
    }

    /// The keys of `rows`, to be prefetched, if they are 64-bit integers in one piece.
    pub fn wide_keys(&self, rows: Range<usize>) -> &[u64] {
        let Source::Own { column, .. } = self.source else { return &[] };
        match (rows.end <= column.len()).then(|| column.within_one_chunk(rows)).flatten() {
            Some(Values::I64(keys)) => bytemuck::cast_slice(keys),
            Some(Values::U64(keys)) => keys,
            _ => &[],
        }
    }

    /// The numbers of up to a block of rows, from `start` on.
    pub fn read(&self, start: usize, numbers: &mut [u32]) -> Result<()> {
        match &self.source {
            Source::Listed(all, _) => numbers.copy_from_slice(&all[start..][..numbers.len()]),
            Source::Own { column, too_large } => {
                if !column.read_small(start, self.count as u32 - 1, numbers) {
                    too_large.store(true, Relaxed);
                    return Err(Error::Invalid("a key is larger than the sampled ones".into()));
                }
            }
        }
        Ok(())
    }
}
