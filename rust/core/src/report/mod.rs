//! Every metric of a log, overall and for each segment: exactly by [`evaluate`], or from batches by
//! an [`Evaluator`]. Each gathers its own sums, and `figures` turns those of either into a report.

mod evaluator;
mod exact;
mod figures;
mod log;
mod sorted_log;
mod totals;

pub use evaluator::{Batch, Evaluator, passes};
pub use exact::evaluate;
pub(crate) use exact::{Rankings, measure_whole};
pub use log::Log;
pub(crate) use log::{Numbered, with_scores};
pub(crate) use totals::Totals;

use crate::keys::{Key, KeyKind, Segments};
use crate::metrics::{Bin, Estimate, FieldErrors, Gauc, GcN};
use crate::uncertainty::Uncertain;

/// The quantile bins of ECE and of the reliability table.
const ECE_BINS: usize = 15;
/// Those of Cal-N and GC-N.
const CAL_BINS: usize = 5;

/// The metrics of some rows. Those that are undefined are NaN.
#[derive(Clone, Copy, Debug)]
pub struct Figures {
    /// Weight, rates and PCOC. The interval is corrected for continuity, and allows for groups.
    pub estimate: Estimate,
    /// See [`crate::metrics::auc`].
    pub auc: f64,
    /// The most that `auc` can be off; `None` if it is exact.
    pub auc_bound: Option<f64>,
    /// Weighted by rows; `None` without groups.
    pub gauc: Option<Gauc>,
    /// On 15 quantile bins of these rows.
    pub ece: f64,
    /// See [`crate::metrics::log_loss`].
    pub log_loss: f64,
    /// See [`crate::metrics::normalized_entropy`].
    pub normalized_entropy: f64,
    /// See [`crate::metrics::brier`].
    pub brier: f64,
}

/// One combination of keys.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    number: u32,
    /// Its metrics.
    pub figures: Figures,
    /// Its predicted less its observed positives.
    pub excess: f64,
    /// Of the test that its PCOC is 1, with Holm's correction for the number of segments.
    pub p_value: f64,
}

/// The errors within the values of one field.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// How many of its values have weight.
    pub values: usize,
    /// See [`crate::metrics::field_errors`].
    pub errors: FieldErrors,
    /// See [`crate::metrics::gc_n`].
    pub gc_n: GcN,
}

/// The metrics of a log.
pub struct Report {
    /// Of all rows.
    pub overall: Figures,
    /// Their AUC, with DeLong's standard error.
    pub auc: Uncertain,
    /// Their GAUC, with its standard error over the groups.
    pub gauc: Option<Uncertain>,
    /// The share of the groups that the GAUC covers.
    pub gauc_group_coverage: Option<f64>,
    /// The AUC of the base score.
    pub base_auc: Option<Uncertain>,
    /// The most that this can be off; `None` if it is exact.
    pub base_auc_bound: Option<f64>,
    /// See [`crate::metrics::ece_noise_floor`].
    pub ece_noise_floor: f64,
    /// See [`crate::metrics::cal_n`].
    pub cal_n: f64,
    /// The bins of the overall ECE.
    pub reliability: Vec<Bin>,
    /// Each field of the segments.
    pub fields: Vec<Field>,
    /// The segments that have weight. First come those that the test finds wrong, by the size of
    /// their excess, and then the rest, by the strength of the evidence.
    pub segments: Vec<Segment>,
    catalogue: Segments,
}

impl Report {
    /// The type of a field's keys, and its key for each of the segments.
    pub fn keys(
        &self,
        field: usize,
    ) -> (Option<KeyKind>, impl ExactSizeIterator<Item = Key<'_>> + Clone) {
        let key = move |segment: &Segment| self.catalogue.key(segment.number, field);
        (self.catalogue.fields.dictionaries[field].kind(), self.segments.iter().map(key))
    }
}
