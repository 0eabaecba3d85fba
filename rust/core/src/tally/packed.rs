//! Rows as few bytes, for sending each range of scores to the machine that will put it in order.
//!
//! A sender sorts its rows, pools those of one score and segment into a point, and writes a block
//! for each range. A point is its score's distance from the last, then its segment and which of its
//! sums are 0 or 1, then the other sums. A float32 row without a weight takes between two and three
//! bytes. The receiver merges the blocks as they lie.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use bytemuck::{Pod, Zeroable};

use super::{Summary, Sums};
use crate::columns::{Factors, Ordinal, Rows, score_of};
use crate::simd::memory;
use crate::{Error, Result, threads};

/// The position among a summary's numbers of the one that follows from the weight and the score.
const PREDICTED: usize = std::mem::offset_of!(Sums, predicted) / size_of::<f64>();

/// How a number is written. The first two take no further bytes.
const ZERO: u64 = 0;
const ONE: u64 = 1;
const WHOLE: u64 = 2;
const RAW: u64 = 3;
const FORM_BITS: usize = 2;

/// What a block starts with. The sums of the sender's rows below the range come next.
#[derive(Clone, Copy, Zeroable, Pod)]
#[repr(C)]
struct Header {
    /// In the range, whatever their weight.
    rows: u64,
    factors: Factors,
    first_ordinal: u64,
    /// The low bits that all distances lack: 29 or more for float32 scores.
    shift: u64,
}

/// A score's ordinal, a segment and a position, in one integer that sorts by them in turn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place(u128);

impl Place {
    fn new(ordinal: u64, segment: u32, position: usize) -> Self {
        Self(u128::from(ordinal) << 64 | u128::from(segment) << 32 | position as u128)
    }

    fn ordinal(self) -> u64 {
        (self.0 >> 64) as u64
    }

    fn segment(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn position(self) -> usize {
        self.0 as u32 as usize
    }
}

/// A block for each range of `rows`, which are being run. Ranges close on the right at `cuts`. `S`
/// must be doubles that start with its [`Sums`]. Without `segments`, all rows are in segment 0.
pub(crate) fn pack<S: Summary>(
    rows: &Rows,
    segments: &[u32],
    cuts: &[f64],
) -> Result<Vec<Vec<u8>>> {
    if !cuts.is_sorted() || u32::try_from(rows.len()).is_err() {
        return Err(Error::Invalid("packing takes rising cuts, and fewer than 2^32 rows".into()));
    }
    let mut summaries = memory::with_capacity(rows.len());
    let room = rows.len() / (cuts.len() + 1) * 5 / 4;
    let mut ranges: Vec<_> = (0..=cuts.len()).map(|_| (0, memory::with_capacity(room))).collect();
    rows.for_each_block(0..rows.len(), |block| {
        summaries.extend((0..block.len).map(S::of_row(block)));
        for ((row, &score), &weight) in (block.start..).zip(block.scores()).zip(block.weights()) {
            let (count, places) = &mut ranges[cuts.partition_point(|&cut| cut < score)];
            *count += 1;
            if weight > 0.0 {
                places.push(Place::new(u64::of(score), segments.get(row).map_or(0, |&n| n), row));
            }
        }
        threads::checkpoint()
    })?;
    let written = threads::map(ranges.into_iter(), |(count, mut places)| {
        places.sort_unstable();
        let header = Header { rows: count, factors: rows.factors(), ..Header::zeroed() };
        Ok(write_block(header, &places, &summaries))
    })?;
    let mut below = S::zeroed();
    let finish = |(mut block, total): (Vec<u8>, S)| {
        block[size_of::<Header>()..][..size_of::<S>()].copy_from_slice(bytemuck::bytes_of(&below));
        below += total;
        block
    };
    Ok(written.into_iter().map(finish).collect())
}

/// The block of sorted `places`, with nothing below it yet; and their sums.
fn write_block<S: Summary>(header: Header, places: &[Place], summaries: &[S]) -> (Vec<u8>, S) {
    const AHEAD: usize = 16;
    let mut last = places.first().map_or(0, |place| place.ordinal());
    let differing = places.iter().fold(0, |bits, place| bits | (place.ordinal() ^ last));
    let shift = u64::from(differing.trailing_zeros() % u64::BITS);
    let mut block = Vec::with_capacity(128 + 3 * places.len());
    block.extend(bytemuck::bytes_of(&Header { first_ordinal: last, shift, ..header }));
    block.extend(bytemuck::bytes_of(&S::zeroed()));
    let mut sorted = places.iter().enumerate().map(|(i, place)| {
        memory::prefetch(summaries, places.get(i + AHEAD).map_or(0, |later| later.position()));
        summaries[place.position()]
    });
    let mut total = S::zeroed();
    for ties in places.chunk_by(|a, b| (a.ordinal(), a.segment()) == (b.ordinal(), b.segment())) {
        let mut summary = S::zeroed();
        sorted.by_ref().take(ties.len()).for_each(|more| summary += more);
        total += summary;
        let ordinal = ties[0].ordinal();
        write_integer(&mut block, (ordinal - std::mem::replace(&mut last, ordinal)) >> shift);
        write_summary(&mut block, ties[0].segment(), summary);
    }
    (block, total)
}

fn write_integer(block: &mut Vec<u8>, value: u64) {
    leb128::write::unsigned(block, value).expect("a vector takes any write");
}

/// Those of a summary's numbers that are written.
fn written<S: Summary>(summary: &mut S) -> impl DoubleEndedIterator<Item = &mut f64> {
    let numbers: &mut [f64] = bytemuck::cast_slice_mut(std::slice::from_mut(summary));
    let (before, rest) = numbers.split_at_mut(PREDICTED);
    before.iter_mut().chain(&mut rest[1..])
}

fn write_summary<S: Summary>(block: &mut Vec<u8>, segment: u32, mut summary: S) {
    let form = |number: f64| match number {
        0.0 => ZERO,
        1.0 => ONE,
        _ if f64::from(number as u32) == number => WHOLE,
        _ => RAW,
    };
    let forms = written(&mut summary).rev().map(|number| form(*number));
    write_integer(block, forms.fold(segment.into(), |word, form| word << FORM_BITS | form));
    for &mut number in written(&mut summary) {
        match form(number) {
            WHOLE => write_integer(block, number as u64),
            RAW => block.extend(number.to_le_bytes()),
            _ => {}
        }
    }
}

fn damaged() -> Error {
    Error::File("a block of packed scores is damaged or truncated".into())
}

fn read_plain<T: Pod>(bytes: &mut &[u8]) -> Option<T> {
    bytes.split_off(..size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

/// The rest of one block.
struct Cursor<'b, S> {
    bytes: &'b [u8],
    ordinal: u64,
    shift: u32,
    /// What brings its sums under the range's factors.
    change: Factors,
    /// Of the point that was read last.
    summary: S,
}

impl<S: Summary> Cursor<'_, S> {
    /// Reads a point, and gives its segment.
    fn advance(&mut self) -> Option<u32> {
        let read_integer = |bytes: &mut &[u8]| leb128::read::unsigned(bytes).ok();
        let distance = read_integer(&mut self.bytes)?.wrapping_shl(self.shift);
        self.ordinal = self.ordinal.checked_add(distance)?;
        let mut word = read_integer(&mut self.bytes)?;
        for number in written(&mut self.summary) {
            *number = match word % (1 << FORM_BITS) {
                WHOLE => read_integer(&mut self.bytes)? as f64,
                RAW => read_plain(&mut self.bytes)?,
                form => form as f64,
            };
            word >>= FORM_BITS;
        }
        let predicted = self.summary.sums().weight * score_of(self.ordinal);
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.summary))[PREDICTED] = predicted;
        self.summary = self.summary.rescaled(self.change);
        u32::try_from(word).ok()
    }
}

