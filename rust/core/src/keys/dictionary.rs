//! The keys of one field, numbered in order of first appearance.

use std::hash::{BuildHasher, Hasher};

use super::{IdTable, Key, KeyKind, TextList, Texts, same_text};
use crate::columns::{BLOCK, blocks};
use crate::limits::MAX_GROUPS;
use crate::simd::memory;
use crate::{Error, Result};

/// The code of a key that a dictionary does not hold.
pub(crate) const UNSEEN: u32 = 0;
/// The code of the missing key, in every dictionary.
pub(crate) const MISSING: u32 = 1;
/// The code of the first key that is not missing.
pub(crate) const FIRST_VALUE: u32 = 2;

/// Distinct keys of one type, each with a code.
#[derive(Clone, Debug, Default)]
pub struct Dictionary {
    kind: Option<KeyKind>,
    /// Codes by id. The second table holds the integers from 2⁶³ up, whose bits are also those of
    /// the negative ones.
    codes: [IdTable<u32>; 2],
    integers: Vec<i128>,
    texts: TextList,
}

/// Up to this length a text's id is the text itself.
const SHORT_TEXT: usize = 7;

/// The id of a text: its bytes and length if it is short, and otherwise a hash. Two long texts may
/// share a hash; the later one then takes the next `attempt`.
#[inline(always)]
pub(crate) fn text_id(text: &[u8], attempt: u64) -> u64 {
    let len = text.len();
    let word = |at: usize| {
        u64::from(u32::from_le_bytes([text[at], text[at + 1], text[at + 2], text[at + 3]]))
    };
    let byte = |at: usize| u64::from(text[at]) << (8 * at);
    match len {
        0 => 0,
        1..4 => byte(0) | byte(len / 2) | byte(len - 1) | (len as u64) << 56,
        4..=SHORT_TEXT => word(0) | word(len - 4) << (8 * (len - 4)) | (len as u64) << 56,
        _ => {
            let mut hasher = foldhash::fast::FixedState::default().build_hasher();
            hasher.write(text);
            // The crate's own tests keep few bits of the hash, so that texts do collide.
            let hash = hasher.finish() & if cfg!(test) { 3 } else { u64::MAX };
            hash.wrapping_add(attempt) | 0xFF << 56
        }
    }
    // A one-to-one mix, since the table takes ids that differ in a few low bits to be a run.
    .wrapping_mul(0x9E37_79B9_7F4A_7C15)
    .rotate_right(32)
}

impl Dictionary {
    /// The type of the keys; `None` until one that is not missing has been added.
    pub fn kind(&self) -> Option<KeyKind> {
        self.kind
    }

    /// A dictionary for keys of the same type, with none yet.
    pub(crate) fn emptied(&self) -> Self {
        Self { kind: self.kind, ..Self::default() }
    }

    /// One more than the highest code.
    pub(crate) fn code_count(&self) -> usize {
        FIRST_VALUE as usize + self.integers.len() + self.texts.count()
    }

