//! What Arrow's import takes on trust, and can be checked without a pass over the rows.
#![allow(unsafe_code)]

use arrow_array::ffi::FFI_ArrowArray;
use arrow_schema::{ArrowError, DataType};

/// More than any memory holds, and too few for a size in bits to overflow.
const MOST_SLOTS: usize = 1 << 48;

/// Whether each row is one value that lies in the array's own buffers or in its dictionary.
pub fn is_flat(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(keys, values) => keys.is_dictionary_key_type() && is_flat(values),
        DataType::FixedSizeBinary(width) => *width >= 0,
        DataType::RunEndEncoded(..) => false,
        other => !other.is_nested(),
    }
}

/// Refuses an array without the parts of `data_type`, which is flat or a frame of one flat column.
pub fn check_parts(array: &FFI_ArrowArray, data_type: &DataType) -> Result<(), ArrowError> {
    use DataType::*;
    let require = |holds: bool, part: &str| match holds {
        true => Ok(()),
        false => Err(ArrowError::InvalidArgumentError(format!("{part} do not suit its type"))),
    };
    let width = if let FixedSizeBinary(width) = data_type { *width as usize } else { 1 };
    let slots = array.len().saturating_add(array.offset());
    require(slots.saturating_mul(width.max(1)) < MOST_SLOTS, "its length and offset")?;
    let count = array.num_buffers();
    let has_buffers = match data_type {
        // Producers disagree on how many buffers this type has, and it needs none.
        Null => count <= 1,
        Struct(_) => count == 1,
        // Some producers leave the one offset of an empty array unwritten.
        Utf8 | LargeUtf8 | Binary | LargeBinary if slots == 0 => count == 3,
        // SAFETY: there is an offset after the last slot, which is the size of the data.
        Utf8 | Binary => count == 3 && unsafe { is_size::<i32>(array.buffer(1), slots) },
        // SAFETY: as above.
        LargeUtf8 | LargeBinary => count == 3 && unsafe { is_size::<i64>(array.buffer(1), slots) },
        Utf8View | BinaryView => {
            // SAFETY: the last buffer has the size of each one between it and the views.
            let has_size = |i| unsafe { is_size::<i64>(array.buffer(count - 1), i) };
            count >= 3 && (0..count - 3).all(has_size)
        }
        _ => count == 2,
    };
    require(has_buffers, "its buffers")?;
    let claims_nulls = *data_type != Null && array.null_count_opt().is_some_and(|nulls| nulls > 0);
    require(!claims_nulls || !array.buffer(0).is_null(), "its nulls")?;
    let is_frame = matches!(data_type, Struct(_));
    require(array.num_children() == usize::from(is_frame), "its children")?;
    match (data_type, array.dictionary()) {
        (Struct(fields), None) => check_parts(array.child(0), fields[0].data_type()),
        (Dictionary(_, values), Some(dictionary)) => check_parts(dictionary, values),
        (_, dictionary) => require(dictionary.is_none(), "its categories"),
    }
}

/// Whether item `index` of `buffer` can be the size of another buffer.
///
/// # Safety
///
/// `buffer` must be null, or hold that item.
unsafe fn is_size<T: TryInto<usize>>(buffer: *const u8, index: usize) -> bool {
    // SAFETY: the caller's promise.
    let item =
        (!buffer.is_null()).then(|| unsafe { buffer.cast::<T>().add(index).read_unaligned() });
    item.and_then(|size| size.try_into().ok()).is_some_and(|size: usize| size < MOST_SLOTS)
}
