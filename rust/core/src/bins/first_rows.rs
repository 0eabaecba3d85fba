//! Telling apart keys that are too many for a dictionary to stay in the cache.
//!
//! A row is known by the first row that has its key. Rows are partitioned by a hash of the key, and
//! each part finds the first row of each hash in a small table. An integer is its own hash; a text
//! is then compared with that row's.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bytemuck::Zeroable;

use crate::columns::{BLOCK, Column, blocks, sample_rows};
use crate::keys::{
    FIRST_VALUE, GroupIds, IdTable, KeyValues, Keys, MISSING, Texts, same_text, text_id,
};
use crate::limits::{MAX_GROUPS, MAX_KEY_BYTES};
use crate::ranking::{Partition, Staging, counts_to_starts, part_of};
use crate::simd::{memory, set_bits, vectorized};
use crate::{Result, threads, tuned};

const LEAST_ROWS: usize = tuned(1 << 18, 32);
const PART_ROWS: usize = tuned(1 << 15, 16);
const GRAIN: usize = tuned(1 << 16, 16);
/// A dictionary is quicker for fewer integers than this.
const MANY_INTEGERS: usize = tuned(1 << 15, 8);
/// In place of a code, for a row with the key of the row before it.
const REPEAT: u32 = 0;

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
        && let Some(FirstRows(codes)) = FirstRows::of(keys)?
    {
        return Ok(GroupIds::FirstRows(codes, keys.present_kind(), texts));
    }
    GroupIds::new(keys, scores)
}

/// For each row, `FIRST_VALUE` plus the first row that has its key; or `MISSING`.
pub(super) struct FirstRows(Vec<u32>);

impl FirstRows {
    /// `None` if the keys are better left to a dictionary.
    pub fn of(keys: &Keys) -> Result<Option<Self>> {
        let Some(len) = keys.rows().filter(|len| (LEAST_ROWS..=MAX_GROUPS).contains(len)) else {
            return Ok(None);
        };
        match &keys.values {
            KeyValues::Texts(texts) if are_many(len, 0, |row| text_id(texts.text(row), 0)) => {
                let found = Self::by_hash(len, |start, hashes, absent| {
                    let block = &mut [&[][..]; BLOCK][..hashes.len()];
                    texts.read(start, block)?;
                    hashes.iter_mut().zip(block).for_each(|(hash, text)| *hash = text_id(text, 0));
                    Ok(keys.read_absent(start, absent))
                })?;
                // Should two keys ever share a hash, the dictionary tells them apart. It also
                // refuses one that is too long.
                Ok(all_match(*texts, &found.0)?.then_some(found))
            }
            KeyValues::Numbers(column) => {
                let read = |start, words: &mut [u64], absent: &mut [bool]| {
                    keys.read_words(column, start, words, absent)
                };
                let word = |row| {
                    // A bad key is refused when all are read.
                    let mut word = [0];
                    read(row, &mut word, &mut [false]).map_or(0, |_| word[0])
                };
                are_many(len, MANY_INTEGERS, word).then(|| Self::by_hash(len, read)).transpose()
            }
            _ => Ok(None),
        }
    }

