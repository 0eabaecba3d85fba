//! A borrowed column of numbers, and the values that each kind of column may hold.

use std::ops::Range;

use super::number::{SMALL_INTEGERS, widen};
use crate::simd::{self, vectorized};
use crate::{Error, Result};

/// One contiguous run of a column.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Values<'a> {
    /// One byte each; any but zero is true.
    Bool(&'a [u8]),
    /// Arrow's booleans: `len` bits from bit `offset`, least significant first.
    Bits {
        bytes: &'a [u8],
        offset: usize,
        len: usize,
    },
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
    U64(&'a [u64]),
    I8(&'a [i8]),
    I16(&'a [i16]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    F32(&'a [f32]),
    F64(&'a [f64]),
}

/// Evaluates `body` on the rows `range` of `values` as a slice of their own type.
/// Booleans, of which there may be at most [`super::BLOCK`], appear as bytes of 0 and 1.
macro_rules! with_slice {
    ($values:expr, $range:expr, $slice:ident => $body:expr) => {
        with_slice!(@ $values, $range, $slice, $body, U8 U16 U32 U64 I8 I16 I32 I64 F32 F64)
    };
    (@ $values:expr, $range:expr, $slice:ident, $body:expr, $($variant:ident)*) => {{
        let mut bytes;
        let values = match $values.slice($range) {
            flags @ ($crate::Values::Bool(_) | $crate::Values::Bits { .. }) => {
                bytes = [0; $crate::columns::BLOCK];
                flags.unpack(&mut bytes)
            }
            numbers => numbers,
        };
        #[allow(clippy::unnecessary_cast)]
        match values {
            $($crate::Values::$variant($slice) => $body,)*
            _ => unreachable!("booleans were unpacked"),
        }
    }};
}
pub(crate) use with_slice;

macro_rules! numeric_values {
    ($($variant:ident $type:ty),*) => {
        impl<'a> Values<'a> {
            #[inline(always)]
            fn len(&self) -> usize {
                match self {
                    Self::Bool(bytes) => bytes.len(),
                    Self::Bits { len, .. } => *len,
                    $(Self::$variant(values) => values.len(),)*
                }
            }

            #[inline(always)]
pub(crate) fn slice(self, rows: Range<usize>) -> Self {
                match self {
                    Self::Bool(bytes) => Self::Bool(&bytes[rows]),
                    Self::Bits { bytes, offset, .. } => {
                        Self::Bits { bytes, offset: offset + rows.start, len: rows.len() }
                    }
                    $(Self::$variant(values) => Self::$variant(&values[rows]),)*
                }
            }
        }

        $(impl<'a> From<&'a [$type]> for Values<'a> {
            fn from(values: &'a [$type]) -> Self {
                Self::$variant(values)
            }
        })*
    };
}
numeric_values!(
    U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64, F32 f32, F64 f64
);

impl Values<'_> {
    /// Booleans as bytes of 0 and 1.
    pub(crate) fn unpack(self, buffer: &mut [u8]) -> Values<'_> {
        let buffer = &mut buffer[..self.len()];
        match self {
            Values::Bool(bytes) => vectorized!({
                buffer.iter_mut().zip(bytes).for_each(|(flag, &byte)| *flag = byte.min(1));
            }),
            Values::Bits { bytes, offset, .. } => {
                let byte =
                    |index: usize| u16::from(bytes.get(offset / 8 + index).copied().unwrap_or(0));
                let eight_flags = |index: usize| {
                    let bits = ((byte(index) | byte(index + 1) << 8) >> (offset % 8)) as u8;
                    // Byte i keeps bit i of its copy; adding 0x7F then carries that to its top bit.
                    let own_bit = (u64::from(bits) * 0x0101_0101_0101_0101) & 0x8040_2010_0804_0201;
                    ((own_bit + 0x7F7F_7F7F_7F7F_7F7F) >> 7 & 0x0101_0101_0101_0101).to_le_bytes()
                };
                let (words, rest) = buffer.as_chunks_mut::<8>();
                words.iter_mut().enumerate().for_each(|(index, word)| *word = eight_flags(index));
                let len = rest.len();
                rest.copy_from_slice(&eight_flags(words.len())[..len]);
            }
            _ => unreachable!("only booleans are unpacked"),
        }
        Values::U8(buffer)
    }
}

