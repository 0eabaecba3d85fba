//! The crate's one error type.

/// Why a call failed. Each message names the thing at fault.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    /// The first value of a column that breaks the column's rule.
    #[error("{argument}: row {row} is {value}; {rule}")]
    BadValue { argument: String, row: usize, value: String, rule: String },

    /// Two columns that pair by position differ in length.
    #[error("{argument} has {len} rows, but {other} has {other_len}")]
    UnequalLengths { argument: String, len: usize, other: String, other_len: usize },

    /// There are no rows, or none with weight.
    #[error("the input is empty: {0}")]
    Empty(String),

    /// Labels and scores were given in each other's place.
    #[error(
        "every value of {score} is 0 or 1, while {label} has many distinct values: \
         the two arguments look swapped (metrics take labels first, calibrators scores first)"
    )]
    Swapped { score: String, label: String },

    /// Keys of one type met a table of another.
    #[error("{argument} holds {found} keys, but the fitted keys are {expected}")]
    KeyType { argument: String, found: &'static str, expected: &'static str },

    /// A setting is out of range, or does not go with the object's state.
    #[error("{0}")]
    Invalid(String),

    /// A model file is damaged, truncated or too new.
    #[error("{0}")]
    File(String),

    /// The check given to [`crate::threads::interruptible`] asked to stop.
    #[error("interrupted")]
    Interrupted,

    /// A pass met a value beyond what a sample led it to expect, and is repeated with room for it.
    /// It gets out only if an input changes between passes.
    #[doc(hidden)]
    #[error("an input changed during the call")]
    OutOfScale,
}

/// The result of any call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// A [`Error::BadValue`].
    #[cold]
    pub fn bad_value(argument: &str, row: usize, value: impl ToString, rule: &str) -> Self {
        Self::BadValue {
            argument: argument.into(),
            row,
            value: value.to_string(),
            rule: rule.into(),
        }
    }

    /// For asking a result of something that learns in batches, before any had weight.
    pub(crate) fn nothing_seen() -> Self {
        Self::Empty("no row with weight has been seen".into())
    }
}

/// Refuses columns of unequal length; each is given as its name and length.
pub(crate) fn same_length(first: (&str, usize), second: (&str, usize)) -> Result<()> {
    if first.1 == second.1 {
        return Ok(());
    }
    Err(Error::UnequalLengths {
        argument: first.0.into(),
        len: first.1,
        other: second.0.into(),
        other_len: second.1,
    })
}
