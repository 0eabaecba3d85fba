//! Many small curves end to end, with no index but where each one starts.

use super::curve::{between, is_curve};
use super::file::{Reader, Writer};
use super::parts::not_finite;
use super::stored::KNOTS;
use crate::Result;
use crate::columns::BLOCK;

const ENDS: &str = "model.ends";

/// Each is monotone and straight between its knots, and holds its end values outside them.
#[derive(Clone, Debug)]
pub(crate) struct Curves {
    knots: Vec<[f64; 2]>,
    /// Where each curve starts, and then where the last one ends.
    bounds: Vec<usize>,
}

impl Default for Curves {
    fn default() -> Self {
        Self { knots: Vec::new(), bounds: vec![0] }
    }
}

impl Curves {
    /// Adds the curve through `knots`.
    pub fn push(&mut self, knots: &[[f64; 2]]) -> Result<()> {
        if !is_curve(knots) {
            return Err(not_finite());
        }
        // A knot that is level with both its neighbours changes nothing.
        let is_needed =
            |&i: &usize| i == 0 || knots.get(i + 1).is_none_or(|next| next[1] != knots[i - 1][1]);
        self.knots.extend((0..knots.len()).filter(is_needed).map(|i| knots[i]));
        self.bounds.push(self.knots.len());
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn all_knots(&self) -> &[[f64; 2]] {
        &self.knots
    }

    #[inline(always)]
    pub fn knots(&self, number: u32) -> &[[f64; 2]] {
        &self.knots[self.bounds[number as usize]..self.bounds[number as usize + 1]]
    }

    /// The first and the last knot of a curve.
    #[inline(always)]
    pub fn ends(&self, number: u32) -> [[f64; 2]; 2] {
        let knots = self.knots(number);
        [knots[0], knots[knots.len() - 1]]
    }

    pub fn at(&self, number: u32, x: f64) -> f64 {
        let knots = self.knots(number);
        onward(&knots[knots.partition_point(|knot| knot[0] <= x).saturating_sub(1)..], x)
    }

    /// Replaces each of up to a block of `values` with the value there of its curve in `numbers`.
    pub fn apply(&self, numbers: &[u32], values: &mut [f64]) {
        let searches = &mut [[0; 2]; BLOCK][..values.len()];
        let mut longest = 0;
        for (search, &number) in searches.iter_mut().zip(numbers) {
            let (start, end) = (self.bounds[number as usize], self.bounds[number as usize + 1]);
            (*search, longest) = ([start, end - start], longest.max(end - start));
        }
        // All rows halve their ranges in step, so that their cache misses overlap.
        while longest > 1 {
            for ([start, len], &x) in searches.iter_mut().zip(&*values) {
                let half = *len / 2;
                let is_past = self.knots[*start + half][0] <= x;
                *start += std::hint::select_unpredictable(is_past, half, 0);
                *len -= half;
            }
            longest -= longest / 2;
        }
        for ((value, &[start, _]), &number) in values.iter_mut().zip(&*searches).zip(numbers) {
            *value = onward(&self.knots[start..self.bounds[number as usize + 1]], *value);
        }
    }

    pub fn write(&self, file: &mut Writer) {
        file.put::<f64, _>(KNOTS, &self.knots);
        let ends: Vec<u64> = self.bounds[1..].iter().map(|&end| end as u64).collect();
        file.put::<u64, u64>(ENDS, &ends);
    }

    pub fn read(file: &Reader) -> Result<Self> {
        let knots = file.get::<f64, [f64; 2]>(KNOTS)?;
        let ends = file.get::<u64, u64>(ENDS)?.into_iter().map(|end| end as usize);
        let bounds: Vec<usize> = std::iter::once(0).chain(ends).collect();
        let is_valid = |pair: &[usize]| knots.get(pair[0]..pair[1]).is_some_and(is_curve);
        file.require(KNOTS, bounds.windows(2).all(is_valid) && bounds.ends_with(&[knots.len()]))?;
        Ok(Self { knots, bounds })
    }
}

/// The value at an `x` that lies before the second of `knots`, if there is one.
#[inline(always)]
fn onward(knots: &[[f64; 2]], x: f64) -> f64 {
    match *knots {
        [from, to, ..] if x > from[0] => between(from, to, x),
        _ => knots[0][1],
    }
}
