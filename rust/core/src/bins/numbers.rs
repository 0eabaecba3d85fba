//! Keys as positions in a table.
//!
//! Small whole numbers are their own positions, which saves a dictionary and a pass. A sample says
//! whether the keys look like that; if a row then proves it wrong, the job starts over.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::columns::{BLOCK, Column, sample_rows};
use crate::keys::{GroupIds, Key, KeyValues, Keys, Segments};
use crate::simd::vectorized;
use crate::{Error, Result, tuned};

enum Source<'a> {
    Own { ids: GroupIds<'a>, too_large: AtomicBool },
    Listed(Vec<u32>),
}

/// A number for each row, the same where the keys are.
pub(crate) struct KeyNumbers<'a> {
    source: Source<'a>,
    /// Every number is below this. Not all need occur.
    pub count: usize,
    /// The number of the rows whose only key is missing.
    pub missing: usize,
}

impl<'a> KeyNumbers<'a> {
    /// Runs `job` on the numbers of each combination of `keys`, which must pair with `scores`.
    pub fn with<T>(
        keys: &'a [Keys<'a>],
        scores: &Column,
        mut job: impl FnMut(&Self) -> Result<T>,
    ) -> Result<T> {
        if let [keys] = keys
            && let Some(own) = Self::own(keys, scores)?
        {
            let result = job(&own);
            if !matches!(&own.source, Source::Own { too_large, .. } if too_large.load(Relaxed)) {
                return result;
            }
        }
        let (segments, numbers) =
            Segments::for_columns(keys, scores)?.number_rows(keys, scores.len())?;
        let count = segments.tuples.len() + 1;
        let is_missing = |&number: &usize| segments.key(number as u32, 0) == Key::Missing;
        let missing = if keys.len() == 1 { (1..count).find(is_missing) } else { None };
        job(&Self { source: Source::Listed(numbers), count, missing: missing.unwrap_or(0) })
    }

    fn own(keys: &'a Keys<'a>, scores: &Column) -> Result<Option<Self>> {
        if !matches!(keys.values, KeyValues::Numbers(_)) {
            return Ok(None);
        }
        let (ids, len) = (GroupIds::new(keys, scores)?, scores.len());
        let id_of = |row| {
            let (mut id, mut absent) = ([0], [false]);
            ids.read(row, &mut id, &mut absent).is_ok_and(|_| !absent[0]).then_some(id[0])
        };
        let largest = sample_rows(len, (len / 64).clamp(16, 2048)).filter_map(id_of).max();
        let largest = largest.unwrap_or(0);
        let count = largest.saturating_add(largest / 4 + tuned(16, 2) as u64);
        let source = Source::Own { ids, too_large: AtomicBool::new(false) };
        let is_small = count <= (len / 8).clamp(64, 1 << 24) as u64;
        Ok(is_small.then_some(Self { source, count: count as usize, missing: 0 }))
    }

    /// The numbers of up to a block of rows, from `start` on.
    pub fn read(&self, start: usize, numbers: &mut [u32]) -> Result<()> {
        let len = numbers.len();
        let (source, too_large) = match &self.source {
            Source::Own { ids, too_large } => (ids, too_large),
            Source::Listed(all) => {
                numbers.copy_from_slice(&all[start..][..len]);
                return Ok(());
            }
        };
        let (ids, absent) = (&mut [0; BLOCK][..len], &mut [false; BLOCK][..len]);
        let any_absent = source.read(start, ids, absent)?;
        if any_absent {
            ids.iter_mut().zip(&*absent).for_each(|(id, &absent)| *id *= u64::from(!absent));
        }
        let largest = vectorized!({
            let mut largest = 0;
            for (number, &id) in numbers.iter_mut().zip(&*ids) {
                *number = (id as u32).wrapping_add(1);
                largest = id.max(largest);
            }
            largest
        });
        if largest >= self.count as u64 - 1 {
            too_large.store(true, Relaxed);
            return Err(Error::Invalid("a key is larger than the sample led to expect".into()));
        }
        if any_absent {
            numbers
                .iter_mut()
                .zip(absent)
                .for_each(|(number, absent)| *number *= u32::from(!*absent));
        }
        Ok(())
    }
}
