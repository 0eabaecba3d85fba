//! Arrow's columns of strings and bytes, read in place.

use arrow_array::cast::AsArray;
use arrow_array::{Array, BinaryArray, BinaryViewArray, FixedSizeBinaryArray, LargeBinaryArray};
use arrow_schema::DataType;
use truerate::keys::Texts;

use super::arrow::Chunks;

enum Chunk {
    Offsets(BinaryArray),
    LargeOffsets(LargeBinaryArray),
    Views(BinaryViewArray),
    Fixed(FixedSizeBinaryArray),
}

impl Chunk {
    fn new(array: &dyn Array) -> Self {
        match array.data_type() {
            DataType::Utf8 => Self::Offsets(array.as_string().clone().into()),
            DataType::LargeUtf8 => Self::LargeOffsets(array.as_string().clone().into()),
            DataType::Utf8View => Self::Views(array.as_string_view().clone().to_binary_view()),
            DataType::Binary => Self::Offsets(array.as_binary().clone()),
            DataType::LargeBinary => Self::LargeOffsets(array.as_binary().clone()),
            DataType::BinaryView => Self::Views(array.as_binary_view().clone()),
            _ => Self::Fixed(array.as_fixed_size_binary().clone()),
        }
    }

    #[inline(always)]
    fn get(&self, row: usize) -> &[u8] {
        match self {
            Self::Offsets(array) => array.value(row),
            Self::LargeOffsets(array) => array.value(row),
            // What lies under a null need not be a valid view.
            Self::Views(array) if array.is_null(row) => &[],
            Self::Views(array) => array.value(row),
            Self::Fixed(array) => array.value(row),
        }
    }
}

pub struct ArrowTexts {
    chunks: Vec<Chunk>,
    /// The row at which each chunk starts, and then the number of rows.
    bounds: Vec<usize>,
}

impl ArrowTexts {
    /// `column` must hold strings or bytes.
    pub fn new(column: Chunks) -> Self {
        let chunks = column.arrays.iter().map(|array| Chunk::new(array)).collect();
        Self { chunks, bounds: std::iter::once(0).chain(column.ends).collect() }
    }

    #[inline(always)]
    fn chunk_of(&self, row: usize) -> usize {
        if self.chunks.len() == 1 {
            0
        } else {
            self.bounds.partition_point(|&start| start <= row) - 1
        }
    }
}

impl Texts for ArrowTexts {
    fn count(&self) -> usize {
        self.bounds[self.chunks.len()]
    }

    fn read<'s>(&'s self, mut row: usize, mut output: &mut [&'s [u8]]) {
        while !output.is_empty() {
            let chunk = self.chunk_of(row);
            let (piece, rest) = output.split_at_mut(output.len().min(self.bounds[chunk + 1] - row));
            let (first, chunk) = (row - self.bounds[chunk], &self.chunks[chunk]);
            row += piece.len();
            (first..).zip(piece).for_each(|(row, text)| *text = chunk.get(row));
            output = rest;
        }
    }

    fn text(&self, row: usize) -> &[u8] {
        let chunk = self.chunk_of(row);
        self.chunks[chunk].get(row - self.bounds[chunk])
    }
}
