//! A borrowed column of keys, and how it is turned into a dictionary's codes.

use super::{Dictionary, Key, KeyKind, MISSING, Texts, TypedKey, UNSEEN, whole_key};
use crate::columns::{BLOCK, Column, Values, with_slice};
use crate::error::same_length;
use crate::limits::MAX_KEY_BYTES;
use crate::simd::vectorized;
use crate::{Error, Result};

/// Which rows of a column have no key.
#[derive(Clone, Debug, Default)]
pub struct Missing {
    bits: Vec<u64>,
    count: usize,
}

impl Missing {
    /// Marks a row.
    pub fn insert(&mut self, row: usize) {
        if self.bits.len() <= row / 64 {
            self.bits.resize(row / 64 + 1, 0);
        }
        self.count += usize::from(!self.contains(row));
        self.bits[row / 64] |= 1 << (row % 64);
    }

    /// Whether a row is marked.
    #[inline]
    pub fn contains(&self, row: usize) -> bool {
        self.bits.get(row / 64).is_some_and(|bits| bits >> (row % 64) & 1 == 1)
    }

    /// How many rows are marked.
    pub fn count(&self) -> usize {
        self.count
    }
}

/// How a column holds its keys.
pub enum KeyValues<'a> {
    /// Integers, booleans or dates; or floats, where NaN is missing and the rest must be whole.
    Numbers(Column<'a>),
    /// Text or bytes.
    Texts(&'a dyn Texts),
    /// Positions in a column of categories, which may repeat or go unused.
    Coded {
        /// The position for each row.
        positions: Column<'a>,
        /// The categories.
        categories: Box<Keys<'a>>,
    },
    /// One key that stands for every row.
    Constant(Key<'a>),
}

/// A named column of keys.
pub struct Keys<'a> {
    /// The field's name.
    pub name: &'a str,
    /// What errors call the column.
    pub argument: &'a str,
    /// The type of the keys; `None` if all are missing.
    pub kind: Option<KeyKind>,
    /// The keys.
    pub values: KeyValues<'a>,
    /// The rows that have no key, whatever `values` holds there.
    pub missing: Option<&'a Missing>,
}

impl<'a> Keys<'a> {
    /// A column of integers.
    pub fn integers(name: &'a str, values: impl Into<Values<'a>>) -> Self {
        let values = KeyValues::Numbers(Column::new(name, values));
        Self { name, argument: name, kind: Some(KeyKind::Integer), values, missing: None }
    }

    /// A column of strings.
    pub fn texts(name: &'a str, texts: &'a dyn Texts) -> Self {
        Self {
            name,
            argument: name,
            kind: Some(KeyKind::Text),
            values: KeyValues::Texts(texts),
            missing: None,
        }
    }

    /// One key for every row.
    pub fn constant(name: &'a str, key: impl Into<TypedKey<'a>>) -> Self {
        let TypedKey { kind, key } = key.into();
        Self { name, argument: name, kind, values: KeyValues::Constant(key), missing: None }
    }

    /// The number of rows; `None` for a constant.
    pub fn rows(&self) -> Option<usize> {
        match &self.values {
            KeyValues::Numbers(column) | KeyValues::Coded { positions: column, .. } => {
                Some(column.len())
            }
            KeyValues::Texts(texts) => Some(texts.count()),
            KeyValues::Constant(_) => None,
        }
    }

    /// Refuses keys that do not pair with the rows of `column`.
    pub(crate) fn pair_with(&self, column: &Column) -> Result<()> {
        same_length((self.argument, self.rows().unwrap_or(column.len())), column.extent())
    }

    /// The type of the keys, or `None` if every row turns out to be missing: such a column fits
    /// any.
    pub(crate) fn present_kind(&self) -> Option<KeyKind> {
        let rows = self.rows().unwrap_or(1);
        let unmarked = self.missing.map_or(0, Missing::count) < rows;
        self.kind.filter(|_| unmarked && (0..rows).any(|row| !self.is_missing(row)))
    }

    fn is_missing(&self, row: usize) -> bool {
        self.missing.is_some_and(|missing| missing.contains(row))
            || match &self.values {
                KeyValues::Numbers(column) => column.get(row).is_nan(),
                KeyValues::Coded { positions, categories } => {
                    // A position out of range is left for the reader to refuse.
                    let (position, count) = (positions.get(row), categories.rows().unwrap_or(0));
                    position.is_nan()
                        || (0.0..count as f64).contains(&position)
                            && categories.is_missing(position as usize)
                }
                KeyValues::Texts(_) | KeyValues::Constant(_) => false,
            }
    }

    /// Reads up to a block of `column`, this column's numbers, as the low 64 bits of each integer.
    /// Sets `absent` for each row, and returns whether any is.
    pub(crate) fn read_words(
        &self,
        column: &Column,
        start: usize,
        words: &mut [u64],
        absent: &mut [bool],
    ) -> Result<bool> {
        let mut any_absent = self.read_absent(start, absent);
        let Some(digits) = float_digits(column) else {
            column.fill(start, words, |chunk, rows, words| {
                with_slice!(chunk, rows, values => {
                    extend(values, words, |value| value as i128 as u64)
                });
            });
            return Ok(any_absent);
        };
        column.fill(start, words, |chunk, rows, words| {
            with_slice!(chunk, rows, values => {
                extend(values, words, |value| (value as f64).to_bits())
            });
        });
        for (i, (word, absent)) in words.iter_mut().zip(absent).enumerate() {
            let value = if *absent { f64::NAN } else { f64::from_bits(*word) };
            let key = whole_key(value, digits).map_err(|rule| column.refuse(start + i, rule))?;
            (*word, *absent) = (key.unwrap_or(0) as u64, key.is_none());
            any_absent |= *absent;
        }
        Ok(any_absent)
    }

    /// The key of one row of numbers or texts.
    pub(crate) fn key(&self, row: usize) -> Result<Key<'_>> {
        match &self.values {
            _ if self.is_missing(row) => Ok(Key::Missing),
            KeyValues::Numbers(column) => {
                let mut word = [0];
                self.read_words(column, row, &mut word, &mut [false])?;
                Ok(Key::Integer(integer_of(word[0], is_unsigned(column))))
            }
            KeyValues::Texts(texts) => {
                let text = texts.text(row);
                self.require_text(row, text).map(|()| Key::Text(text))
            }
            _ => unreachable!("other keys are read through a dictionary"),
        }
    }

    /// Refuses a string that could be neither shown nor saved. Only new keys need this.
    fn require_text(&self, row: usize, key: &[u8]) -> Result<()> {
        if self.kind.is_none_or(|kind| kind.admits(Key::Text(key))) {
            return Ok(());
        }
        Err(Error::bad_value(self.argument, row, "not valid text", "strings must be UTF-8"))
    }

    /// Sets `absent` for the rows from `start` on, and returns whether any may be.
    pub(crate) fn read_absent(&self, start: usize, absent: &mut [bool]) -> bool {
        let Some(missing) = self.missing.filter(|missing| missing.count > 0) else {
            absent.fill(false);
            return false;
        };
        (start..).zip(absent).for_each(|(row, absent)| *absent = missing.contains(row));
        true
    }
}