/// One range of scores: a block from every sender.
pub(crate) struct PackedRange<'b, S> {
    /// Its rows, whatever their weight.
    pub rows: u64,
    pub factors: Factors,
    /// The sums of all lower ranges.
    pub below: S,
    cursors: Vec<Cursor<'b, S>>,
}

impl<'b, S: Summary> PackedRange<'b, S> {
    pub fn new(blocks: &[&'b [u8]]) -> Result<Self> {
        let open = |&(mut bytes): &&'b [u8]| {
            Some((read_plain::<Header>(&mut bytes)?, read_plain::<S>(&mut bytes)?, bytes))
        };
        let mut blocks: Vec<_> =
            blocks.iter().map(open).collect::<Option<_>>().ok_or_else(damaged)?;
        let rows =
            blocks.iter().fold(0, |rows: u64, (header, ..)| rows.saturating_add(header.rows));
        blocks.retain(|(_, below, bytes)| !below.is_vacant() || !bytes.is_empty());
        let factors = blocks.iter().map(|(header, ..)| header.factors).reduce(Factors::common);
        let factors = factors.unwrap_or(Factors::ONE);
        let mut range = Self { rows, factors, below: S::zeroed(), cursors: Vec::new() };
        for (header, below, bytes) in blocks {
            let (ordinal, shift) = (header.first_ordinal, header.shift as u32);
            let change = factors.over(header.factors);
            range.below += below.rescaled(change);
            range.cursors.push(Cursor { bytes, ordinal, shift, change, summary: S::zeroed() });
        }
        Ok(range)
    }

    /// Calls `visit` on each score in order, with the sums of each segment that has it. Ties are
    /// added in the order of the blocks.
    pub fn for_each_score(
        mut self,
        mut visit: impl FnMut(f64, &[(u32, S)]) -> Result<()>,
    ) -> Result<()> {
        const SCORES_BETWEEN_CHECKS: usize = 1 << 16;
        let next_place = |cursor: &mut Cursor<S>, position| -> Result<Option<Reverse<Place>>> {
            if cursor.bytes.is_empty() {
                return Ok(None);
            }
            let segment = cursor.advance().ok_or_else(damaged)?;
            Ok(Some(Reverse(Place::new(cursor.ordinal, segment, position))))
        };
        let mut heap = BinaryHeap::with_capacity(self.cursors.len());
        for (position, cursor) in self.cursors.iter_mut().enumerate() {
            heap.extend(next_place(cursor, position)?);
        }
        let mut tied: Vec<(u32, S)> = Vec::new();
        for count in 0usize.. {
            let Some(ordinal) = heap.peek().map(|least| least.0.ordinal()) else { break };
            tied.clear();
            while let Some(mut least) = heap.peek_mut().filter(|least| least.0.ordinal() == ordinal)
            {
                let (segment, position) = (least.0.segment(), least.0.position());
                let cursor = &mut self.cursors[position];
                match tied.last_mut() {
                    Some((last, summary)) if *last == segment => *summary += cursor.summary,
                    _ => tied.push((segment, cursor.summary)),
                }
                match next_place(cursor, position)? {
                    Some(next) => *least = next,
                    None => drop(PeekMut::pop(least)),
                }
            }
            visit(score_of(ordinal), &tied)?;
            if count.is_multiple_of(SCORES_BETWEEN_CHECKS) {
                threads::checkpoint()?;
            }
        }
        Ok(())
    }
}
