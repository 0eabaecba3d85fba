//! A row's place in a table that has a line of score cells for each group.

use std::ops::Range;

use super::KeyNumbers;
use crate::columns::{BLOCK, Block, Ordinal, Rows, sample_rows};
use crate::ranking::Grid;
use crate::simd::{self, vectorized};
use crate::{Result, tuned};

/// Up to this many rows, sorting them all is cheaper than choosing.
const SORT_ALL: usize = tuned(1024, 6);
const MOST_PLACES: usize = 1 << 26;

/// Cells of equal width in a probability's bits, and so about equal in its logarithm. Unlike a
/// [`Grid`] they need no table, and click rates spread well over them.
#[derive(Clone, Copy)]
struct Steps {
    low: i32,
    shift: u32,
    last: i32,
}

impl Steps {
    /// At most `count` cells, unless `sample` would crowd into a few of them.
    fn fit(sample: &[f64], count: usize) -> Option<Self> {
        const BANDS: usize = 64;
        let words = sample.iter().map(|&score| Self::word(score));
        let (low, high) = (words.clone().min()?, words.max()?);
        let new = |count: usize| {
            let shift = ((high - low) as usize / count + 1).next_power_of_two().ilog2();
            Self { low, shift, last: count as i32 - 1 }
        };
        let (bands, mut rows) = (new(BANDS), [0; BANDS]);
        sample.iter().for_each(|&score| rows[bands.cell(score) as usize] += 1);
        rows.iter().all(|&rows| rows <= sample.len() / tuned(6, 2)).then(|| new(count))
    }

    #[inline(always)]
    fn word(score: f64) -> i32 {
        (score as f32).abs().to_bits() as i32
    }

    #[inline(always)]
    fn cell(self, score: f64) -> u32 {
        ((Self::word(score) - self.low).max(0) >> self.shift).min(self.last) as u32
    }
}

enum Cells {
    One,
    Steps(Steps),
    Grid(Grid<u64>),
}

pub(super) struct Places<'a> {
    groups: Option<&'a KeyNumbers<'a>>,
    cells: Cells,
    pub cells_per_group: usize,
    pub count: usize,
}

impl<'a> Places<'a> {
    /// Places fine enough that few rows share a cell with one of their group's `bins` quantiles.
    pub fn new(rows: &Rows, groups: Option<&'a KeyNumbers<'a>>, bins: usize) -> Self {
        let group_count = groups.map_or(1, |groups| groups.count);
        let new = |cells, cells_per_group| Self {
            groups,
            cells,
            cells_per_group,
            count: group_count * cells_per_group,
        };
        // More cells leave fewer rows to sort, but make a table that is slower to reach.
        let group_rows = rows.len() / group_count;
        let balanced = (group_rows * bins).isqrt();
        let count = if groups.is_some() { balanced * 2 / 3 } else { balanced };
        let count = count.min(group_rows / 2).min(MOST_PLACES / group_count);
        if rows.len() <= SORT_ALL || count <= bins {
            return new(Cells::One, 1);
        }
        let sampled = sample_rows(rows.len(), (rows.len() / 256).clamp(256, 1 << 12));
        let sample: Vec<f64> = sampled.map(|row| rows.score.get(row)).collect();
        // Groups have so few cells each that those must be even.
        if let Some(steps) = Steps::fit(&sample, count).filter(|_| groups.is_none()) {
            return new(Cells::Steps(steps), count);
        }
        let ordinals: Vec<u64> = sample.into_iter().map(u64::of).collect();
        new(Cells::Grid(Grid::fit(&ordinals, count)), count)
    }

    /// Calls `visit` on each block of `range`, with its rows' places.
    pub fn for_each_block(
        &self,
        rows: &Rows,
        range: Range<usize>,
        mut visit: impl FnMut(&Block, &[u32]),
    ) -> Result<()> {
        let (mut places, mut groups) = ([0; BLOCK], [0; BLOCK]);
        rows.for_each_block(range, |block| {
            match self.cells {
                Cells::One => places.fill(0),
                Cells::Steps(steps) => {
                    simd::map(block.scores(), &mut places, move |score| steps.cell(score));
                }
                Cells::Grid(ref grid) => _ = grid.cells_of_scores(block.scores(), &mut places),
            }
            let places = &mut places[..block.len];
            if let Some(numbers) = self.groups {
                numbers.read(block.start, &mut groups[..block.len])?;
                vectorized!({
                    let width = self.cells_per_group as u32;
                    places
                        .iter_mut()
                        .zip(&groups)
                        .for_each(|(place, &group)| *place += group * width);
                });
            }
            visit(block, places);
            Ok(())
        })
    }
}
