//! Tallying rows whose cells are too many for a hash table to be quick or small.
//!
//! A first pass marks each segment's cells in a bitmap. The marks before a cell's own are then its
//! place in a sorted array of just the right size, and a second pass adds the rows there. Each
//! thread owns a range of segments and adds their rows in order, so there is nothing to merge, and
//! the thread count changes no sum.

use std::ops::Range;

use bytemuck::Zeroable;

use super::{Ages, Cells, Summary, Tallied, Tally};
use crate::columns::{BLOCK, Rows, sample_rows};
use crate::simd::{self, memory};
use crate::time::Ageing;
use crate::{Result, threads, tuned};

/// Rows between chances to interrupt.
const WAVE: usize = tuned(1 << 22, 64);
/// Every owner reads every row, so more would gain little.
const MOST_OWNERS: usize = 8;
const MARKS: usize = u32::BITS as usize;
const UNUSED: u32 = u32::MAX;
/// How many rows ahead a cell is fetched.
const AHEAD: usize = 16;

/// Marks for some of one segment's cells, and the place of the first that is marked.
#[derive(Clone, Copy, Zeroable)]
struct Word {
    marks: u32,
    place: u32,
}

/// Rows of probabilities, each with the number of its segment.
pub(crate) struct Crowd<'a> {
    rows: &'a Rows<'a>,
    numbers: &'a [u32],
    /// One more than the highest number.
    segments: usize,
    cells: Cells,
    /// The cells that any segment uses, in order.
    used: Vec<u32>,
    /// For each cell from that of 0 on, its position in `used`.
    positions: Vec<u32>,
}

/// The rows of a block that one thread owns: where each is in the block, and its word and mark.
struct Owned<'a> {
    rows: &'a [u16],
    words: &'a [u32],
    marks: &'a [u32],
}

impl<'a> Crowd<'a> {
    /// `by_score` is a finer tally of the same rows, which shows the cells in use.
    pub fn new<S: Summary>(
        rows: &'a Rows<'a>,
        numbers: &'a [u32],
        segments: usize,
        cells: Cells,
        by_score: &Tally<S>,
    ) -> Self {
        let cell_of = |finer: &Tallied<S>| cells.of(by_score.mean_score(finer)) as u32;
        let mut used: Vec<u32> = by_score.in_order().iter().map(cell_of).collect();
        used.dedup();
        let mut positions = vec![UNUSED; (cells.of(1.0) - cells.of(0.0)) as usize + 1];
        for (position, &cell) in (0..).zip(&used) {
            positions[(u64::from(cell) - cells.of(0.0)) as usize] = position;
        }
        Self { rows, numbers, segments: segments + 1, cells, used, positions }
    }

    fn words_each(&self) -> usize {
        self.used.len().div_ceil(MARKS).max(1)
    }

    /// The tally of the rows by segment and cell.
    pub fn tally<S: Summary>(&self, ageing: Option<Ageing>) -> Result<Tally<S>> {
        let word_count = self.segments * self.words_each();
        let is_sparse = word_count * size_of::<Word>() > self.rows.len() * size_of::<Tallied<S>>();
        if is_sparse || word_count.max(self.rows.len()) > u32::MAX as usize {
            return self.tally_by_hash(ageing);
        }
        let (owners, mut words) = (self.owners(), memory::zeroed::<Word>(word_count));
        let word_counts = || owners.iter().map(|segments| segments.len() * self.words_each());

        let mut shares: Vec<_> = threads::pieces(&mut words, word_counts()).collect();
        self.for_each_owned::<S, _>(&owners, &mut shares, ageing, |words, owned, _| {
            memory::prefetch_all(words, owned.words);
            for (&word, &mark) in owned.words.iter().zip(owned.marks) {
                words[word as usize].marks |= mark;
            }
        })?;
        let counts: Vec<usize> = shares.iter_mut().map(|words| assign_places(words)).collect();

        let mut settled = memory::zeroed::<Tallied<S>>(counts.iter().sum());
        let pieces = threads::pieces(&mut settled, counts.iter().copied());
        let mut shares: Vec<_> = shares.into_iter().zip(pieces).collect();
        threads::map(owners.iter().zip(&mut shares), |(segments, (words, cells))| {
            self.name_cells(segments.start, words, cells)
        })?;
        self.for_each_owned(&owners, &mut shares, ageing, |(words, cells), owned, summaries| {
            add_owned(words, cells, owned, summaries);
        })?;
        // Only an input that changes between the passes leaves any.
        settled.retain(|cell| !cell.summary.is_vacant());
        Ok(Tally { settled, ..Tally::new(self.cells, self.rows.factors()) })
    }

    /// For scores so scattered that the bitmap would outweigh the cells.
    fn tally_by_hash<S: Summary>(&self, ageing: Option<Ageing>) -> Result<Tally<S>> {
        let mut tally = Tally::new(self.cells, self.rows.factors());
        let mut ages = ageing.map(Ages::new);
        self.rows.for_each_block(0..self.rows.len(), |block| {
            ages.iter_mut().try_for_each(|ages| ages.read(self.rows, block))?;
            tally.add_aged(block, Some(&self.numbers[block.start..]), ages.as_ref());
            tally.settle_if_large();
            threads::checkpoint()
        })?;
        Ok(tally)
    }

