//! The report on rows that are all at hand.

use super::figures::{Binned, Findings, Ordered, Part, ece_of};
use super::sorted_log::SortedLog;
use super::{CAL_BINS, ECE_BINS, Log, Numbered, Report, Totals, with_scores};
use crate::Result;
use crate::bins::{Binning, Bins};
use crate::columns::{BLOCK, Block, Column, Exposed, Rows};
use crate::keys::{GroupIds, Keys, MISSING, Missing};
use crate::metrics::{self, GcN, NoiseSums, Placements, RankedGroup, Weighting};
use crate::simd::vectorized;
use crate::uncertainty::{Errors, Influence, Moments, Spread, Uncertain};

/// Measures `log` as a whole and within each combination of the keys of its segments.
pub fn evaluate(log: &Log) -> Result<Report> {
    let ids = log.group_ids()?;
    let segments = Numbered::new(log.segments, log.rows.score)?;
    log.run(log.corrected_scores()?.as_deref(), |rows| {
        measure(rows, ids.as_ref(), &segments, log.base_score)
    })
}

/// How the rows and the groups of a log rank.
pub(crate) struct Rankings {
    pub totals: Totals,
    pub placements: Placements,
    /// Empty without groups.
    pub groups: Vec<RankedGroup>,
}

/// The report on `rows`, which are being run, without segments; and what a comparison needs
/// besides.
pub(crate) fn measure_whole(rows: &Rows, ids: Option<&GroupIds>) -> Result<(Report, Rankings)> {
    let segments = Numbered::new(&[], rows.score)?;
    let (findings, ranked, _) =
        find_overall(rows, ids, &segments, &Totals::by_segment(rows, &segments)?)?;
    Ok((findings.report(), ranked))
}

/// The report on `rows`, which are being run.
pub(super) fn measure(
    rows: &Rows,
    ids: Option<&GroupIds>,
    segments: &Numbered,
    base_score: Option<&Column>,
) -> Result<Report> {
    let totals = Totals::by_segment(rows, segments)?;
    let (mut findings, _, moments) = find_overall(rows, ids, segments, &totals)?;
    if let Some(base_score) = base_score {
        let placements =
            Placements::new(&with_scores(rows, base_score), &findings.whole.totals.sample)?;
        findings.base_auc =
            Some(uncertain_auc(rows, (ids, findings.whole.totals.weight()), &placements)?);
    }
    let fields = 0..segments.catalogue.fields.len();
    if !fields.is_empty() {
        let any_ungrouped = findings.whole.ordered.gauc.is_some_and(|gauc| gauc.ungrouped_rows > 0);
        let log = SortedLog::new(rows, ids, any_ungrouped, &segments.numbers, segments.count())?;
        let parts = log.for_each_segment(rows, |segment, rows, ids| {
            let (totals, moments) = (totals[segment], moments[segment]);
            let part = |ordered| (segment as u32 + 1, Part { totals, moments, ordered });
            (totals.weight() > 0.0).then(|| order_segment(rows, ids, &totals).map(part)).transpose()
        })?;
        drop(log);
        findings.segments = parts.into_iter().flatten().collect();
        findings.gc_n = fields.map(|field| gc_n(rows, segments, field)).collect::<Result<_>>()?;
    }
    Ok(findings.report())
}

