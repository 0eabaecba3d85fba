//! Columns of text or bytes.

use crate::Result;

/// A column of text or bytes in any layout.
pub trait Texts: Sync {
    /// The number of rows.
    fn count(&self) -> usize;

    /// One row. A missing or broken one may read as anything.
    fn text(&self, row: usize) -> &[u8];

    /// Fills `output` with the rows from `start` on. Fails if the layout is broken at one of them.
    fn read<'s>(&'s self, start: usize, output: &mut [&'s [u8]]) -> Result<()> {
        (start..).zip(output).for_each(|(row, text)| *text = self.text(row));
        Ok(())
    }
}

/// Texts stored end to end.
#[derive(Clone, Debug, Default)]
pub struct TextList {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl TextList {
    /// An empty list with room for `count` short texts.
    pub fn with_capacity(count: usize) -> Self {
        use crate::simd::memory::with_capacity;
        Self { bytes: with_capacity(count * 16), ends: with_capacity(count) }
    }

    /// Appends a text.
    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        self.push_with(|bytes| bytes.extend_from_slice(text));
    }

    /// Appends the text that `write` adds to the end of the bytes.
    #[inline]
    pub fn push_with<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let outcome = write(&mut self.bytes);
        self.ends.push(self.bytes.len());
        outcome
    }
}

impl Texts for TextList {
    fn count(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    fn text(&self, row: usize) -> &[u8] {
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[row]]
    }
}

impl<T: AsRef<[u8]> + Sync> Texts for Vec<T> {
    fn count(&self) -> usize {
        self.len()
    }

    fn text(&self, row: usize) -> &[u8] {
        self[row].as_ref()
    }
}

/// Whether two texts are equal. Most keys need only their first and last eight bytes compared.
#[inline(always)]
pub(crate) fn same_text(a: &[u8], b: &[u8]) -> bool {
    if !(8..=16).contains(&a.len()) {
        return a == b;
    }
    a.len() == b.len()
        && a.first_chunk::<8>() == b.first_chunk()
        && a.last_chunk::<8>() == b.last_chunk()
}
