//! Long keys in a list. It may hold one string a million times, so they are borrowed, not copied.

use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use truerate::keys::{TextList, Texts};

use super::Scalar;
use super::keys::Held;

/// A longer key is shared by the rows that have it.
pub const LONG_KEY_BYTES: usize = 256;

enum Backed {
    Text(PyBackedStr),
    Bytes(PyBackedBytes),
}

/// For each row up to the last long key, that key if it is one.
#[derive(Default)]
pub struct LongTexts(Vec<Option<Backed>>);

impl LongTexts {
    /// Keeps the string or bytes of `row`, which is later than any so far.
    pub fn keep(&mut self, row: usize, key: &Scalar) -> PyResult<()> {
        self.0.resize_with(row, || None);
        self.0.push(match key {
            Scalar::Text(text) => Some(Backed::Text(text.clone().try_into()?)),
            Scalar::Bytes(bytes) => Some(Backed::Bytes(bytes.clone().into())),
            _ => None,
        });
        Ok(())
    }

    /// The column of these keys and, in the other rows, those of `short`.
    pub fn among<'py>(self, short: TextList) -> Held<'py> {
        match self.0.is_empty() {
            true => Held::Texts(short),
            false => Held::MixedTexts(MixedTexts { short, long: self }),
        }
    }
}

pub struct MixedTexts {
    short: TextList,
    long: LongTexts,
}

impl Texts for MixedTexts {
    fn count(&self) -> usize {
        self.short.count()
    }

    fn text(&self, row: usize) -> &[u8] {
        match self.long.0.get(row) {
            Some(Some(Backed::Text(text))) => text.as_bytes(),
            Some(Some(Backed::Bytes(bytes))) => bytes,
            _ => self.short.text(row),
        }
    }
}
