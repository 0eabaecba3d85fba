//! How long a file should be, from its first bytes, so that one that is not ours is never read
//! whole.

use safetensors::tensor::Metadata;

use super::file::{STAMP_KEY, damaged};
use crate::limits::{MAX_FILE_BYTES, MAX_HEADER_BYTES};
use crate::{Error, Result};

/// A file starts with the length of its header, in this many bytes.
pub const PREFIX_BYTES: usize = size_of::<u64>();

/// Where the header ends, in a file that begins with `start`: at least its [`PREFIX_BYTES`].
pub fn header_end(start: &[u8]) -> Result<usize> {
    let prefix = start.first_chunk().ok_or_else(|| damaged("it is too short"))?;
    match u64::from_le_bytes(*prefix) {
        len @ ..=MAX_HEADER_BYTES => Ok(PREFIX_BYTES + len as usize),
        _ => Err(damaged(format_args!("a header has at most {MAX_HEADER_BYTES} bytes"))),
    }
}

/// The length of a file that begins with `start`, which reaches at least to its [`header_end`].
pub fn file_len(start: &[u8]) -> Result<u64> {
    let end = header_end(start)?;
    let header = start.get(PREFIX_BYTES..end).ok_or_else(|| damaged("it ends in its header"))?;
    let header: Metadata = serde_json::from_slice(header).map_err(damaged)?;
    if !header.metadata().as_ref().is_some_and(|metadata| metadata.contains_key(STAMP_KEY)) {
        return Err(damaged("it has no format version"));
    }
    match (end as u64).saturating_add(header.data_len() as u64) {
        len @ ..=MAX_FILE_BYTES => Ok(len),
        len => Err(Error::File(format!("the file has {len} bytes; the most is {MAX_FILE_BYTES}"))),
    }
}
