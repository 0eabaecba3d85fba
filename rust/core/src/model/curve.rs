//! A monotone, piecewise linear function that holds its end values outside its knots.
//!
//! A grid has many cells for each knot, so a value's cell nearly always names its piece.

use crate::columns::{BLOCK, Ordinal};
use crate::ranking::Grid;
use crate::simd::math::{at_least, at_most};

const CELLS_PER_KNOT: usize = 64;
/// Past this many cells, a grid has only two for each knot.
const MANY_CELLS: usize = 1 << 18;

/// Whether there are `knots`, all finite, with x rising strictly and y monotone.
pub(super) fn is_curve(knots: &[[f64; 2]]) -> bool {
    let (Some(first), Some(last)) = (knots.first(), knots.last()) else { return false };
    let sign = if last[1] < first[1] { -1.0 } else { 1.0 };
    knots.is_sorted_by(|a, b| a[0] < b[0] && sign * a[1] <= sign * b[1])
        && first.iter().chain(last).all(|value| value.is_finite())
}

/// The value at `x` between two knots, however near or far apart they are.
#[inline(always)]
pub(crate) fn between([start, from]: [f64; 2], [end, to]: [f64; 2], x: f64) -> f64 {
    let halve = if (end - start).is_finite() { 1.0 } else { 0.5 };
    let share = (x * halve - start * halve) / (end * halve - start * halve);
    let value = if (to - from).is_finite() {
        from + share * (to - from)
    } else {
        from * (1.0 - share) + to * share
    };
    at_least(at_most(value, at_least(from, to)), at_most(from, to))
}

/// The line from one knot to the next. A falling curve is held negated, so every line rises.
#[derive(Clone, Copy, Debug)]
struct Piece {
    x: f64,
    y: f64,
    /// NaN where a double cannot hold the slope or the width.
    slope: f64,
    top: f64,
    /// The line serves values below this: the next knot. NaN if the slope is.
    reach: f64,
}

impl Piece {
    #[inline(always)]
    fn at(&self, x: f64) -> f64 {
        // Rounding may overshoot, and a flat piece gives NaN where `x - self.x` overflows.
        at_most(self.y + (x - self.x) * self.slope, self.top)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Curve {
    /// Piece i serves the values that have i knots at or below them.
    pieces: Vec<Piece>,
    grid: Grid<u64>,
    /// For each cell, the piece at its start; then the last piece.
    first_pieces: Vec<u32>,
    /// 1 for a rising curve, −1 for a falling one.
    sign: f64,
}

impl Curve {
    /// The curve through `knots`, each an x and a y, if they pass [`is_curve`].
    pub fn new(knots: &[[f64; 2]]) -> Option<Self> {
        let (&[first_x, first_y], &[last_x, last_y]) = (knots.first()?, knots.last()?);
        if !is_curve(knots) {
            return None;
        }
        let sign = if last_y < first_y { -1.0 } else { 1.0 };
        let flat = |x, y: f64, reach| Piece { x, y: sign * y, slope: 0.0, top: sign * y, reach };
        let lines = knots.windows(2).map(|pair| {
            let ([x, y], [next_x, next_y]) = (pair[0], pair[1]);
            let slope = sign * (next_y - y) / (next_x - x);
            let is_ordinary = slope.is_normal() || y == next_y;
            let (slope, reach) = if is_ordinary { (slope, next_x) } else { (f64::NAN, f64::NAN) };
            Piece { x, y: sign * y, slope, top: sign * next_y, reach }
        });
        let (below, above) = (flat(first_x, first_y, first_x), flat(last_x, last_y, f64::INFINITY));
        let pieces = std::iter::once(below).chain(lines).chain([above]).collect();

        let ordinals: Vec<u64> = knots.iter().map(|&[x, _]| u64::of(x)).collect();
        let cell_count = (CELLS_PER_KNOT * knots.len()).min(MANY_CELLS).max(2 * knots.len());
        let grid = Grid::fit_sorted(&ordinals, cell_count);
        Some(Self { pieces, first_pieces: grid.starts(&ordinals, cell_count), grid, sign })
    }

    pub fn knots(&self) -> impl Iterator<Item = [f64; 2]> {
        self.pieces[1..].iter().map(|piece| [piece.x, self.sign * piece.y])
    }

    /// The first and the last knot.
    pub fn ends(&self) -> [[f64; 2]; 2] {
        [0, self.pieces.len() - 1].map(|i| [self.pieces[i].x, self.sign * self.pieces[i].y])
    }

    /// The value at an `x` that the first piece of its cell does not serve.
    #[inline(never)]
    fn search(&self, x: f64, first: usize) -> f64 {
        // Scores often equal a knot, so the next piece is tried before any other.
        if x >= self.pieces[first].reach && x < self.pieces[first + 1].reach {
            return self.pieces[first + 1].at(x);
        }
        let last = self.first_pieces[self.grid.cell(u64::of(x)) + 1] as usize;
        let index = first + self.pieces[first + 1..=last].partition_point(|piece| piece.x <= x);
        let piece @ Piece { x: start, y, top, slope, .. } = self.pieces[index];
        if !slope.is_nan() {
            return piece.at(x);
        }
        between([start, y], [self.pieces[index + 1].x, top], x)
    }

    #[inline(always)]
    fn onward_from(&self, first: u32, x: f64) -> f64 {
        let piece = &self.pieces[first as usize];
        if x < piece.reach { piece.at(x) } else { self.search(x, first as usize) }
    }

    pub fn at(&self, x: f64) -> f64 {
        self.sign * self.onward_from(self.first_pieces[self.grid.cell(u64::of(x))], x)
    }

    /// Replaces each of up to a block of `values` with the curve's value there.
    #[inline(never)]
    pub fn apply(&self, values: &mut [f64]) {
        let (first_pieces, mut firsts) = (&self.first_pieces[..], [0; BLOCK]);
        let firsts = self
            .grid
            .map_cells_of_scores(values, &mut firsts, move |cell| first_pieces[cell as usize]);
        for (value, &first) in values.iter_mut().zip(firsts) {
            *value = self.onward_from(first, *value);
        }
        if self.sign < 0.0 {
            values.iter_mut().for_each(|value| *value = -*value);
        }
    }
}
