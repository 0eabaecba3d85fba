//! Ids for text keys that are too many for a dictionary to stay in the cache.
//!
//! A row's id is the first row that has its key. Rows are partitioned by a hash of the key, and
//! each part finds the first row of each hash in a small table. Every key is then compared with
//! that row's.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bytemuck::Zeroable;

use super::grouping::{PART_ROWS, part_of};
use crate::columns::{BLOCK, Column, blocks, sample_rows};
use crate::keys::{
    FIRST_VALUE, GroupIds, IdTable, KeyValues, Keys, MISSING, Texts, same_text, text_id,
};
use crate::limits::MAX_KEY_BYTES;
use crate::ranking::{Partition, Staging};
use crate::simd::memory;
use crate::{Result, threads, tuned};

const LEAST_ROWS: usize = tuned(1 << 18, 32);
const GRAIN: usize = tuned(1 << 16, 16);

#[derive(Clone, Copy, Zeroable)]
#[repr(C, packed(4))]
struct Hashed {
    hash: u64,
    row: u32,
}

/// The ids of `keys`, which must pair with the rows of `scores`.
pub(crate) fn group_ids<'a>(keys: &'a Keys<'a>, scores: &Column) -> Result<GroupIds<'a>> {
    keys.pair_with(scores)?;
    if let KeyValues::Texts(texts) = keys.values
        && (LEAST_ROWS..(u32::MAX - FIRST_VALUE) as usize).contains(&texts.count())
        && are_many(texts)
    {
        let codes = first_rows_by_hash(keys, texts)?;
        // Should two keys ever share a hash, the dictionary tells them apart. It also refuses
        // one that is too long.
        if all_match(texts, &codes)? {
            return Ok(GroupIds::FirstRows(codes, keys.present_kind(), texts));
        }
    }
    GroupIds::new(keys, scores)
}

/// Whether, to judge by a sample, a fair share of the rows have keys that are rare.
fn are_many(texts: &dyn Texts) -> bool {
    let mut sample: Vec<u64> =
        sample_rows(texts.count(), 1 << 13).map(|row| text_id(texts.text(row), 0)).collect();
    sample.sort_unstable();
    sample.chunk_by(|a, b| a == b).filter(|same| same.len() == 1).count() > sample.len() / 8
}

/// For each row, `FIRST_VALUE` plus the first row that has its hash; or `MISSING`.
fn first_rows_by_hash(keys: &Keys, texts: &dyn Texts) -> Result<Vec<u32>> {
    let (len, parts) = (texts.count(), texts.count() / PART_ROWS + 1);
    let is_missing = |row| keys.missing.is_some_and(|missing| missing.contains(row));
    let (partition, _) =
        Partition::build(0..len, parts, len, |range, staging: &mut Staging<Hashed>| {
            let mut block = [&[][..]; BLOCK];
            for rows in blocks(range) {
                texts.read(rows.start, &mut block[..rows.len()])?;
                for (row, text) in rows.zip(&block).filter(|(row, _)| !is_missing(*row)) {
                    let hash = text_id(text, 0);
                    staging.push(part_of(hash, parts as u32), Hashed { hash, row: row as u32 });
                }
            }
            Ok(())
        })?;

    let mut codes = memory::with_capacity(len);
    codes.extend((0..len).map(|row| {
        AtomicU32::new(if is_missing(row) { MISSING } else { FIRST_VALUE + row as u32 })
    }));
    threads::map_with(
        0..parts,
        |_| IdTable::<u32>::default(),
        |firsts, part| {
            firsts.clear();
            firsts.reserve(PART_ROWS / 4);
            for run in partition.runs(part) {
                run.iter().for_each(|hashed| memory::prefetch(&codes, hashed.row as usize));
                for &Hashed { hash, row } in run {
                    match firsts.entry(hash) {
                        first @ 0 => *first = FIRST_VALUE + row,
                        first => codes[row as usize].store(*first, Relaxed),
                    }
                }
            }
            Ok(())
        },
    )?;
    Ok(codes.into_iter().map(AtomicU32::into_inner).collect())
}

fn all_match(texts: &dyn Texts, codes: &[u32]) -> Result<bool> {
    let matches = threads::map(threads::spans(codes.len(), GRAIN), |range| {
        let (mut own, mut firsts) = ([&[][..]; BLOCK], [&[][..]; BLOCK]);
        for rows in blocks(range) {
            let (own, firsts) = (&mut own[..rows.len()], &mut firsts[..rows.len()]);
            texts.read(rows.start, own)?;
            // Finding the first rows is a loop of its own, so that the cache misses overlap.
            for ((first, &own), &code) in firsts.iter_mut().zip(&*own).zip(&codes[rows]) {
                *first = code.checked_sub(FIRST_VALUE).map_or(own, |row| texts.text(row as usize));
                memory::prefetch(first, 0);
            }
            let mut pairs = own.iter().zip(&*firsts);
            if !pairs.all(|(own, first)| own.len() <= MAX_KEY_BYTES && same_text(own, first)) {
                return Ok(false);
            }
        }
        Ok(true)
    })?;
    Ok(!matches.contains(&false))
}
