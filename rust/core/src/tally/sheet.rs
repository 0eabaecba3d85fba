//! Tallying a long stretch of rows in an array, with a place for each segment and usual cell.
//!
//! That takes no hashing and no sorting. A sample shows which cells are usual. The rows of any
//! other, and of the segments for which there is no room, go into the tally's table.

use std::ops::Range;

use super::places::{Counted, Summed, SumsByPlace};
use super::{Ages, Summary, Tallied, Tally};
use crate::columns::{BLOCK, Block, Rows, sample_rows};
use crate::simd::{self, memory, vectorized};
use crate::tuned;

/// With fewer rows, the table alone is quicker.
const LEAST_ROWS: usize = tuned(1 << 12, 12);
const PLACES_PER_ROW: usize = tuned(4, 64);
const MOST_PLACES: usize = 1 << 19;
/// The place of the rows that have none.
const NOWHERE: u32 = 0;

/// A tally on its way.
pub(crate) struct Sheet<S: Summary> {
    rest: Tally<S>,
    /// The usual cells.
    first: u32,
    width: u32,
    /// The segments that have places are numbered below this.
    segments: u32,
    places: SumsByPlace<S>,
}

impl<S: Summary + From<Counted>> Sheet<S> {
    /// A sheet for a range of `rows`, which starts from an `empty` tally with their factors.
    pub fn new(empty: Tally<S>, rows: &Rows, range: Range<usize>) -> Self {
        let mut sheet =
            Self { rest: empty, first: 0, width: 0, segments: 0, places: SumsByPlace::new(0) };
        if (LEAST_ROWS..u32::MAX as usize).contains(&range.len()) {
            let scores = sample_rows(range.len(), 128).map(|row| rows.score.get(range.start + row));
            let cell =
                |score: f64| sheet.rest.cells.of(if score.is_finite() { score } else { 0.0 });
            let mut sample: Vec<u64> = scores.map(cell).collect();
            sample.sort_unstable();
            let outliers = sample.len() / 50;
            let (low, high) = (sample[outliers], sample[sample.len() - 1 - outliers]);
            let margin = (high - low) / tuned(2, 8) as u64;
            let width = (high - low + 2 * margin + 1) as usize;
            let places = MOST_PLACES.min(range.len() * PLACES_PER_ROW);
            (sheet.first, sheet.width) = (low.wrapping_sub(margin) as u32, width as u32);
            sheet.segments = (places / width) as u32;
            sheet.places = SumsByPlace::new(places + 1);
        }
        sheet
    }

    /// How many cells are in the table, whose size has no bound.
    pub fn overflow(&self) -> usize {
        self.rest.len()
    }

    /// As [`Tally::add_aged`].
    pub fn add(&mut self, block: &Block, segments: Option<&[u32]>, ages: Option<&Ages>) {
        if self.segments == 0 {
            return self.rest.add_aged(block, segments, ages);
        }
        let segments = &segments.unwrap_or(&[0; BLOCK])[..block.len];
        let places = &mut [NOWHERE; BLOCK][..block.len];
        let (needed, any_stray) = self.locate(block, segments, places);
        self.places.add(block, places, needed, ages);
        if any_stray {
            self.add_strays(block, segments, places, ages);
        }
    }

    /// Finds each row's place. Returns one more than the highest, and whether any row has none.
    fn locate(&self, block: &Block, segments: &[u32], places: &mut [u32]) -> (usize, bool) {
        let (cells, first, width, room) = (self.rest.cells, self.first, self.width, self.segments);
        simd::map(block.scores(), places, move |score| {
            (cells.of(score) as u32).wrapping_sub(first)
        });
        vectorized!({
            let (width, room, mut least, mut highest) = (width, room, u32::MAX, NOWHERE);
            for (place, &segment) in places.iter_mut().zip(segments) {
                let own = segment.wrapping_mul(width).wrapping_add(*place).wrapping_add(1);
                *place = if (*place < width) & (segment < room) { own } else { NOWHERE };
                (least, highest) = (least.min(*place), highest.max(*place));
            }
            (highest as usize + 1, least == NOWHERE)
        })
    }

    fn add_strays(&mut self, block: &Block, segments: &[u32], places: &[u32], ages: Option<&Ages>) {
        let (mut rows, mut ids, mut count) = ([0u16; BLOCK], [0; BLOCK], 0);
        for (i, &place) in places.iter().enumerate() {
            rows[count % BLOCK] = i as u16;
            count += usize::from(place == NOWHERE);
        }
        for (id, &row) in ids.iter_mut().zip(&rows[..count]) {
            let cell = self.rest.cells.of(block.scores()[usize::from(row)]) as u32;
            *id = Tallied { segment: segments[usize::from(row)], cell, summary: () }.id();
        }
        let summary = S::of_row(block);
        self.rest.table.add_all(&ids[..count], |stray| {
            let i = usize::from(rows[stray % BLOCK]);
            summary(i).decayed(ages.map_or(1.0, |ages| ages.factor(i)))
        });
    }

    /// The tally of the rows that were added.
    pub fn finish(mut self) -> Tally<S> {
        self.rest.settled = match std::mem::replace(&mut self.places, SumsByPlace::new(0)).finish()
        {
            Summed::Counted(all) => self.occupied(&all, |own| own.counts.rows() > 0, S::from),
            Summed::Summaries(all) => self.occupied(&all, |own| !own.is_vacant(), |own| own),
        };
        self.rest
    }

    /// The cells of the `places` that hold rows, in order.
    #[inline(always)]
    fn occupied<T: Copy>(
        &self,
        places: &[T],
        holds_rows: impl Fn(&T) -> bool,
        summary: impl Fn(T) -> S,
    ) -> Vec<Tallied<S>> {
        let Some((_, places)) = places.split_first() else { return Vec::new() };
        let mut cells = memory::with_capacity(places.iter().filter(|own| holds_rows(own)).count());
        for (segment, places) in (0..).zip(places.chunks(self.width as usize)) {
            for (word, places) in (0u32..).zip(places.chunks(64)) {
                // A branch for each place would be mispredicted half of the time.
                let mark = |marks: u64, own| marks << 1 | u64::from(holds_rows(own));
                for i in simd::set_bits(places.iter().rev().fold(0, mark)) {
                    let cell = self.first.wrapping_add(64 * word + i);
                    cells.push(Tallied { segment, cell, summary: summary(places[i as usize]) });
                }
            }
        }
        cells
    }
}