/// The values that a column may hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Domain {
    Label,
    Probability,
    /// A finite number that a double holds exactly.
    Real,
    /// A finite number, read only for its order.
    Rank,
    Weight,
    Count,
    /// A chance, or one relative to that of the top position, which a lower one may beat.
    Exposure,
    /// A chance that can be divided by.
    Propensity,
    /// A bid, a price or a multiplier of one.
    Money,
    /// A place in a list.
    Position,
    /// How many there are of something of which there is at least one.
    Size,
}

impl Domain {
    pub(crate) const fn bounds(self) -> (f64, f64) {
        match self {
            Self::Label | Self::Probability => (0.0, 1.0),
            Self::Real | Self::Rank => (f64::MIN, f64::MAX),
            Self::Weight | Self::Count => (0.0, f64::MAX),
            Self::Exposure => (0.0, 10.0),
            Self::Propensity => (1e-100, 1.0),
            Self::Money => (0.0, 1e100),
            Self::Position => (0.0, 1000.0),
            Self::Size => (1.0, f64::MAX),
        }
    }

    pub(crate) fn rule(self, value: f64) -> &'static str {
        match self {
            Self::Label if value < 0.0 => {
                "labels must be bools or lie in [0, 1]; for labels of -1 and 1, pass `labels > 0`"
            }
            Self::Label if value > 1.0 => {
                "labels must be bools or lie in [0, 1]; pass `labels > 0` if a row can count \
                 several positives, or give `impressions` if rows are aggregated"
            }
            Self::Label => "labels must be bools or lie in [0, 1]; drop the rows that have none",
            Self::Probability if value.is_finite() => {
                "probabilities must lie in [0, 1]; if these are logits, apply a sigmoid first"
            }
            Self::Probability => "probabilities must be finite and lie in [0, 1]",
            Self::Real | Self::Rank => "values must be finite",
            Self::Weight => "weights must be finite and not negative",
            Self::Count => "counts must be finite and not negative",
            Self::Propensity => "a row that was shown had a chance above 0, and at most 1",
            Self::Money => "amounts must lie from 0 to 1e100",
            Self::Position => "positions must be whole numbers from 0 to 1000",
            Self::Size => "it must be a whole number, and at least 1",
            Self::Exposure if value.is_nan() => {
                "drop the rows whose chance to show a positive is not known"
            }
            Self::Exposure => {
                "an exposure is a chance from 0 to 1, or at most 10 if it is relative to the top \
                 position's"
            }
        }
    }
}

/// A named column of numbers, borrowed in chunks of one type.
#[derive(Clone, Debug)]
pub struct Column<'a> {
    name: &'a str,
    /// The first chunk stands apart so that the usual column of one chunk allocates nothing.
    first: Values<'a>,
    /// Each later chunk, after the row at which it starts.
    later: Vec<(usize, Values<'a>)>,
    len: usize,
}

impl<'a> Column<'a> {
    /// A column that errors will call `name`.
    pub fn new(name: &'a str, values: impl Into<Values<'a>>) -> Self {
        let first = values.into();
        Self { name, first, later: Vec::new(), len: first.len() }
    }

    /// Appends a chunk.
    ///
    /// # Panics
    /// If its type differs from the first chunk's.
    pub fn push(&mut self, values: Values<'a>) {
        assert_eq!(std::mem::discriminant(&values), std::mem::discriminant(&self.first));
        self.later.push((self.len, values));
        self.len += values.len();
    }

    /// The same column under another name.
    pub fn named(self, name: &'a str) -> Self {
        Self { name, ..self }
    }