fn extend<T: Copy>(values: &[T], words: &mut [u64], word: impl Fn(T) -> u64) {
    vectorized!(words.iter_mut().zip(values).for_each(|(slot, &value)| *slot = word(value)));
}

fn float_digits(column: &Column) -> Option<u32> {
    match column.first_chunk() {
        Values::F32(_) => Some(f32::MANTISSA_DIGITS),
        Values::F64(_) => Some(f64::MANTISSA_DIGITS),
        _ => None,
    }
}

pub(crate) fn is_unsigned(column: &Column) -> bool {
    matches!(column.first_chunk(), Values::U64(_))
}

/// The integer whose low 64 bits are `word`.
pub(crate) fn integer_of(word: u64, unsigned: bool) -> i128 {
    if unsigned { word.into() } else { (word as i64).into() }
}

/// A dictionary, and whether keys that it lacks are added to it.
pub(crate) enum Coder<'d> {
    Fixed(&'d Dictionary),
    Growing(&'d mut Dictionary),
}

impl Coder<'_> {
    fn dictionary(&self) -> &Dictionary {
        match self {
            Self::Fixed(dictionary) => dictionary,
            Self::Growing(dictionary) => dictionary,
        }
    }

    /// Completes the looked-up `codes` of `argument`'s rows from `start` on: marks the absent rows,
    /// and adds new keys if that is wanted.
    #[inline]
    fn complete<'k>(
        &mut self,
        (argument, start): (&str, usize),
        codes: &mut [u32],
        absent: Option<&[bool]>,
        key: impl Fn(usize) -> Key<'k>,
    ) -> Result<()> {
        for (code, &absent) in codes.iter_mut().zip(absent.unwrap_or_default()) {
            *code = if absent { MISSING } else { *code };
        }
        if let Self::Growing(dictionary) = self
            && codes.contains(&UNSEEN)
        {
            for (i, code) in codes.iter_mut().enumerate().filter(|(_, code)| **code == UNSEEN) {
                *code = match key(i) {
                    Key::Text(text) if text.len() > MAX_KEY_BYTES => {
                        return Err(too_long(argument, start + i, text));
                    }
                    key => dictionary.add(key),
                };
            }
        }
        Ok(())
    }
}

