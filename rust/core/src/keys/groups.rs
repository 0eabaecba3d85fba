//! Group keys as 64-bit ids: equal keys, and only those, get equal ids.

use super::column::{integer_of, is_unsigned};
use super::{
    Coder, Dictionary, FIRST_VALUE, Key, KeyKind, KeyReader, KeyValues, Keys, MISSING, Texts,
    number_rows,
};
use crate::Result;
use crate::columns::Column;

pub(crate) enum GroupIds<'a> {
    /// Numbers are their own ids.
    Numbers(&'a Keys<'a>, &'a Column<'a>),
    /// Other keys go through a dictionary.
    Codes(Vec<u32>, Dictionary),
    /// Texts, each coded as `FIRST_VALUE` plus the first row that has it.
    FirstRows(Vec<u32>, Option<KeyKind>, &'a dyn Texts),
    /// Ids that have been read already, and whether each is absent (or nothing, if none is).
    Read(&'a [u64], &'a [bool]),
}

impl<'a> GroupIds<'a> {
    /// The ids of `keys`, which must pair with the rows of `scores`.
    pub fn new(keys: &'a Keys<'a>, scores: &Column) -> Result<Self> {
        keys.pair_with(scores)?;
        match &keys.values {
            KeyValues::Numbers(column) => Ok(Self::Numbers(keys, column)),
            _ => encode(keys, scores.len()),
        }
    }

    /// Reads up to a block of ids. Sets `absent` for each row, and returns whether any is.
    pub fn read(&self, start: usize, ids: &mut [u64], absent: &mut [bool]) -> Result<bool> {
        match self {
            Self::Numbers(keys, column) => keys.read_words(column, start, ids, absent),
            Self::Codes(codes, _) | Self::FirstRows(codes, ..) => {
                let codes = &codes[start..][..ids.len()];
                ids.iter_mut().zip(codes).for_each(|(id, &code)| *id = code.into());
                absent.iter_mut().zip(codes).for_each(|(absent, &code)| *absent = code == MISSING);
                Ok(codes.contains(&MISSING))
            }
            Self::Read(all_ids, all_absent) => {
                ids.copy_from_slice(&all_ids[start..][..ids.len()]);
                match all_absent.get(start..start + ids.len()) {
                    Some(flags) => absent.copy_from_slice(flags),
                    None => absent.fill(false),
                }
                Ok(!all_absent.is_empty())
            }
        }
    }

    pub fn kind(&self) -> Option<KeyKind> {
        match self {
            Self::Numbers(keys, _) => keys.kind,
            Self::Codes(_, dictionary) => dictionary.kind(),
            Self::FirstRows(_, kind, _) => *kind,
            Self::Read(..) => Some(KeyKind::Integer),
        }
    }

    pub fn key(&self, id: u64) -> Key<'_> {
        match self {
            Self::Numbers(_, column) => Key::Integer(integer_of(id, is_unsigned(column))),
            Self::Codes(_, dictionary) => dictionary.key(id as u32),
            Self::FirstRows(.., texts) => {
                Key::Text(texts.text((id - u64::from(FIRST_VALUE)) as usize))
            }
            Self::Read(..) => Key::Integer(id.into()),
        }
    }

    /// Puts `items` in order of the keys that their ids stand for.
    pub fn sort_by_key<T>(&self, items: &mut [T], id: impl Fn(&T) -> u64) {
        match self {
            Self::Numbers(_, column) if is_unsigned(column) => items.sort_unstable_by_key(id),
            Self::Numbers(..) => items.sort_unstable_by_key(|item| id(item) as i64),
            _ => items.sort_by_cached_key(|item| self.key(id(item))),
        }
    }
}

fn encode<'a>(keys: &Keys, len: usize) -> Result<GroupIds<'a>> {
    let kind = keys.present_kind();
    let new_reader = || {
        let mut reader = KeyReader::new(keys);
        move |dictionary: &mut Dictionary, start, codes: &mut [u32]| {
            dictionary.accept(keys.name, kind)?;
            reader.read(start, codes, &mut Coder::Growing(dictionary))
        }
    };
    let absorb = |merged: &mut Dictionary, other: &Dictionary| {
        merged.accept(keys.name, kind).map(|()| merged.absorb(other))
    };
    let (dictionary, codes) = number_rows(len, &Dictionary::default(), new_reader, absorb)?;
    Ok(GroupIds::Codes(codes, dictionary))
}
