//! Score cells of constant relative width, read off a double's bits.
//!
//! Between one half and 1 the bits are those of 1 − score, mirrored, so that like the odds they
//! resolve 99.99% as well as 0.01%. Cells close away from zero, and 0 and 1 each have their own.

const MANTISSA_BITS: u32 = 52;
const HALF: u64 = 0.5f64.to_bits();
/// Room for the mirrored bits: 1 − score is at least 2⁻⁵³.
const MIRRORED: u64 = 53 << MANTISSA_BITS;
/// The cell of zero; those of negative scores lie below it.
const ZERO: u64 = 1 << 30;

/// Cells that are at most 2^-`bits` wide, relative to the score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cells {
    pub bits: u32,
}

impl Cells {
    /// With more bits, the cells of the largest scores would not fit their numbers.
    pub const FINEST: Self = Self { bits: 18 };

    #[inline(always)]
    fn shift(self) -> u32 {
        MANTISSA_BITS - self.bits
    }

    /// The cell of a finite score; less than 2³².
    #[inline(always)]
    pub fn of(self, score: f64) -> u64 {
        let magnitude = score.abs().to_bits();
        let mirrored = (2 * HALF).wrapping_sub((1.0 - score).to_bits());
        let upper = if score >= 1.0 { magnitude + MIRRORED } else { mirrored };
        let position = if score > 0.5 { upper } else { magnitude };
        let steps = (position + ((1 << self.shift()) - 1)) >> self.shift();
        if score < 0.0 { ZERO - steps } else { ZERO + steps }
    }

    /// Whether `cell` holds any score from `low` to `high`.
    pub fn covers(self, cell: u32, low: f64, high: f64) -> bool {
        (self.of(low)..=self.of(high)).contains(&cell.into())
    }

    /// The least and the greatest score of `cell`.
    pub fn bounds(self, cell: u32) -> (f64, f64) {
        let outer = u64::from(cell).abs_diff(ZERO) << self.shift();
        let inner = outer.saturating_sub((1 << self.shift()) - 1);
        let magnitude = |bits: u64| f64::from_bits(bits.min(f64::MAX.to_bits()));
        if u64::from(cell) < ZERO {
            return (-magnitude(outer), -magnitude(inner));
        }
        let score = |position: u64| match position.saturating_sub(HALF) {
            0 => magnitude(position),
            mirrored @ ..MIRRORED => 1.0 - magnitude(HALF - mirrored),
            _ => magnitude(position - MIRRORED).max(1.0),
        };
        // Subtracting from 1 can round the inner end down into the cell below.
        let low = score(inner);
        (if self.of(low) < cell.into() { low.next_up() } else { low }, score(outer))
    }
}