/// All the findings but those of the segments, of which this gives just the moments.
fn find_overall(
    rows: &Rows,
    ids: Option<&GroupIds>,
    segments: &Numbered,
    by_segment: &[Totals],
) -> Result<(Findings, Rankings, Vec<Moments>)> {
    let totals = Totals::sum(by_segment);
    rows.require_weight(totals.weight())?;
    let bins = Bins::new(rows, &Binning::Quantile(ECE_BINS))?;
    let (bin_sums, _) = bins.sum::<NoiseSums>(rows)?;
    let grouped = ids.map(|ids| metrics::gauc_and_groups(&rows.exposed(Exposed::ForRanking), ids));
    let (gauc, groups) = grouped.transpose()?.unzip();
    let gauc_group_coverage =
        groups.as_ref().map(|own| metrics::group_coverage(own.groups.len() as f64, own.count));
    let groups = groups.unwrap_or_default().groups;
    let placements = Placements::new(rows, &totals.sample)?;

    let (auc, moments, segment_moments, bin_moments) = if ids.is_some() {
        let describe = |block: &Block, influences: &mut [Influence<2, 1>]| {
            let rows = segments.from(block.start).iter().zip(locate(block, &bins.edges));
            for (influence, ((number, bin), terms)) in
                influences.iter_mut().zip(rows.zip(placements.terms(block.start)))
            {
                *influence = Influence { sets: [number - 1, bin as u32], terms: [terms] };
            }
            Ok(())
        };
        let Errors { whole, sets: [by_segment, by_bin], figures: [auc] } =
            Errors::measure(rows, (ids, totals.weight()), [segments.count(), ECE_BINS], describe)?;
        (auc.around(placements.auc), whole, by_segment, by_bin)
    } else {
        let by_segment = by_segment.iter().map(|totals| totals.moments).collect();
        (
            uncertain_auc(rows, (None, totals.weight()), &placements)?,
            totals.moments,
            by_segment,
            Vec::new(),
        )
    };

    let ece = ece_of(bin_sums.iter().map(|bin| bin.sample.sums));
    let binned =
        bin_sums.iter().zip(bins.edges.windows(2)).enumerate().map(|(bin, (&sums, edges))| {
            Binned { edges: (edges[0], edges[1]), sums, moments: bin_moments.get(bin).copied() }
        });
    let findings = Findings {
        scale: rows.weight_scale,
        whole: Part {
            totals,
            moments,
            ordered: Ordered { auc: auc.value, auc_bound: None, gauc, ece },
        },
        auc,
        gauc: gauc.map(|_| Spread::mean(groups.iter().map(|group| (group.weight, group.auc)))),
        gauc_group_coverage,
        base_auc: None,
        base_auc_bound: None,
        bins: binned.filter(|bin| bin.sums.sample.sums.weight > 0.0).collect(),
        catalogue: segments.catalogue.clone(),
        segments: Vec::new(),
        gc_n: Vec::new(),
    };
    Ok((findings, Rankings { totals, placements, groups }, segment_moments))
}

/// Each row's bin.
pub(super) fn locate(block: &Block, edges: &[f64]) -> [u64; BLOCK] {
    let mut bins = [0; BLOCK];
    vectorized!({
        for &edge in &edges[1..ECE_BINS] {
            for (bin, &score) in bins.iter_mut().zip(block.scores()) {
                *bin += u64::from(score > edge);
            }
        }
    });
    bins
}

fn uncertain_auc(
    rows: &Rows,
    (ids, weight): (Option<&GroupIds>, f64),
    placements: &Placements,
) -> Result<Uncertain> {
    let errors = Errors::measure(rows, (ids, weight), [], |block, influences| {
        for (influence, terms) in influences.iter_mut().zip(placements.terms(block.start)) {
            influence.terms = [terms];
        }
        Ok(())
    })?;
    Ok(errors.figures[0].around(placements.auc))
}

fn order_segment(rows: &Rows, ids: Option<&GroupIds>, totals: &Totals) -> Result<Ordered> {
    let gauc = |ids| metrics::gauc_of_ids(&rows.exposed(Exposed::ForRanking), ids, Weighting::Rows);
    Ok(Ordered {
        auc: match rows.exposure {
            None => metrics::auc(rows)?,
            Some(_) => Placements::new(rows, &totals.sample)?.auc,
        },
        auc_bound: None,
        gauc: ids.map(gauc).transpose()?,
        ece: metrics::ece(rows, &Binning::Quantile(ECE_BINS))?,
    })
}

/// The field's codes stand in for its keys, which then need not be read again.
fn gc_n(rows: &Rows, segments: &Numbered, field: usize) -> Result<GcN> {
    let (codes, mut missing) = (segments.map(|codes, _| codes[field])?, Missing::default());
    let tuples = &segments.catalogue.tuples;
    if (1..=segments.count() as u32).any(|number| tuples.codes(number)[field] == MISSING) {
        (0..codes.len()).filter(|&row| codes[row] == MISSING).for_each(|row| missing.insert(row));
    }
    let keys = Keys { missing: Some(&missing), ..Keys::integers("", &codes[..]) };
    Ok(metrics::gc_n(rows, &keys, CAL_BINS)?.0)
}
