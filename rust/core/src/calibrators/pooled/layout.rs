//! Which fields and crosses get effects, and which of them nest.

use serde::{Deserialize, Serialize};

use crate::keys::{Fields, Keys, Segments, Tuples};
use crate::limits::MAX_CROSSES;
use crate::{Error, Result, threads};

/// [`Crosses::Auto`] leaves out any cross that would take the combinations of all past this.
const MAX_AUTO_COMBINATIONS: usize = crate::tuned(1 << 22, 40);
const MAX_FULLY_CROSSED: usize = 3;

/// The combinations of fields that get effects of their own, beside each field's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Crosses {
    /// Every pair, and with three fields all three, up to 2²² combinations of keys in all.
    Auto,
    /// These, each the names of two or more fields.
    Listed(Vec<Vec<String>>),
}

impl Crosses {
    /// Fails if a cross names a field that `columns` lack.
    pub(crate) fn check(&self, columns: &[Keys]) -> Result<()> {
        self.positions(&Fields::new(columns.iter().map(|keys| keys.name))?).map(drop)
    }

    /// Each cross as sorted positions among `fields`.
    pub(super) fn positions(&self, fields: &Fields) -> Result<Vec<Vec<usize>>> {
        let count = fields.len();
        let Self::Listed(listed) = self else {
            let pairs = (0..count).flat_map(|a| (a + 1..count).map(move |b| vec![a, b]));
            return Ok(pairs
                .chain((count == MAX_FULLY_CROSSED).then(|| (0..count).collect()))
                .collect());
        };
        if listed.len() > MAX_CROSSES {
            let count = listed.len();
            return Err(Error::Invalid(format!(
                "crosses lists {count}; the most is {MAX_CROSSES}"
            )));
        }
        let mut crosses = Vec::new();
        for names in listed {
            let positions: Vec<usize> =
                (0..count).filter(|&field| names.contains(&fields.names[field])).collect();
            if positions.len() != names.len() || names.len() < 2 {
                let fields = &fields.names;
                return Err(Error::Invalid(format!(
                    "crosses: {names:?} must name two or more different fields of {fields:?}"
                )));
            }
            crosses.push(positions);
        }
        crosses.sort();
        crosses.dedup();
        Ok(crosses)
    }
}

/// The terms of a fit: each field, and then each cross.
#[derive(Default)]
pub(super) struct Layout {
    /// For each term, its fields and the combinations of their keys that occur. These are its
    /// groups.
    pub keys: Vec<(Vec<usize>, Tuples)>,
    /// For each term, the group of each segment, counted from 0.
    pub groups: Vec<Vec<u32>>,
}

impl Layout {
    /// The layout for the segments with these `numbers`.
    pub fn new(segments: &Segments, numbers: &[u32], crosses: &Crosses) -> Result<Self> {
        let field_count = segments.fields.len();
        let (mut layout, mut combinations) = (Self::default(), 0);
        // Taking terms in order of size and name keeps the order of the columns from mattering.
        let mut all: Vec<_> = (0..field_count).map(|field| vec![field]).collect();
        all.extend(crosses.positions(&segments.fields)?);
        let key_counts: Vec<usize> = (0..field_count)
            .map(|field| {
                let mut is_seen = vec![false; segments.fields.dictionaries[field].code_count()];
                numbers
                    .iter()
                    .for_each(|&n| is_seen[segments.tuples.codes(n)[field] as usize] = true);
                is_seen.into_iter().filter(|&is_seen| is_seen).count()
            })
            .collect();
        all.sort_by_cached_key(|fields| {
            let mut ranks: Vec<_> = fields
                .iter()
                .map(|&field| (key_counts[field], &segments.fields.names[field]))
                .collect();
            ranks.sort();
            ranks.reverse();
            (ranks.len(), ranks)
        });
        for fields in all {
            threads::checkpoint()?;
            let mut tuples = Tuples::new(fields.len());
            let groups = numbers
                .iter()
                .map(|&number| tuples.add(|i| segments.tuples.codes(number)[fields[i]]) - 1)
                .collect();
            if fields.len() > 1 && *crosses == Crosses::Auto {
                if combinations + tuples.len() > MAX_AUTO_COMBINATIONS {
                    continue;
                }
                combinations += tuples.len();
            }
            layout.groups.push(groups);
            layout.keys.push((fields, tuples));
        }

        Ok(layout)
    }
}

/// Lists of terms in which each splits the groups of the one before, which together hold every
/// term. `terms` gives each one's fields, the single fields first and the widest crosses last.
pub(super) fn chains(terms: &[&[usize]]) -> Vec<Vec<usize>> {
    let splits = |finer: usize, term: usize| {
        finer > term && terms[term].iter().all(|field| terms[finer].contains(field))
    };
    let mut chains = Vec::new();
    for field in (0..terms.len()).filter(|&term| terms[term].len() == 1) {
        let crosses: Vec<usize> = (0..terms.len()).filter(|&term| splits(term, field)).collect();
        if crosses.is_empty() {
            chains.push(vec![field]);
        }
        let mut chained = Vec::new();
        for &cross in &crosses {
            if !chained.contains(&cross) {
                let finest = crosses.iter().copied().rfind(|&finer| splits(finer, cross));
                chained.extend(finest);
                chains.push([field, cross].into_iter().chain(finest).collect());
            }
        }
    }
    chains
}
