//! A monotone, piecewise linear function that holds its end values outside its knots.

use crate::columns::{BLOCK, Ordinal, ordinals_of};
use crate::ranking::{OrdinalIndex, Rank};
use crate::simd::math::at_most;

/// The line from one knot to the next. A falling curve is held negated, so every line rises.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
struct Piece {
    x: f64,
    y: f64,
    /// NaN where a double cannot hold the slope or the width.
    slope: f64,
    top: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Curve {
    /// Piece i serves the values that have i knots at or below them.
    pieces: Vec<Piece>,
    index: OrdinalIndex<u64>,
    /// 1 for a rising curve, −1 for a falling one.
    sign: f64,
}

impl Curve {
    /// The curve through `knots`, each an x and a y, or `None` unless there are some, all finite,
    /// with x rising strictly and y monotone.
    pub fn new(knots: &[[f64; 2]]) -> Option<Self> {
        let (&[first_x, first_y], &[last_x, last_y]) = (knots.first()?, knots.last()?);
        let sign = if last_y < first_y { -1.0 } else { 1.0 };
        let ordered = knots.is_sorted_by(|a, b| a[0] < b[0] && sign * a[1] <= sign * b[1]);
        if !ordered || ![first_x, first_y, last_x, last_y].iter().all(|value| value.is_finite()) {
            return None;
        }
        let flat = |x, y: f64| Piece { x, y: sign * y, slope: 0.0, top: sign * y };
        let lines = knots.windows(2).map(|pair| {
            let ([x, y], [next_x, next_y]) = (pair[0], pair[1]);
            let slope = sign * (next_y - y) / (next_x - x);
            let slope = if slope.is_normal() || y == next_y { slope } else { f64::NAN };
            Piece { x, y: sign * y, slope, top: sign * next_y }
        });
        let pieces = std::iter::once(flat(first_x, first_y))
            .chain(lines)
            .chain([flat(last_x, last_y)])
            .collect();
        Some(Self {
            pieces,
            index: OrdinalIndex::new(knots.iter().map(|&[x, _]| u64::of(x)).collect()),
            sign,
        })
    }

    pub fn knots(&self) -> impl Iterator<Item = [f64; 2]> {
        self.pieces[1..].iter().map(|piece| [piece.x, self.sign * piece.y])
    }

    /// The least and the greatest x of the knots.
    pub fn domain(&self) -> (f64, f64) {
        (self.pieces[0].x, self.pieces[self.pieces.len() - 1].x)
    }

    #[inline(always)]
    fn on_piece(pieces: &[Piece], piece: usize, x: f64) -> f64 {
        let Piece { x: start, y, slope, top } = pieces[piece];
        let value = if slope.is_nan() {
            Self::on_extreme_piece(pieces, piece, x)
        } else {
            y + (x - start) * slope
        };
        // Rounding may overshoot, and a flat piece gives NaN where `x - start` overflows.
        at_most(value, top)
    }

    #[cold]
    fn on_extreme_piece(pieces: &[Piece], piece: usize, x: f64) -> f64 {
        let (Piece { x: start, y, top, .. }, end) = (pieces[piece], pieces[piece + 1].x);
        let halve = if (end - start).is_finite() { 1.0 } else { 0.5 };
        let share = (x * halve - start * halve) / (end * halve - start * halve);
        if (top - y).is_finite() { y + share * (top - y) } else { y * (1.0 - share) + top * share }
    }

    pub fn at(&self, x: f64) -> f64 {
        self.sign * Self::on_piece(&self.pieces, self.index.search(u64::of(x)).not_above(), x)
    }

    /// Replaces each of up to a block of `values` with the curve's value there.
    pub fn apply(&self, values: &mut [f64]) {
        let (ordinals, mut ranks) = (&mut [0; BLOCK][..values.len()], [Rank::default(); BLOCK]);
        ordinals_of(values, ordinals);
        let (pieces, sign) = (&self.pieces[..], self.sign);
        for (value, rank) in values.iter_mut().zip(self.index.ranks(ordinals, &mut ranks)) {
            *value = sign * Self::on_piece(pieces, rank.not_above(), *value);
        }
    }
}
