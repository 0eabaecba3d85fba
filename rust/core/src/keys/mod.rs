//! Keys: the values that name groups and segments, compared by value and never by hash alone.

mod column;
mod dictionary;
mod groups;
mod numbering;
mod segments;
mod shortcut;
mod table;
mod texts;
mod tuples;

pub(crate) use column::{Coder, KeyReader};
pub use column::{KeyValues, Keys, Missing};
pub use dictionary::Dictionary;
pub(crate) use dictionary::{FIRST_VALUE, MISSING, UNSEEN, text_id};
pub(crate) use groups::GroupIds;
use numbering::number_rows;
pub(crate) use segments::{Fields, Role, SegmentReader, Segments};
pub(crate) use table::{IdTable, Occupant};
pub(crate) use texts::same_text;
pub use texts::{TextList, Texts};
pub(crate) use tuples::Tuples;

use serde::{Deserialize, Serialize};

/// The type of a column's keys. Keys of different types are never compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyKind {
    /// Integers, and floats that are whole.
    Integer,
    /// Booleans, which equal the integers 0 and 1.
    Bool,
    /// Dates and times without a zone, as microseconds since 1970.
    Date,
    /// Times with a zone, as microseconds since 1970 in UTC.
    Instant,
    /// UTF-8 text.
    Text,
    /// Bytes.
    Bytes,
}

impl KeyKind {
    /// The type as messages call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Integer => "integer",
            Self::Bool => "bool",
            Self::Date => "date",
            Self::Instant => "zoned datetime",
            Self::Text => "string",
            Self::Bytes => "bytes",
        }
    }

    /// Whether `key`, which is stored as this type's are, is a value of it.
    pub(crate) fn admits(self, key: Key) -> bool {
        match (self, key) {
            (Self::Text, Key::Text(text)) => text.is_ascii() || str::from_utf8(text).is_ok(),
            (Self::Bool, Key::Integer(value)) => matches!(value, 0 | 1),
            (Self::Date | Self::Instant, Key::Integer(value)) => i64::try_from(value).is_ok(),
            _ => true,
        }
    }

    /// The type that holds keys of both, if they can be compared.
    pub fn unify(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Integer, Self::Bool) | (Self::Bool, Self::Integer) => Some(Self::Integer),
            _ => (self == other).then_some(self),
        }
    }

    /// Whether keys of this type are [`Key::Text`] rather than [`Key::Integer`].
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Bytes)
    }
}

/// One key. Keys sort by value, the missing one last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key<'a> {
    /// An integer, boolean or date; it fits `i64` or `u64`.
    Integer(i128),
    /// Text or bytes.
    Text(&'a [u8]),
    /// No value. In a segment this is a value of its own.
    Missing,
}

/// A key and its type; the missing key has none.
#[derive(Clone, Copy, Debug)]
pub struct TypedKey<'a> {
    /// The type.
    pub kind: Option<KeyKind>,
    /// The value.
    pub key: Key<'a>,
}

impl TypedKey<'_> {
    /// The missing key.
    pub const MISSING: Self = Self { kind: None, key: Key::Missing };
}

impl From<i64> for TypedKey<'_> {
    fn from(value: i64) -> Self {
        Self { kind: Some(KeyKind::Integer), key: Key::Integer(value.into()) }
    }
}

impl<'a> From<&'a str> for TypedKey<'a> {
    fn from(text: &'a str) -> Self {
        Self { kind: Some(KeyKind::Text), key: Key::Text(text.as_bytes()) }
    }
}

/// The integer that a float key stands for, or `None` for NaN. `digits` is the float's precision in
/// bits. The error is the rule that the value breaks.
pub fn whole_key(value: f64, digits: u32) -> Result<Option<i64>, &'static str> {
    let whole = value as i64;
    if value.is_nan() {
        Ok(None)
    } else if whole.unsigned_abs() >= 1 << digits {
        Err("floats this large have already merged distinct ids; pass the keys as integers or \
             strings")
    } else if whole as f64 != value {
        Err("a float key must be a whole number")
    } else {
        Ok(Some(whole))
    }
}
