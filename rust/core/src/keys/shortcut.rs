//! Segments' numbers by table, where every field is a small integer or a category's position.
//!
//! A row's keys, side by side, are then its place in the table. That takes one read for each row,
//! where the dictionaries and tuples take two for each field.

use super::{KeyValues, Keys, UNSEEN};
use crate::columns::BLOCK;
use crate::simd::vectorized;
use crate::tuned;

/// With fewer rows, too few segments come twice.
const LEAST_ROWS: usize = tuned(1 << 13, 20);
const MOST_BITS: u32 = tuned(18, 7) as u32;

pub(super) struct Shortcut<'k> {
    /// Each field that varies, and the bits that its keys have needed so far.
    fields: Vec<(&'k crate::Column<'k>, u32)>,
    /// The most bits that all together may take.
    room: u32,
    /// By place; [`UNSEEN`] until a row has been there.
    pub numbers: Vec<u32>,
}

impl<'k> Shortcut<'k> {
    /// `None` if the columns are not of a kind for it.
    pub fn new(columns: impl Iterator<Item = &'k Keys<'k>>) -> Option<Self> {
        let mut fields = Vec::new();
        for keys in columns {
            match &keys.values {
                KeyValues::Numbers(column) | KeyValues::Coded { positions: column, .. }
                    if column.len() >= LEAST_ROWS
                        && !column.is_float()
                        && keys.missing.is_none_or(|missing| missing.count() == 0) =>
                {
                    fields.push((column, 0));
                }
                KeyValues::Constant(_) => {}
                _ => return None,
            }
        }
        let room = MOST_BITS.min(fields.first()?.0.len().ilog2());
        Some(Self { fields, room, numbers: vec![UNSEEN] })
    }

    /// Finds the places of up to a block of rows from `start` on, and tells whether they have any.
    pub fn locate(&mut self, start: usize, places: &mut [u32]) -> bool {
        let (keys, mut all_bits) = (&mut [0; BLOCK][..places.len()], 0);
        places.fill(0);
        for (column, bits) in &mut self.fields {
            if !column.read_small(start, (1 << self.room) - 1, keys) {
                return false;
            }
            let used = vectorized!(keys.iter().fold(0, |used, key| used | key));
            *bits = (*bits).max(u32::BITS - used.leading_zeros());
            vectorized!({
                let bits = *bits;
                places
                    .iter_mut()
                    .zip(&*keys)
                    .for_each(|(place, key)| *place = *place << bits | key);
            });
            all_bits += *bits;
        }
        if all_bits > self.room {
            return false;
        }
        // Once a field takes more bits, the places mean something else.
        if self.numbers.len() != 1 << all_bits {
            self.numbers = vec![UNSEEN; 1 << all_bits];
        }
        true
    }
}
