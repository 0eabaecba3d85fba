//! Tuples of codes.

use super::IdTable;
use crate::columns::BLOCK;

/// Distinct tuples of codes, numbered from 1 in order of first appearance.
///
/// A tuple is numbered a field at a time: the number of its prefix and its next code make one id.
#[derive(Clone, Debug)]
pub(crate) struct Tuples {
    /// One table for each field after the first; for a single field, one table of its codes.
    levels: Vec<IdTable<u32>>,
    width: usize,
    /// The codes of each tuple, end to end.
    codes: Vec<u32>,
}

#[inline(always)]
fn extension(prefix: u32, code: u32) -> u64 {
    u64::from(prefix) << 32 | u64::from(code)
}

impl Tuples {
    /// Tuples of `width` codes. With a width of 0 there is just the empty tuple, number 1.
    pub fn new(width: usize) -> Self {
        let levels = vec![IdTable::default(); width.saturating_sub(1).max(width.min(1))];
        Self { levels, width, codes: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.levels.last().map_or(1, IdTable::len)
    }

    /// The codes of tuple `number`.
    pub fn codes(&self, number: u32) -> &[u32] {
        &self.codes[(number as usize - 1) * self.width..][..self.width]
    }

    /// The codes of all tuples, end to end.
    pub fn all_codes(&self) -> &[u32] {
        &self.codes
    }

    /// The field that the first level's table reads; the field before it, if any, is the prefix.
    fn first_level(&self) -> usize {
        usize::from(self.width > 1)
    }

    /// The number of one tuple, whose codes `code` gives by field; 0 if there is none.
    #[inline]
    pub fn number(&self, code: impl Fn(usize) -> u32) -> u32 {
        let start = if self.width > 1 { code(0) } else { 1 };
        let levels = self.levels.iter().zip(self.first_level()..);
        levels.fold(start, |prefix, (level, field)| level.get(extension(prefix, code(field))))
    }

    /// [`Self::number`] for a block of rows, whose codes `column` gives by field.
    #[inline]
    pub fn look_up<'c>(&self, column: impl Fn(usize) -> &'c [u32], numbers: &mut [u32]) {
        if self.width > 1 {
            numbers.copy_from_slice(&column(0)[..numbers.len()])
        } else {
            numbers.fill(1)
        }
        let ids = &mut [0; BLOCK][..numbers.len()];
        for (level, field) in self.levels.iter().zip(self.first_level()..) {
            for ((id, &prefix), &code) in ids.iter_mut().zip(&*numbers).zip(column(field)) {
                *id = extension(prefix, code);
            }
            level.get_all(ids, numbers);
        }
    }

    /// The number of one tuple, which is added if it is new.
    pub fn add(&mut self, code: impl Fn(usize) -> u32) -> u32 {
        let (known, first_level) = (self.len(), self.first_level());
        let start = if self.width > 1 { code(0) } else { 1 };
        let levels = self.levels.iter_mut().zip(first_level..);
        let number = levels
            .fold(start, |prefix, (level, field)| level.number(extension(prefix, code(field))));
        if number as usize > known {
            self.codes.extend((0..self.width).map(code));
        }
        number
    }
}