    /// The key with this code.
    pub fn key(&self, code: u32) -> Key<'_> {
        match code.checked_sub(FIRST_VALUE) {
            None => Key::Missing,
            Some(index) if self.integers.is_empty() => Key::Text(self.texts.text(index as usize)),
            Some(index) => Key::Integer(self.integers[index as usize]),
        }
    }

    /// Every key but the missing one, in order of code.
    pub(crate) fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        (FIRST_VALUE..self.code_count() as u32).map(|code| self.key(code))
    }

    /// The type that holds both these keys and those of `kind`, or an error naming `argument`.
    #[inline]
    pub(crate) fn admit(&self, argument: &str, kind: Option<KeyKind>) -> Result<Option<KeyKind>> {
        let (Some(own), Some(other)) = (self.kind, kind) else { return Ok(self.kind.or(kind)) };
        own.unify(other).map(Some).ok_or_else(|| Error::KeyType {
            argument: argument.into(),
            found: other.name(),
            expected: own.name(),
        })
    }

    /// Prepares for keys of `kind`.
    pub(crate) fn accept(&mut self, argument: &str, kind: Option<KeyKind>) -> Result<()> {
        if self.code_count() > FIRST_VALUE as usize + MAX_GROUPS {
            return Err(Error::Invalid(format!(
                "{argument} has more than {MAX_GROUPS} distinct keys"
            )));
        }
        self.kind = self.admit(argument, kind)?;
        Ok(())
    }

    /// The code of `key`, or [`UNSEEN`].
    #[inline]
    pub(crate) fn code(&self, key: Key) -> u32 {
        match key {
            Key::Missing => MISSING,
            Key::Integer(value) => {
                self.codes[usize::from(value > i64::MAX.into())].get(value as u64)
            }
            Key::Text(text) => self.find_text(text, text_id(text, 0)).0,
        }
    }

    /// The code of a text whose first id is `id`, and the id that it has or would get.
    #[inline(always)]
    fn find_text(&self, text: &[u8], mut id: u64) -> (u32, u64) {
        let mut attempt = 0;
        loop {
            let code = self.codes[0].get(id);
            if text.len() <= SHORT_TEXT
                || code == UNSEEN
                || self.texts.text((code - FIRST_VALUE) as usize) == text
            {
                return (code, id);
            }
            attempt += 1;
            id = text_id(text, attempt);
        }
    }

    /// The code of `key`, which is added if it is new. Its type must have been accepted.
    pub(crate) fn add(&mut self, key: Key) -> u32 {
        let next = self.code_count() as u32;
        let code = match key {
            Key::Missing => return MISSING,
            Key::Integer(value) => {
                self.codes[usize::from(value > i64::MAX.into())].entry(value as u64)
            }
            Key::Text(text) => {
                let id = self.find_text(text, text_id(text, 0)).1;
                self.codes[0].entry(id)
            }
        };
        if *code == UNSEEN {
            *code = next;
            match key {
                Key::Integer(value) => self.integers.push(value),
                Key::Text(text) => self.texts.push(text),
                Key::Missing => {}
            }
        }
        *code
    }

    /// Adds the keys of `other`, whose type was accepted, and returns the code here for each of
    /// its.
    pub(crate) fn absorb(&mut self, other: &Self) -> Vec<u32> {
        let mut codes = vec![UNSEEN; other.code_count()];
        codes[MISSING as usize] = MISSING;
        let values = &mut codes[FIRST_VALUE as usize..];
        // Looking texts up a block at a time overlaps their cache misses.
        for rows in blocks(0..other.texts.count()) {
            let texts = &mut [&[][..]; BLOCK][..rows.len()];
            other.texts.read(rows.start, texts).expect("a list is never broken");
            self.look_up_texts::<BLOCK>(texts, &mut values[rows]);
        }
        for (code, key) in values.iter_mut().zip(other.keys()).filter(|(code, _)| **code == UNSEEN)
        {
            *code = self.add(key);
        }
        codes
    }

    /// The codes of a block of integers, given as their low 64 bits.
    pub(crate) fn look_up_integers(&self, words: &[u64], unsigned: bool, codes: &mut [u32]) {
        if unsigned {
            let code = |&word: &u64| self.codes[(word >> 63) as usize].get(word);
            codes.iter_mut().zip(words).for_each(|(slot, word)| *slot = code(word));
        } else {
            self.codes[0].get_all(words, codes);
        }
    }

    /// The codes of at most `N` texts.
    pub(crate) fn look_up_texts<const N: usize>(&self, texts: &[&[u8]], codes: &mut [u32]) {
        let mut ids = [0; N];
        let ids = &mut ids[..texts.len()];
        ids.iter_mut().zip(texts).for_each(|(id, text)| *id = text_id(text, 0));
        self.codes[0].get_all(ids, codes);
        // A long text must be compared with the one that has its hash. Finding those is a loop of
        // its own, so that the cache misses overlap.
        let mut known = [&[][..]; N];
        for ((known, &code), text) in known.iter_mut().zip(&*codes).zip(texts) {
            if text.len() > SHORT_TEXT && code != UNSEEN {
                *known = self.texts.text((code - FIRST_VALUE) as usize);
                memory::prefetch(known, 0);
            }
        }
        for (((code, text), known), &id) in codes.iter_mut().zip(texts).zip(known).zip(&*ids) {
            if !known.is_empty() && !same_text(known, text) {
                *code = self.find_text(text, id).0;
            }
        }
    }
}
