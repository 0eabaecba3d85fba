//! Rows and clicks, by position and by item.

use std::ops::{AddAssign, Range};

use bytemuck::Zeroable;

use super::GRAIN;
use crate::bins::{BinSums, KeyNumbers, sum_tables};
use crate::columns::{BLOCK, Block, Column, Domain, Rows, blocks, sample_rows};
use crate::simd::math::round_small;
use crate::simd::{self, NO_RANGE, memory, vectorized};
use crate::tally::{SampleSums, WholeCounts};
use crate::{Error, Result, threads, tuned};

/// One more than the highest position that there may be.
pub(super) const WIDEST: usize = Domain::Position.bounds().1 as usize + 1;

#[derive(Clone, Copy, Default, Zeroable)]
pub(super) struct Counts {
    pub rows: f64,
    pub clicks: f64,
}

impl AddAssign for Counts {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = Self { rows: self.rows + other.rows, clicks: self.clicks + other.clicks };
    }
}

impl BinSums for Counts {
    #[inline(always)]
    fn of_rows(block: &Block) -> impl Fn(usize) -> Self + Copy {
        move |i| {
            let (_, label, weight) = block.row(i);
            Self { rows: weight, clicks: weight * label }
        }
    }

    #[inline(always)]
    fn weight(&self) -> f64 {
        self.rows
    }
}

impl BinSums for WholeCounts {
    #[inline(always)]
    fn of_rows(block: &Block) -> impl Fn(usize) -> Self + Copy {
        move |i| Self::of_row(block.row(i).1)
    }

    #[inline(always)]
    fn weight(&self) -> f64 {
        self.rows().into()
    }
}

impl From<WholeCounts> for Counts {
    #[inline(always)]
    fn from(whole: WholeCounts) -> Self {
        Self { rows: whole.rows().into(), clicks: whole.positives().into() }
    }
}

/// Whether [`WholeCounts`] can hold `rows`.
fn are_whole(rows: &Rows) -> bool {
    !rows.is_weighted() && !rows.label.is_float() && u32::try_from(rows.len()).is_ok()
}

/// Reads up to a block of positions from `start` on. One that is valid but not under `width` is
/// [`Error::OutOfScale`].
pub(super) fn read_positions(
    column: &Column,
    start: usize,
    width: usize,
    positions: &mut [u32],
) -> Result<()> {
    if !column.is_float() && column.read_small(start, width as u32 - 1, positions) {
        return Ok(());
    }
    let values = &mut [0.0; BLOCK][..positions.len()];
    let read = column.read(start, values, Domain::Position);
    let is_broken = |value: f64| round_small(value).0 != value;
    if simd::any(values, values, move |value, _| is_broken(value)) {
        let is_bad = |&value: &f64| is_broken(value) || !(0.0..WIDEST as f64).contains(&value);
        let row = start + values.iter().position(is_bad).unwrap_or(0);
        return Err(column.refuse(row, Domain::Position.rule(0.0)));
    }
    read?;
    simd::map(values, positions, |value| round_small(value).1 as u32);
    if simd::cover(NO_RANGE, values).1 < width as f64 { Ok(()) } else { Err(Error::OutOfScale) }
}

/// Calls `visit` on each block of `range`, with its positions in place of its scores.
pub(super) fn for_each_placed_block(
    rows: &Rows,
    range: Range<usize>,
    width: usize,
    mut visit: impl FnMut(&Block, &mut [u32]) -> Result<()>,
) -> Result<()> {
    let (mut block, mut positions) = (Block::new(rows), [0; BLOCK]);
    for range in blocks(range) {
        let positions = &mut positions[..range.len()];
        read_positions(rows.score, range.start, width, positions)?;
        rows.read_outcomes(range, &mut block)?;
        visit(&block, positions)?;
    }
    Ok(())
}

