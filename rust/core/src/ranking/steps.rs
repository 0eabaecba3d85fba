//! Cells of probability that are found by arithmetic alone, and the rows that lie in chosen cells.

use crate::columns::BLOCK;
use crate::{simd, tuned};

/// Cells of equal width in a probability's bits, and so about equal in its logarithm. Unlike a
/// [`super::Grid`] they need no table, and click rates spread well over them.
#[derive(Clone, Copy)]
pub(crate) struct Steps {
    low: i32,
    shift: u32,
    last: i32,
}

impl Steps {
    /// At most `count` cells, unless `sample` would crowd into a few of them.
    pub fn fit(sample: &[f64], count: usize) -> Option<Self> {
        const BANDS: usize = 64;
        let words = sample.iter().map(|&score| Self::word(score));
        let (low, high) = (words.clone().min()?, words.max()?);
        let new = |count: usize| {
            let shift = ((high - low) as usize / count + 1).next_power_of_two().ilog2();
            Self { low, shift, last: (high - low) >> shift }
        };
        let (bands, mut rows) = (new(BANDS), [0; BANDS]);
        sample.iter().for_each(|&score| rows[bands.cell(score) as usize] += 1);
        rows.iter().all(|&rows| rows <= sample.len() / tuned(6, 2)).then(|| new(count))
    }

    pub fn count(self) -> usize {
        self.last as usize + 1
    }

    /// The cells of up to a block of probabilities.
    pub fn cells_of_scores<'c>(self, scores: &[f64], cells: &'c mut [u32; BLOCK]) -> &'c [u32] {
        simd::map(scores, cells, move |score| self.cell(score));
        &cells[..scores.len()]
    }

    #[inline(always)]
    fn word(score: f64) -> i32 {
        (score as f32).abs().to_bits() as i32
    }

    #[inline(always)]
    pub fn cell(self, score: f64) -> u32 {
        ((Self::word(score) - self.low).max(0) >> self.shift).min(self.last) as u32
    }
}

/// The positions, among up to a block of `cells`, of those that are wanted.
#[inline(never)]
pub(crate) fn wanted_rows<'p>(
    cells: &[u32],
    is_wanted: &[bool],
    positions: &'p mut [u32; BLOCK],
) -> &'p [u32] {
    let ((steps, rest), mut found) = (cells.as_chunks::<8>(), 0);
    let mut words = [0u64; BLOCK.div_ceil(64)];
    let gather = |bits: u8, &cell: &u32| 2 * bits + u8::from(is_wanted[cell as usize]);
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
    for (i, [a, b, c, d, e, f, g, h]) in steps.iter().enumerate() {
        bytes[i] = gather(gather(gather(gather(0, h), g), f), e) << 4
            | gather(gather(gather(gather(0, d), c), b), a);
    }
    if !rest.is_empty() {
        bytes[steps.len()] = rest.iter().rfold(0, gather);
    }
    for (word, bits) in words.into_iter().enumerate() {
        for bit in simd::set_bits(u64::from_le(bits)) {
            positions[found] = 64 * word as u32 + bit;
            found += 1;
        }
    }
    &positions[..found]
}
