//! Arrow's columns of strings and bytes, read in place.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::{Array, BinaryArray, BinaryViewArray, FixedSizeBinaryArray, LargeBinaryArray};
use arrow_schema::DataType;
use truerate::keys::Texts;
use truerate::{Error, Result};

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

    /// `None` if the row's offsets or view lead outside the data. Arrow's own `value` trusts them.
    #[inline(always)]
    fn get(&self, row: usize) -> Option<&[u8]> {
        match self {
            Self::Offsets(array) => {
                let ends = array.value_offsets();
                array.value_data().get(ends[row] as usize..ends[row + 1] as usize)
            }
            Self::LargeOffsets(array) => {
                let ends = array.value_offsets();
                array.value_data().get(ends[row] as usize..ends[row + 1] as usize)
            }
            // What lies under a null need not be a valid view.
            Self::Views(array) => viewed(array, row).or_else(|| array.is_null(row).then_some(&[])),
            Self::Fixed(array) => Some(array.value(row)),
        }
    }
}

#[inline(always)]
fn viewed(array: &BinaryViewArray, row: usize) -> Option<&[u8]> {
    let view = &array.views()[row];
    let [len, _, buffer, start] = bytemuck::cast::<_, [u32; 4]>(*view).map(|word| word as usize);
    let inline = bytemuck::bytes_of(view)[size_of::<u32>()..].get(..len);
    inline.or_else(|| array.data_buffers().get(buffer)?.get(start..)?.get(..len))
}

pub struct ArrowTexts {
    argument: Cow<'static, str>,
    chunks: Vec<Chunk>,
    /// The row at which each chunk starts, and then the number of rows.
    bounds: Vec<usize>,
}

impl ArrowTexts {
    /// `column` must hold strings or bytes.
    pub fn new(argument: Cow<'static, str>, column: Chunks) -> Self {
        let chunks = column.arrays.iter().map(|array| Chunk::new(array)).collect();
        Self { argument, chunks, bounds: std::iter::once(0).chain(column.ends).collect() }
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

    fn read<'s>(&'s self, mut row: usize, mut output: &mut [&'s [u8]]) -> Result<()> {
        while !output.is_empty() {
            let chunk = self.chunk_of(row);
            let (piece, rest) = output.split_at_mut(output.len().min(self.bounds[chunk + 1] - row));
            let (start, chunk) = (self.bounds[chunk], &self.chunks[chunk]);
            for text in piece {
                *text = chunk.get(row - start).ok_or_else(|| {
                    let rule = "Arrow's offsets and views must lie within their data";
                    Error::bad_value(&self.argument, row, "malformed", rule)
                })?;
                row += 1;
            }
            output = rest;
        }
        Ok(())
    }

    fn text(&self, row: usize) -> &[u8] {
        let chunk = self.chunk_of(row);
        self.chunks[chunk].get(row - self.bounds[chunk]).unwrap_or_default()
    }
}