    /// What errors call the column.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The first chunk, which shows the column's type.
    pub fn first_chunk(&self) -> Values<'a> {
        self.first
    }

    /// Whether it holds float32, as results made from it then do.
    pub fn is_float32(&self) -> bool {
        matches!(self.first, Values::F32(_))
    }

    pub(crate) fn is_float(&self) -> bool {
        matches!(self.first, Values::F32(_) | Values::F64(_))
    }

    /// The values as doubles; an error unless all are finite.
    pub fn to_doubles(&self) -> Result<Vec<f64>> {
        let mut doubles = vec![0.0; self.len];
        for rows in super::blocks(0..self.len) {
            self.read(rows.start, &mut doubles[rows], Domain::Real)?;
        }
        Ok(doubles)
    }

    pub(crate) fn extent(&self) -> (&str, usize) {
        (self.name, self.len)
    }

    pub(crate) fn chunks(&self) -> impl Iterator<Item = Values<'a>> {
        std::iter::once(self.first).chain(self.later.iter().map(|&(_, chunk)| chunk))
    }

    /// Fills `output` from row `start` on: `fill` gets each chunk, its rows, and their part of
    /// `output`.
    #[inline(always)]
    pub(crate) fn fill<T>(
        &self,
        start: usize,
        mut output: &mut [T],
        mut fill: impl FnMut(Values<'a>, Range<usize>, &mut [T]),
    ) {
        let mut row = start;
        let mut next = self.later.partition_point(|&(first_row, _)| first_row <= row);
        while !output.is_empty() {
            let (first_row, chunk) = next.checked_sub(1).map_or((0, self.first), |i| self.later[i]);
            let rows = row - first_row..chunk.len().min(row - first_row + output.len());
            let (piece, rest) = output.split_at_mut(rows.len());
            row += rows.len();
            fill(chunk, rows, piece);
            (output, next) = (rest, next + 1);
        }
    }

    /// The values of `rows`, if one chunk holds them all.
    #[inline(always)]
    pub(crate) fn within_one_chunk(&self, rows: Range<usize>) -> Option<Values<'a>> {
        let next = self.later.partition_point(|&(first_row, _)| first_row <= rows.start);
        let (first_row, chunk) = next.checked_sub(1).map_or((0, self.first), |i| self.later[i]);
        let rows = rows.start - first_row..rows.end - first_row;
        (rows.end <= chunk.len()).then(|| chunk.slice(rows))
    }

    /// The values at some `positions` in up to a block of `rows`, unchecked.
    pub(crate) fn gather(&self, rows: Range<usize>, positions: &[u16], output: &mut [f64]) {
        let pairs = output.iter_mut().zip(positions.iter().map(|&i| usize::from(i)));
        match self.within_one_chunk(rows.clone()) {
            Some(chunk) => with_slice!(chunk, 0..rows.len(), values => {
                pairs.for_each(|(output, i)| *output = values[i] as f64)
            }),
            None => pairs.for_each(|(output, i)| *output = self.get(rows.start + i)),
        }
    }

    /// One value, unchecked.
    pub(crate) fn get(&self, row: usize) -> f64 {
        let mut value = [0.0];
        self.fill(row, &mut value, |chunk, rows, value| {
            value[0] = with_slice!(chunk, rows, values => values[0] as f64);
        });
        value[0]
    }

    /// Reads up to a block of rows from `start` on, refusing the first that lies outside `domain`.
    pub(crate) fn read(&self, start: usize, output: &mut [f64], domain: Domain) -> Result<()> {
        self.read_below(start, output, domain, f64::MAX).map(drop)
    }

    /// [`Self::read`], which also tells whether every magnitude is at most `limit`.
    pub(crate) fn read_below(
        &self,
        start: usize,
        output: &mut [f64],
        domain: Domain,
        limit: f64,
    ) -> Result<bool> {
        let is_wide = matches!(self.first, Values::I64(_) | Values::U64(_));
        let quick_limit = if is_wide { SMALL_INTEGERS } else { limit };
        let (low, high) = domain.bounds();
        let quick = (low.max(-quick_limit), high.min(quick_limit));
        let mut plain = true;
        self.fill(start, output, |chunk, rows, output| {
            plain &= with_slice!(chunk, rows, values => widen(values, output, quick));
        });
        if plain {
            return Ok(true);
        }
        if is_wide {
            self.fill(start, output, |chunk, rows, output| {
                with_slice!(chunk, rows, values => simd::map(values, output, |value| value as f64));
            });
        }
        let may_round = is_wide && domain == Domain::Real;
        for (row, &value) in (start..).zip(&*output) {
            if !(low..=high).contains(&value) {
                return Err(self.refuse(row, domain.rule(value)));
            }
            if may_round && self.integer(row) != value as i128 {
                return Err(self.refuse(row, "a float64 cannot hold this integer exactly"));
            }
        }
        Ok(output.iter().all(|value| value.abs() <= limit))
    }

    fn integer(&self, row: usize) -> i128 {
        let mut value = [0];
        self.fill(row, &mut value, |chunk, rows, value| {
            value[0] = with_slice!(chunk, rows, values => values[0] as i128);
        });
        value[0]
    }

    /// The error for a row that breaks `rule`, with its value as Python would show it.
    #[cold]
    pub(crate) fn refuse(&self, row: usize, rule: &str) -> Error {
        let mut shown = [String::new()];
        self.fill(row, &mut shown, |chunk, rows, shown| {
            shown[0] =
                with_slice!(chunk, rows, values => format!("{:?}", values[0]).to_lowercase());
        });
        Error::bad_value(self.name, row, &shown[0], rule)
    }
}
