//! Integers that are small enough to be positions in a table.

use super::{BLOCK, Column, with_slice};
use crate::simd::{memory, vectorized};

impl Column<'_> {
    /// Reads integers from `start` on, and tells whether all lie from 0 to `most`.
    pub(crate) fn read_small(&self, start: usize, most: u32, numbers: &mut [u32]) -> bool {
        fn read<T: Copy>(
            keys: &[T],
            word: impl Fn(T) -> u64,
            most: u32,
            numbers: &mut [u32],
        ) -> bool {
            vectorized!({
                const STEP: usize = 64;
                let (most, mut faults) = (u64::from(most), 0);
                for (numbers, keys) in numbers.chunks_mut(STEP).zip(keys.chunks(STEP)) {
                    for line in 0..STEP * size_of::<T>() / 64 {
                        memory::prefetch(keys, 2 * BLOCK + line * 64 / size_of::<T>());
                    }
                    for (number, &key) in numbers.iter_mut().zip(keys) {
                        *number = word(key) as u32;
                        // Either a sign or a borrow sets the top bit.
                        faults |= word(key) | most.wrapping_sub(word(key));
                    }
                }
                faults >> 63 == 0
            })
        }
        let mut are_small = true;
        self.fill(start, numbers, |chunk, rows, numbers| {
            are_small &= with_slice!(chunk, rows, keys => {
                read(keys, |key| key as i64 as u64, most, numbers)
            });
        });
        are_small
    }
}
