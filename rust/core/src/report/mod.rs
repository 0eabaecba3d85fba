//! Every metric of a log, overall and for each segment.

mod sorted_log;

use sorted_log::SortedLog;

use crate::Result;
use crate::bins::Binning;
use crate::columns::{Domain, Rows};
use crate::keys::{GroupIds, Key, KeyKind, Keys, Segments};
use crate::metrics::{self, DEFAULT_EPS, Estimate, Gauc, Weighting};
use crate::tally::{SampleSums, Sampling};

const ECE_BINS: usize = 15;

/// The metrics of some rows. Those that are undefined are NaN.
#[derive(Clone, Copy, Debug)]
pub struct Figures {
    /// Weight, rates and PCOC.
    pub estimate: Estimate,
    /// See [`metrics::auc`].
    pub auc: f64,
    /// Weighted by rows; `None` without groups.
    pub gauc: Option<Gauc>,
    /// On 15 quantile bins of these rows.
    pub ece: f64,
    /// See [`metrics::log_loss`].
    pub log_loss: f64,
    /// See [`metrics::normalized_entropy`].
    pub normalized_entropy: f64,
    /// See [`metrics::brier`].
    pub brier: f64,
}

/// The metrics of a log.
pub struct Report {
    /// Of all rows.
    pub overall: Figures,
    segments: Segments,
    /// The segments that have weight, the heaviest first, each with its number.
    by_segment: Vec<(u32, Figures)>,
}

impl Report {
    /// The figures of each segment that has weight, the heaviest first.
    pub fn segments(&self) -> impl ExactSizeIterator<Item = &Figures> + Clone {
        self.by_segment.iter().map(|(_, figures)| figures)
    }

    /// The type of a field's keys, and its key for each of [`Self::segments`].
    pub fn keys(
        &self,
        field: usize,
    ) -> (Option<KeyKind>, impl ExactSizeIterator<Item = Key<'_>> + Clone) {
        let kind = self.segments.fields.dictionaries[field].kind();
        (kind, self.by_segment.iter().map(move |&(number, _)| self.segments.key(number, field)))
    }
}

/// Measures `rows` as a whole and within each combination of the keys in `segments`.
pub fn evaluate(rows: &Rows, groups: Option<&Keys>, segments: &[Keys]) -> Result<Report> {
    let no_segments = Segments::for_columns(segments, rows.score)?;
    let ids = groups.map(|groups| metrics::group_ids(groups, rows.score)).transpose()?;
    rows.run(Domain::Label, Domain::Probability, |rows| {
        let sums = metrics::sample_sums(rows)?;
        let overall = measure(rows, ids.as_ref(), &sums, Sampling::of([&sums]))?;
        if segments.is_empty() {
            return Ok(Report { overall, segments: no_segments.clone(), by_segment: Vec::new() });
        }
        let (segments, numbers) = no_segments.number_rows(segments, rows.len())?;
        let log = SortedLog::new(
            rows,
            ids.as_ref(),
            overall.gauc.is_some_and(|gauc| gauc.ungrouped_rows > 0),
            &numbers,
            segments.tuples.len(),
        )?;
        drop(numbers);

        let sums = log.for_each_segment(rows, |_, rows, _| {
            metrics::sample_sums(rows).or_else(without_weight)
        })?;
        let sampling = Sampling::of(&sums);
        let figures = log.for_each_segment(rows, |segment, rows, ids| {
            (sums[segment].sums.weight > 0.0)
                .then(|| measure(rows, ids, &sums[segment], sampling))
                .transpose()
        })?;
        let mut by_segment: Vec<_> =
            (1..).zip(figures).filter_map(|(number, figures)| Some((number, figures?))).collect();
        by_segment.sort_by(|a, b| {
            b.1.estimate
                .weight
                .total_cmp(&a.1.estimate.weight)
                .then_with(|| segments.compare(a.0, b.0))
        });
        Ok(Report { overall, segments, by_segment })
    })
}

fn without_weight(error: crate::Error) -> Result<SampleSums> {
    if matches!(error, crate::Error::Empty(_)) { Ok(SampleSums::default()) } else { Err(error) }
}

fn measure(
    rows: &Rows,
    ids: Option<&GroupIds>,
    sums: &SampleSums,
    sampling: Sampling,
) -> Result<Figures> {
    let log_loss = metrics::log_loss(rows, DEFAULT_EPS)?;
    // The sums count only positives, so rare negatives need a pass of their own.
    let normalized_entropy = match sums.sums.observed() {
        rate @ ..0.9 => log_loss / metrics::base_entropy(rate),
        _ => metrics::normalized_entropy(rows, DEFAULT_EPS)?,
    };
    Ok(Figures {
        estimate: Estimate::new(sums, sampling, rows.weight_scale),
        auc: metrics::auc(rows)?,
        gauc: ids.map(|ids| metrics::gauc_of_ids(rows, ids, Weighting::Rows)).transpose()?,
        ece: metrics::ece(rows, &Binning::Quantile(ECE_BINS))?,
        log_loss,
        normalized_entropy,
        brier: metrics::brier(rows)?,
    })
}