    /// `read` gives the hashes of up to a block of rows, and marks those that have no key.
    fn by_hash(
        len: usize,
        read: impl Fn(usize, &mut [u64], &mut [bool]) -> Result<bool> + Sync,
    ) -> Result<Self> {
        let codes: Vec<_> = memory::zeroed::<u32>(len).into_iter().map(AtomicU32::new).collect();
        let parts = len / PART_ROWS + 1;
        let stage = |range: Range<usize>, staging: &mut Staging<Hashed>| {
            let (mut hashes, mut absent, mut heads) = ([0; BLOCK], [false; BLOCK], [0u32; BLOCK]);
            let mut any_repeat = false;
            for rows in blocks(range) {
                let (hashes, absent) = (&mut hashes[..rows.len()], &mut absent[..rows.len()]);
                read(rows.start, hashes, absent)?;
                // The rows of a request or a session are mostly adjacent, and only the first of
                // such a run is staged.
                let (first, mut count, mut before) = (rows.start as u32, 0, (0, true));
                for (i, ((code, &hash), &absent)) in
                    (0..).zip(codes[rows].iter().zip(&*hashes).zip(&*absent))
                {
                    let repeats = (hash == before.0) & !before.1 & !absent;
                    let own = if repeats { REPEAT } else { FIRST_VALUE + first + i };
                    code.store(if absent { MISSING } else { own }, Relaxed);
                    heads[count % BLOCK] = i;
                    count += usize::from(!(repeats | absent));
                    (before, any_repeat) = ((hash, absent), any_repeat | repeats);
                }
                let heads = heads[..count]
                    .iter()
                    .map(|&i| Hashed { hash: hashes[i as usize], row: first + i });
                staging.parts.extend(heads.clone().map(|head| part_of(head.hash, parts as u32)));
                staging.entries.extend(heads);
            }
            Ok(any_repeat)
        };
        let (partition, repeats) = Partition::build(0..len, parts, len, stage)?;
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
        let mut codes: Vec<u32> = codes.into_iter().map(AtomicU32::into_inner).collect();
        if repeats.contains(&true) {
            for row in 1..len {
                if codes[row] == REPEAT {
                    codes[row] = codes[row - 1];
                }
            }
        }
        Ok(Self(codes))
    }

    /// Each row's number, from 0 in order of first appearance; the first row of each number; and
    /// the number of the missing key, if a row has that.
    pub fn into_numbers(self) -> Result<(Vec<u32>, Vec<u32>, Option<usize>)> {
        let Self(mut codes) = self;
        let first_missing = codes.iter().position(|&code| code == MISSING).map(|row| row as u32);
        let first_of = move |code: u32| match code {
            MISSING => first_missing.unwrap_or(0),
            _ => code - FIRST_VALUE,
        };
        // A number is the count of first rows before its own, which a bit for each row gives.
        let mut marks = vec![0u64; codes.len().div_ceil(64)];
        threads::map(threads::spans_of(&mut marks, GRAIN.div_ceil(64)), |(words, marks)| {
            for (word, marks) in words.zip(marks) {
                let own = codes[64 * word..].iter().take(64).zip(64 * word as u32..);
                *marks = own.fold(0, |marks, (&code, row)| {
                    marks | u64::from(first_of(code) == row) << (row % 64)
                });
            }
            Ok(())
        })?;
        let mut before: Vec<u32> = marks.iter().map(|marks| marks.count_ones()).collect();
        let mut firsts = memory::with_capacity(counts_to_starts(&mut before, 0) as usize);
        for (word, &marks) in (0..).zip(&marks) {
            firsts.extend(set_bits(marks).map(|bit| 64 * word + bit));
        }
        let number = |first: u32| {
            let word = first as usize / 64;
            before[word] + (marks[word] & ((1 << (first % 64)) - 1)).count_ones()
        };
        threads::fill(&mut codes, |_, codes| {
            vectorized!(codes.iter_mut().for_each(|code| *code = number(first_of(*code))));
        })?;
        Ok((codes, firsts, first_missing.map(|row| number(row) as usize)))
    }
}

/// Whether, to judge by a sample of `len` rows, a fair share have keys that are rare, and there are
/// at least `least` of those.
fn are_many(len: usize, least: usize, hash: impl Fn(usize) -> u64) -> bool {
    let mut sample: Vec<u64> = sample_rows(len, 1 << 13).map(hash).collect();
    sample.sort_unstable();
    let seen = |times| sample.chunk_by(|a, b| a == b).filter(|same| same.len() == times).count();
    let (once, twice) = (seen(1), seen(2));
    // Chao's estimate of the keys that the sample missed.
    once > sample.len() / 8 && once * once / (2 * twice + 1) >= least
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
