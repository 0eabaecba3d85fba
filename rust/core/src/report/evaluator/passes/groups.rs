//! GAUC and the intervals that allow for groups, from parts of a log that hold whole groups.

use std::ops::AddAssign;

use bytemuck::{Pod, Zeroable};

use super::{Draft, Guide, Ranked, add_each, changed};
use crate::columns::{BLOCK, Block, Column, Domain, Exposed, Rows, ordinals_of};
use crate::keys::GroupIds;
use crate::metrics::{self, Gauc, RankedGroups, RocStep, Weighting};
use crate::model::file::{Reader, Writer};
use crate::ranking::OrdinalIndex;
use crate::report::exact::locate;
use crate::report::sorted_log::SortedLog;
use crate::report::{ECE_BINS, Log};
use crate::tally::{Summary, Sums};
use crate::uncertainty::{Errors, Influence, Moments, Spread};
use crate::{Error, Result};

/// A [`Gauc`] by rows, in a form that adds up over parts.
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
struct GaucSums {
    /// Σ weight × AUC, over the groups that have one.
    weighted: f64,
    /// Their weight.
    covered: f64,
    weight: f64,
    ungrouped_rows: u64,
}

impl GaucSums {
    fn of(Gauc { value, coverage, ungrouped_rows, weight }: Gauc) -> Self {
        let covered = coverage * weight;
        let weighted = if covered > 0.0 { value * covered } else { 0.0 };
        Self { weighted, covered, weight, ungrouped_rows: ungrouped_rows as u64 }
    }

    fn gauc(self) -> Gauc {
        Gauc {
            value: self.weighted / self.covered,
            coverage: self.covered / self.weight,
            ungrouped_rows: self.ungrouped_rows as usize,
            weight: self.weight,
        }
    }
}

impl AddAssign for GaucSums {
    fn add_assign(&mut self, other: Self) {
        self.weighted += other.weighted;
        self.covered += other.covered;
        self.weight += other.weight;
        self.ungrouped_rows = self.ungrouped_rows.saturating_add(other.ungrouped_rows);
    }
}

#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
struct Overall {
    rows: u64,
    sums: Sums,
    moments: Moments,
    /// Of the AUC of the score and of the base score.
    spreads: [Spread; 2],
    gauc: GaucSums,
    /// The groups that have weight, and those that have an AUC.
    groups: [f64; 2],
}

/// What some whole groups show.
#[derive(Clone, Debug, Default)]
pub struct GroupSums {
    overall: Overall,
    /// By segment, and by bin.
    moments: [Vec<Moments>; 2],
    /// By segment.
    gaucs: Vec<GaucSums>,
}

impl GroupSums {
    const MOMENTS: [&str; 2] = ["segments", "bins"];

    /// Adds other groups.
    pub fn merge(&mut self, other: &Self) {
        let (own, more) = (&mut self.overall, &other.overall);
        own.rows = own.rows.saturating_add(more.rows);
        own.sums += more.sums;
        own.moments += more.moments;
        own.gauc += more.gauc;
        for i in 0..2 {
            own.spreads[i] += more.spreads[i];
            own.groups[i] += more.groups[i];
            add_each(&mut self.moments[i], &other.moments[i], Moments::add_assign);
        }
        add_each(&mut self.gaucs, &other.gaucs, GaucSums::add_assign);
    }

    /// The sums as bytes, for another machine.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = Writer::default();
        file.put::<u64, _>("overall", &[self.overall]);
        Self::MOMENTS
            .iter()
            .zip(&self.moments)
            .for_each(|(name, own)| file.put::<f64, _>(name, own));
        file.put::<u64, _>("gaucs", &self.gaucs);
        file.finish()
    }

    /// Reads such bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let file = Reader::open(bytes)?;
        let [segments, bins] = Self::MOMENTS.map(|name| file.get::<f64, Moments>(name));
        let (overall, gaucs) = (file.get_one("overall")?, file.get::<u64, _>("gaucs")?);
        Ok(Self { overall, moments: [segments?, bins?], gaucs })
    }
}

/// `None` in place of the error for rows without weight.
fn unless_empty<T>(result: Result<T>) -> Result<Option<T>> {
    if let Err(Error::Empty(_)) = result { Ok(None) } else { result.map(Some) }
}

impl Guide {
    /// The sums of a part of the log that holds all rows of each of its groups; and as bytes, the
    /// weight and AUC of each, for [`GaucCentre::spread`].
    pub fn sum_groups(&self, log: &Log) -> Result<(GroupSums, Vec<u8>)> {
        let ids = &log.group_ids()?.ok_or_else(|| Error::Invalid("group is needed".into()))?;
        let segments = &self.number(log)?;
        let (sums, ranked) = self.run(log, |rows| {
            let mut sums = GroupSums::default();
            sums.overall.rows = rows.len() as u64;
            let by_group = metrics::gauc_and_groups(&rows.exposed(Exposed::ForRanking), ids);
            let Some((gauc, ranked)) = unless_empty(by_group)? else {
                return Ok((sums, RankedGroups::default()));
            };
            let Errors { whole, sets, figures } =
                self.errors(rows, ids, segments, log.base_score)?;
            let overall = &mut sums.overall;
            (overall.moments, overall.spreads, sums.moments) = (whole, figures, sets);
            overall.gauc = GaucSums::of(gauc);
            overall.groups = [ranked.count, ranked.groups.len() as f64];
            rows.for_each_block(0..rows.len(), |block| {
                (0..block.len).map(Sums::of_row(block)).for_each(|row| overall.sums += row);
                Ok(())
            })?;
            if !segments.is_empty() {
                let count = self.catalogue.tuples.len();
                let sorted =
                    SortedLog::new(rows, Some(ids), gauc.ungrouped_rows > 0, segments, count)?;
                sums.gaucs =
                    sorted.for_each_segment(rows, |_, rows, ids| segment_gauc(rows, ids))?;
            }
            Ok((sums, ranked))
        })?;
        let groups: Vec<_> = ranked.groups.iter().map(|group| [group.weight, group.auc]).collect();
        let mut file = Writer::default();
        file.put::<f64, _>("groups", &groups);
        Ok((sums, file.finish()))
    }

