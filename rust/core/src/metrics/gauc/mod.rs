//! AUC within groups, such as users.

mod grouping;
mod layout;

use grouping::rank_groups;
use layout::Wanted;

use super::auc::Ranking;
use crate::Result;
use crate::bins::group_ids;
use crate::columns::{Domain, Rows};
use crate::keys::{GroupIds, Key, KeyKind, Keys};

/// What a group's AUC counts for in the mean. Rows count by their weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weighting {
    /// Its rows.
    Rows,
    /// Its positives.
    Positives,
    /// The same for every group.
    Equal,
    /// Its pairs of a positive and a negative.
    Pairs,
}

/// The mean AUC of the groups that have both classes.
#[derive(Clone, Copy, Debug)]
pub struct Gauc {
    /// The mean; NaN if there is no such group.
    pub value: f64,
    /// The share of all weight that lies in those groups.
    pub coverage: f64,
    /// How many rows have weight but no key.
    pub ungrouped_rows: usize,
    /// Of all rows, as it was scaled.
    pub(crate) weight: f64,
}

/// The weighted mean of the AUC within each group. One-class groups and rows without a key are left
/// out.
pub fn gauc(rows: &Rows, groups: &Keys, weighting: Weighting) -> Result<Gauc> {
    Ok(mean::<false>(rows, &group_ids(groups, rows.score)?, weighting, Wanted::Every)?.0)
}

/// [`gauc`] for rows such as one segment's, where few groups have a positive.
pub(crate) fn gauc_of_ids(rows: &Rows, ids: &GroupIds, weighting: Weighting) -> Result<Gauc> {
    Ok(mean::<false>(rows, ids, weighting, Wanted::Paired)?.0)
}

/// A group that has both classes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RankedGroup {
    /// What it counts for in the mean.
    pub weight: f64,
    pub auc: f64,
}

/// The groups that have both classes.
#[derive(Default)]
pub(crate) struct RankedGroups {
    pub groups: Vec<RankedGroup>,
    /// How many groups have weight.
    pub count: f64,
}

/// The share of `count` groups that so many `ranked` ones are.
pub(crate) fn group_coverage(ranked: f64, count: f64) -> f64 {
    ranked / count.max(1.0)
}

/// The mean by rows, and the groups behind it. Scores have no say in their order.
pub(crate) fn gauc_and_groups(rows: &Rows, ids: &GroupIds) -> Result<(Gauc, RankedGroups)> {
    mean::<true>(rows, ids, Weighting::Rows, Wanted::Every)
}

/// The groups are left empty unless they are to be `LISTED`.
fn mean<const LISTED: bool>(
    rows: &Rows,
    ids: &GroupIds,
    weighting: Weighting,
    wanted: Wanted,
) -> Result<(Gauc, RankedGroups)> {
    #[derive(Default)]
    struct Totals {
        auc: f64,
        weight: f64,
        covered: f64,
        all: f64,
        groups: f64,
        listed: Vec<RankedGroup>,
    }
    let add = |totals: &mut Totals, _id, Ranking { positives, negatives, auc }| {
        totals.all += positives + negatives;
        totals.groups += 1.0;
        if !auc.is_nan() {
            let weight = match weighting {
                Weighting::Rows => positives + negatives,
                Weighting::Positives => positives,
                Weighting::Equal => 1.0,
                Weighting::Pairs => positives * negatives,
            };
            totals.auc += weight * auc;
            totals.weight += weight;
            totals.covered += positives + negatives;
            totals.listed.extend(LISTED.then_some(RankedGroup { weight, auc }));
        }
    };
    rows.run(Domain::Label, Domain::Rank, |rows| {
        let (parts, ungrouped) = rank_groups(rows, ids, wanted, add)?;
        let total = |field: fn(&Totals) -> f64| parts.iter().map(field).sum::<f64>();
        let all = total(|part| part.all) + ungrouped.weight;
        rows.require_weight(all)?;
        let gauc = Gauc {
            value: total(|part| part.auc) / total(|part| part.weight),
            coverage: total(|part| part.covered) / all + 0.0,
            ungrouped_rows: ungrouped.rows,
            weight: all,
        };
        let count = total(|part| part.groups);
        let groups: Vec<_> = parts.into_iter().flat_map(|part| part.listed).collect();
        Ok((gauc, RankedGroups { groups, count }))
    })
}

/// One group's figures.
#[derive(Clone, Copy, Debug)]
pub struct GroupAuc {
    id: u64,
    /// Its total weight.
    pub rows: f64,
    /// The weight of its positives.
    pub positives: f64,
    /// Its AUC; NaN if it has one class.
    pub auc: f64,
}

/// Every group that has weight, in order of key.
pub struct GroupTable<'a> {
    ids: GroupIds<'a>,
    /// The groups.
    pub groups: Vec<GroupAuc>,
    /// How many rows have weight but no key.
    pub ungrouped_rows: usize,
}

impl GroupTable<'_> {
    /// The type of the keys.
    pub fn kind(&self) -> Option<KeyKind> {
        self.ids.kind()
    }

    /// The key of each group.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = Key<'_>> + Clone {
        self.groups.iter().map(|group| self.ids.key(group.id))
    }
}

/// The AUC of each group.
pub fn auc_by_group<'a>(rows: &Rows, groups: &'a Keys<'a>) -> Result<GroupTable<'a>> {
    let ids = group_ids(groups, rows.score)?;
    let (mut groups, ungrouped_rows) = rows.run(Domain::Label, Domain::Rank, |rows| {
        let add = |groups: &mut Vec<GroupAuc>, id, Ranking { positives, negatives, auc }| {
            let unscaled = |weight| rows.weight_scale.undo(weight);
            groups.push(GroupAuc {
                id,
                rows: unscaled(positives + negatives),
                positives: unscaled(positives),
                auc,
            });
        };
        let (parts, ungrouped) = rank_groups(rows, &ids, Wanted::Every, add)?;
        let mut groups = crate::simd::memory::with_capacity(parts.iter().map(Vec::len).sum());
        parts.into_iter().for_each(|part| groups.extend(part));
        rows.require_weight(groups.len() as f64 + ungrouped.weight)?;
        Ok((groups, ungrouped.rows))
    })?;
    ids.sort_by_key(&mut groups, |group| group.id);
    Ok(GroupTable { ids, groups, ungrouped_rows })
}