/// Runs `job` with a width that is above every position. The first guess is from a sample.
pub(super) fn with_width<T>(
    positions: &Column,
    mut job: impl FnMut(usize) -> Result<T>,
) -> Result<T> {
    let sampled = sample_rows(positions.len(), (positions.len() / 128).clamp(tuned(64, 1), 4096));
    let guess = sampled.map(|row| positions.get(row)).fold(0.0, f64::max).min((WIDEST - 1) as f64);
    match job(guess as usize + 1) {
        Err(Error::OutOfScale) => {}
        result => return result,
    }
    let highest = threads::map(threads::spans(positions.len(), 8 * GRAIN), |range| {
        let mut block = [0; BLOCK];
        blocks(range).try_fold(0, |highest, rows| {
            read_positions(positions, rows.start, WIDEST, &mut block[..rows.len()])?;
            Ok(block.iter().fold(highest, |highest, &position| position.max(highest)))
        })
    })?;
    job(highest.into_iter().max().unwrap_or(0) as usize + 1)
}

/// A log by position alone.
#[derive(Default)]
pub(super) struct Survey {
    /// For each position from 0 on.
    pub positions: Vec<Counts>,
    /// The weight that is the evidence of one click.
    pub click_unit: f64,
    /// Likewise of one row.
    pub row_unit: f64,
}

impl Survey {
    /// The survey of all `rows`, and that of those which have a 1 in `flags`.
    pub fn new(rows: &Rows, width: usize, flags: &[u8]) -> Result<(Self, Self)> {
        fn halves<T: BinSums + Into<SampleSums>>(
            rows: &Rows,
            width: usize,
            flags: &[u8],
        ) -> Result<Vec<SampleSums>> {
            let table = sum_tables(rows, 2 * width, |range, table: &mut [T]| {
                for_each_placed_block(rows, range, width, |block, places| {
                    let flags = flags.get(block.start..).unwrap_or_default();
                    vectorized!({
                        let width = width as u32;
                        for (place, &flag) in places.iter_mut().zip(flags) {
                            *place += u32::from(flag) * width;
                        }
                    });
                    T::add_rows(block, places, table);
                    Ok(())
                })
            })?;
            Ok(table.into_iter().map(T::into).collect())
        }
        let mut all = if are_whole(rows) { halves::<WholeCounts> } else { halves::<SampleSums> }(
            rows, width, flags,
        )?;
        let part = all.split_off(width);
        all.iter_mut().zip(&part).for_each(|(all, &part)| *all += part);
        Ok((Self::of_sums(&all), Self::of_sums(&part)))
    }

    fn of_sums(sums: &[SampleSums]) -> Self {
        let counts =
            |own: &SampleSums| Counts { rows: own.sums.weight, clicks: own.sums.positives };
        let mut all = SampleSums::default();
        sums.iter().for_each(|&own| all += own);
        Self {
            positions: sums.iter().map(counts).collect(),
            click_unit: all.positive_squares / all.sums.positives,
            row_unit: (all.positive_squares + all.negative_squares) / all.sums.weight,
        }
    }

    /// The survey of unweighted rows that are all in `strata`.
    pub fn of_strata(strata: &Strata, width: usize) -> Self {
        let mut positions = vec![Counts::default(); width];
        strata.cells.iter().for_each(|cell| positions[cell.position] += cell.counts);
        Self { positions, click_unit: 1.0, row_unit: 1.0 }
    }

    /// The first position that has rows.
    pub fn top(&self) -> usize {
        self.positions.iter().position(|counts| counts.rows > 0.0).unwrap_or(0)
    }
}

#[derive(Clone, Copy, Zeroable)]
pub(super) struct Cell {
    pub position: usize,
    pub counts: Counts,
}

/// Sets of rows that have one relevance, such as items. Each has a cell for each of its positions.
#[derive(Default)]
pub(super) struct Strata {
    cells: Vec<Cell>,
    /// Where each stratum's cells end.
    ends: Vec<usize>,
}

impl Strata {
    /// Adds a stratum, unless none of its `cells` has rows. Returns whether it did.
    pub fn push(&mut self, cells: impl ExactSizeIterator<Item = Cell>) -> bool {
        let start = self.cells.len();
        self.cells.resize(start + cells.len(), Cell::zeroed());
        // A branch for each cell would often be mispredicted.
        let (new, mut kept) = (&mut self.cells[start..], 0);
        for cell in cells {
            new[kept] = cell;
            kept += usize::from(cell.counts.rows > 0.0);
        }
        self.cells.truncate(start + kept);
        self.ends.extend((kept > 0).then_some(self.cells.len()));
        kept > 0
    }