    /// Ranges of segments with about as many rows each, one for each thread.
    fn owners(&self) -> Vec<Range<usize>> {
        let count = threads::num_threads().min(MOST_OWNERS);
        let mut sample: Vec<_> =
            sample_rows(self.numbers.len(), 1024).map(|row| self.numbers[row] as usize).collect();
        sample.sort_unstable();
        let edge = |i: usize| match sample.get(i * sample.len() / count) {
            _ if i == 0 => 0,
            Some(&number) => number,
            None => self.segments,
        };
        (0..count).map(|i| edge(i)..edge(i + 1)).filter(|range| !range.is_empty()).collect()
    }

    /// Has each owner `visit` its share with those of its rows that count, a block at a time, and
    /// with the summaries of the whole block.
    fn for_each_owned<S: Summary, T: Send>(
        &self,
        owners: &[Range<usize>],
        shares: &mut [T],
        ageing: Option<Ageing>,
        visit: impl Fn(&mut T, Owned, &[S; BLOCK]) + Sync,
    ) -> Result<()> {
        let (cells, words_each) = (self.cells, self.words_each() as u32);
        let scan = |wave: Range<usize>, segments: &Range<usize>, share: &mut T| {
            let (first, count) = (segments.start as u32, segments.len() as u32);
            let (mut ages, mut summaries) = (ageing.map(Ages::new), [S::zeroed(); BLOCK]);
            let (mut rows, mut words, mut marks) = ([0; BLOCK], [0; BLOCK], [0; BLOCK]);
            let mut offsets = [0; BLOCK];
            self.rows.for_each_block(wave, |block| {
                ages.iter_mut().try_for_each(|ages| ages.read(self.rows, block))?;
                let (numbers, mut len) = (&self.numbers[block.start..][..block.len], 0);
                for (i, number) in numbers.iter().enumerate() {
                    rows[len % BLOCK] = i as u16;
                    len += usize::from(number.wrapping_sub(first) < count);
                }
                simd::map(block.scores(), &mut offsets, move |score| {
                    (cells.of(score) - cells.of(0.0)) as u32
                });
                let summary = S::of_row(block);
                for ((&row, word), mark) in rows[..len].iter().zip(&mut words).zip(&mut marks) {
                    let i = usize::from(row) % BLOCK;
                    summaries[i] = match &ages {
                        Some(ages) => summary(i).decayed(ages.factor(i)),
                        None => summary(i),
                    };
                    let position = self.positions[offsets[i] as usize];
                    let counts = position != UNUSED && !summaries[i].is_vacant();
                    *word = (numbers[i] - first) * words_each;
                    *word += if counts { position / MARKS as u32 } else { 0 };
                    *mark = u32::from(counts) << (position % MARKS as u32);
                }
                let owned =
                    Owned { rows: &rows[..len], words: &words[..len], marks: &marks[..len] };
                visit(share, owned, &summaries);
                Ok(())
            })
        };
        for wave in threads::spans(self.rows.len(), WAVE) {
            threads::map(owners.iter().zip(&mut *shares), |(segments, share)| {
                scan(wave.clone(), segments, share)
            })?;
        }
        Ok(())
    }

    /// Gives `cells` the segments and score cells that `words` mark, from segment `first` on.
    fn name_cells<S>(&self, first: usize, words: &[Word], cells: &mut [Tallied<S>]) -> Result<()> {
        for (segment, words) in (first as u32..).zip(words.chunks(self.words_each())) {
            for (word, used) in words.iter().zip(self.used.chunks(MARKS)) {
                let mut marks = word.marks;
                for cell in &mut cells[word.place as usize..][..marks.count_ones() as usize] {
                    (cell.segment, cell.cell) = (segment, used[marks.trailing_zeros() as usize]);
                    marks &= marks - 1;
                }
            }
        }
        Ok(())
    }
}

/// Returns how many cells are marked.
fn assign_places(words: &mut [Word]) -> usize {
    let mut count = 0;
    for word in words {
        word.place = count;
        count += word.marks.count_ones();
    }
    count as usize
}

fn add_owned<S: Summary>(
    words: &[Word],
    cells: &mut [Tallied<S>],
    owned: Owned,
    summaries: &[S; BLOCK],
) {
    let mut places = [UNUSED; BLOCK + AHEAD];
    memory::prefetch_all(words, owned.words);
    simd::vectorized!({
        for ((place, &word), &mark) in places.iter_mut().zip(owned.words).zip(owned.marks) {
            let word = words[word as usize];
            let marked = word.place + (word.marks & mark.wrapping_sub(1)).count_ones();
            *place = if word.marks & mark != 0 { marked } else { UNUSED };
        }
    });
    memory::prefetch_all(cells, &places[..AHEAD]);
    for (i, &row) in owned.rows.iter().enumerate() {
        // A cell may lie across two cache lines.
        memory::prefetch(cells, places[i + AHEAD] as usize);
        memory::prefetch(cells, places[i + AHEAD] as usize + 1);
        if let Some(cell) = cells.get_mut(places[i] as usize) {
            cell.summary += summaries[usize::from(row) % BLOCK];
        }
    }
}