    fn errors(
        &self,
        rows: &Rows,
        ids: &GroupIds,
        segments: &[u32],
        base_score: Option<&Column>,
    ) -> Result<Errors<2, 2>> {
        // The last bin has no upper edge, and those after it stay empty.
        let (mut edges, inner) = ([f64::INFINITY; ECE_BINS], self.uppers.len() - 1);
        edges[1..][..inner].copy_from_slice(&self.uppers[..inner]);
        let indexes = self
            .terms
            .each_ref()
            .map(|own| own.uppers.split_last().map(|(_, inner)| OrdinalIndex::new(inner.to_vec())));
        let place = |ranked: Ranked, scores: &[f64], influences: &mut [Influence<2, 2>]| {
            let (mut ordinals, mut terms) = ([0; BLOCK], [RocStep::default(); BLOCK]);
            let index = indexes[ranked as usize].as_ref().ok_or_else(changed)?;
            let table = &self.terms[ranked as usize].terms[..];
            ordinals_of(scores, &mut ordinals);
            index.map(&ordinals[..scores.len()], &[], &mut terms, |below, _| table[below]);
            influences.iter_mut().zip(terms).for_each(|(own, t)| own.terms[ranked as usize] = t);
            Ok(())
        };
        let describe = |block: &Block, influences: &mut [Influence<2, 2>]| {
            let bins = (block.start..).zip(locate(block, &edges));
            for (influence, (row, bin)) in influences.iter_mut().zip(bins) {
                influence.sets = [segments.get(row).map_or(0, |number| number - 1), bin as u32];
            }
            if let Some(base_score) = base_score {
                let scores = &mut [0.0; BLOCK][..block.len];
                base_score.read(block.start, scores, Domain::Real)?;
                place(Ranked::BaseScore, scores, influences)?;
            }
            place(Ranked::Score, block.scores(), influences)
        };
        let set_counts = [self.catalogue.tuples.len().max(1), ECE_BINS];
        Errors::measure(rows, (Some(ids), self.whole.sample.sums.weight), set_counts, describe)
    }
}

fn segment_gauc(rows: &Rows, ids: Option<&GroupIds>) -> Result<GaucSums> {
    let Some(ids) = ids.filter(|_| !rows.is_empty()) else { return Ok(GaucSums::default()) };
    let gauc = metrics::gauc_of_ids(&rows.exposed(Exposed::ForRanking), ids, Weighting::Rows);
    Ok(unless_empty(gauc)?.map(GaucSums::of).unwrap_or_default())
}

/// The GAUC of the whole log, about which its groups spread.
#[derive(Clone, Copy, Debug)]
pub struct GaucCentre {
    /// The weight of the groups that have an AUC.
    pub weight: f64,
    /// Their mean AUC.
    pub value: f64,
}

impl GaucCentre {
    /// As bytes, the spread of the `groups` that [`Guide::sum_groups`] listed.
    pub fn spread(self, groups: &[u8]) -> Result<Vec<u8>> {
        let groups = Reader::open(groups)?.get::<f64, [f64; 2]>("groups")?;
        let spread = Spread::about(groups.into_iter().map(Into::into), self.weight, self.value);
        let mut file = Writer::default();
        file.put::<u64, _>("spread", &[spread]);
        Ok(file.finish())
    }
}

impl Draft {
    /// Adds what the sums of all groups tell. GAUC's interval still needs their spreads.
    pub fn add_groups(&mut self, sums: &GroupSums) -> Result<GaucCentre> {
        let GroupSums { overall, moments: [by_segment, by_bin], gaucs } = sums;
        self.require_same(overall.rows, overall.sums, Ranked::Score)?;
        let findings = &mut self.findings;
        let ([spread, base_spread], [groups, ranked]) = (overall.spreads, overall.groups);
        findings.auc = spread.around(findings.auc.value);
        findings.base_auc = findings.base_auc.map(|auc| base_spread.around(auc.value));
        findings.gauc_group_coverage = Some(metrics::group_coverage(ranked, groups));
        let gauc = overall.gauc.gauc();
        (findings.whole.moments, findings.whole.ordered.gauc) = (overall.moments, Some(gauc));
        findings.bins.iter_mut().zip(by_bin).for_each(|(bin, &own)| bin.moments = Some(own));
        for (number, part) in &mut findings.segments {
            let position = *number as usize - 1;
            let (moments, gauc) =
                by_segment.get(position).zip(gaucs.get(position)).ok_or_else(changed)?;
            (part.moments, part.ordered.gauc) = (*moments, Some(gauc.gauc()));
        }
        Ok(GaucCentre { weight: overall.gauc.covered, value: gauc.value })
    }

    /// Gives GAUC its interval, from what [`GaucCentre::spread`] made of every part.
    pub fn add_gauc_spreads(&mut self, spreads: &[&[u8]]) -> Result<()> {
        let mut total = Spread::default();
        for spread in spreads {
            total += Reader::open(spread)?.get_one("spread")?;
        }
        self.findings.gauc = self.findings.whole.ordered.gauc.map(|gauc| total.around(gauc.value));
        Ok(())
    }
}