    /// One stratum, with these counts for each position from 0 on.
    pub fn of_one(counts: &[Counts]) -> Self {
        let mut strata = Self::default();
        strata.push(cells_of(counts));
        strata
    }

    /// A stratum for each item that has weight, and those items' numbers.
    pub fn of_items(rows: &Rows, width: usize, items: &KeyNumbers) -> Result<(Self, Vec<u32>)> {
        if items.count * width <= rows.len().min(1 << 30) {
            let of_table = if are_whole(rows) {
                Self::of_table::<WholeCounts>
            } else {
                Self::of_table::<Counts>
            };
            return of_table(rows, width, items);
        }
        // With few rows to an item, most of such a table would be empty.
        let (sorted, bounds) = items.sort(rows.len(), |range, cells: &mut [Cell]| {
            for_each_placed_block(rows, range, width, |block, positions| {
                let counts = Counts::of_rows(block);
                for (i, (cell, &position)) in cells.iter_mut().zip(&*positions).enumerate() {
                    *cell = Cell { position: position as usize, counts: counts(i) };
                }
                Ok(())
            })
        })?;
        let (mut strata, mut used) = (Self::default(), Vec::new());
        let mut sums = vec![Counts::default(); width];
        for item in (0..items.count).filter(|&item| Some(item) != items.missing) {
            let own = &sorted[bounds[item]..bounds[item + 1]];
            own.iter().for_each(|row| sums[row.position] += row.counts);
            // The first row at a position takes its sums, and the later ones find none.
            let take =
                |row: &Cell| Cell { counts: std::mem::take(&mut sums[row.position]), ..*row };
            used.extend(strata.push(own.iter().map(take)).then_some(item as u32));
        }
        Ok((strata, used))
    }

    /// [`Self::of_items`], by way of a table with a place for each item and position.
    fn of_table<T: BinSums + Into<Counts>>(
        rows: &Rows,
        width: usize,
        items: &KeyNumbers,
    ) -> Result<(Self, Vec<u32>)> {
        let table = sum_tables(rows, items.count * width, |range, table: &mut [T]| {
            let mut numbers = [0; BLOCK];
            for_each_placed_block(rows, range, width, |block, places| {
                items.read(block.start, &mut numbers[..block.len])?;
                vectorized!({
                    let width = width as u32;
                    places
                        .iter_mut()
                        .zip(&numbers)
                        .for_each(|(place, item)| *place += item * width);
                });
                T::add_rows(block, places, table);
                Ok(())
            })
        })?;
        let occupied = table.iter().filter(|counts| counts.weight() > 0.0).count();
        let cells = memory::with_capacity(occupied + width);
        let (mut strata, mut used) = (Self { cells, ends: Vec::new() }, Vec::new());
        for (item, own) in table.chunks(width).enumerate() {
            if Some(item) != items.missing && strata.push(cells_of(own)) {
                used.push(item as u32);
            }
        }
        Ok((strata, used))
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// How many cells they have in all.
    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// The weight of all rows.
    pub fn rows(&self) -> f64 {
        self.cells.iter().map(|cell| cell.counts.rows).sum()
    }

    pub fn get(&self, stratum: usize) -> &[Cell] {
        &self.cells
            [stratum.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[stratum]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Cell]> {
        (0..self.len()).map(|stratum| self.get(stratum))
    }
}

fn cells_of<T: Copy + Into<Counts>>(counts: &[T]) -> impl ExactSizeIterator<Item = Cell> {
    counts.iter().enumerate().map(|(position, &counts)| Cell { position, counts: counts.into() })
}

/// The clicks of a stratum.
#[inline(always)]
pub(super) fn clicks(cells: &[Cell]) -> f64 {
    cells.iter().map(|cell| cell.counts.clicks).sum()
}