#[cold]
fn too_long(argument: &str, row: usize, text: &[u8]) -> Error {
    let rule = format!("a key may have at most {MAX_KEY_BYTES}");
    Error::bad_value(argument, row, format_args!("{} bytes long", text.len()), &rule)
}

/// Reads one column's keys as the codes of one dictionary.
pub(crate) struct KeyReader<'k> {
    keys: &'k Keys<'k>,
    /// For each category, one more than its code, once a row has used it.
    category_codes: Vec<u32>,
}

impl<'k> KeyReader<'k> {
    pub fn new(keys: &'k Keys<'k>) -> Self {
        let category_codes = match &keys.values {
            // With far more categories than rows, remembering them costs more than it saves.
            KeyValues::Coded { positions, categories } => {
                vec![
                    0;
                    categories.rows().filter(|&count| count / 16 <= positions.len()).unwrap_or(0)
                ]
            }
            _ => Vec::new(),
        };
        Self { keys, category_codes }
    }

    /// Fills `codes`, at most a block, from row `start` on. The keys' type must suit the
    /// dictionary.
    pub fn read(&mut self, start: usize, codes: &mut [u32], coder: &mut Coder) -> Result<()> {
        // Categories are read one at a time, where clearing whole blocks would dominate.
        if codes.len() == 1 {
            self.read_up_to::<1>(start, codes, coder)
        } else {
            self.read_up_to::<BLOCK>(start, codes, coder)
        }
    }

    fn read_up_to<const N: usize>(
        &mut self,
        start: usize,
        codes: &mut [u32],
        coder: &mut Coder,
    ) -> Result<()> {
        let (keys, len) = (self.keys, codes.len());
        let (absent, place) = (&mut [false; N][..len], (keys.argument, start));
        match &keys.values {
            KeyValues::Constant(key) => {
                codes[0] = coder.dictionary().code(*key);
                coder.complete(place, &mut codes[..1], None, |_| *key)?;
                codes.fill(codes[0]);
            }
            KeyValues::Numbers(column) => {
                let (words, unsigned) = (&mut [0; N][..len], is_unsigned(column));
                let any_absent = keys.read_words(column, start, words, absent)?;
                coder.dictionary().look_up_integers(words, unsigned, codes);
                let key = |i: usize| Key::Integer(integer_of(words[i], unsigned));
                coder.complete(place, codes, any_absent.then_some(absent), key)?;
            }
            KeyValues::Texts(column) => {
                let texts = &mut [&[][..]; N][..len];
                column.read(start, texts)?;
                coder.dictionary().look_up_texts::<N>(texts, codes);
                let any_absent = keys.read_absent(start, absent);
                if matches!(coder, Coder::Growing(_)) && codes.contains(&UNSEEN) {
                    let mut new = (0..len).filter(|&i| codes[i] == UNSEEN && !absent[i]);
                    new.try_for_each(|i| keys.require_text(start + i, texts[i]))?;
                }
                let key = |i: usize| Key::Text(texts[i]);
                coder.complete(place, codes, any_absent.then_some(absent), key)?;
            }
            KeyValues::Coded { positions, categories } => {
                let words = &mut [0; N][..len];
                keys.read_words(positions, start, words, absent)?;
                let count = categories.rows().unwrap_or(0);
                let mut categories = KeyReader::new(categories);
                for (i, code) in codes.iter_mut().enumerate() {
                    let position = words[i] as usize;
                    let known = self.category_codes.get_mut(position);
                    match known {
                        _ if absent[i] => *code = MISSING,
                        Some(known) if *known != 0 => *code = *known - 1,
                        _ if position >= count => {
                            return Err(positions.refuse(start + i, "there is no such category"));
                        }
                        _ => {
                            let read = categories.read(position, std::slice::from_mut(code), coder);
                            read.map_err(|error| at_row(error, start + i))?;
                            known.into_iter().for_each(|known| *known = *code + 1);
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// Blames the row that used a bad category, rather than the category's position.
fn at_row(error: Error, row: usize) -> Error {
    match error {
        Error::BadValue { argument, value, rule, .. } => {
            Error::BadValue { argument, row, value, rule }
        }
        other => other,
    }
}
