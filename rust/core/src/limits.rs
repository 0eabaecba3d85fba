//! How large an input may be. `docs/limits.md` states these, and its tests read them there.

/// Bins of a metric.
pub const MAX_BINS: usize = 100_000;

/// Fields of segments.
pub const MAX_FIELDS: usize = 32;

/// Crosses that a calibrator may list: twice the pairs of the most fields.
pub const MAX_CROSSES: usize = 1000;

/// Segments of a calibrator, a report or a monitor, each of which costs up to a few kilobytes.
pub const MAX_SEGMENTS: usize = 16_000_000;

/// Groups, requests, sessions or items. Two catalogues of so many still fit 32-bit numbers.
pub const MAX_GROUPS: usize = crate::tuned(2_000_000_000, 50_000);

/// Bytes of a text key.
pub const MAX_KEY_BYTES: usize = 1 << 16;

/// Arms of an experiment, each of which takes a pass over the rows.
pub const MAX_ARMS: usize = 100;

/// Rows of an Arrow column of the null type, which takes no memory until it is read.
pub const MAX_NULL_ROWS: usize = 2_000_000_000;

/// Bytes of a saved file.
pub const MAX_FILE_BYTES: u64 = 1 << 34;

/// Bytes of its header, which is all that is read of a file that is not ours.
pub const MAX_HEADER_BYTES: u64 = 1 << 22;
