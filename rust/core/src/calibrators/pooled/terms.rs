//! Which fields and crosses get effects, and which of them nest.

use serde::{Deserialize, Serialize};

use crate::keys::{Fields, Keys, Segments, Tuples};
use crate::{Error, Result, threads};

/// [`Crosses::Auto`] leaves out any cross that would take the combinations of all past this.
const MAX_AUTO_COMBINATIONS: usize = crate::tuned(1 << 23, 40);
const MAX_FULLY_CROSSED: usize = 3;

/// The combinations of fields that get effects of their own, beside each field's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Crosses {
    /// Every pair, and with three fields all three, up to 2²³ combinations of keys in all.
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
    /// Lists of terms in which each splits the groups of the one before. Together they hold every
    /// term.
    pub chains: Vec<Vec<usize>>,
}

impl Layout {
    /// The layout for the segments with these `numbers`.
    pub fn new(segments: &Segments, numbers: &[u32], crosses: &Crosses) -> Result<Self> {
        let field_count = segments.fields.len();
        let (mut layout, mut combinations) = (Self::default(), 0);
        // Taking terms in order of name keeps the order of the columns from mattering.
        let mut all: Vec<_> = (0..field_count).map(|field| vec![field]).collect();
        all.extend(crosses.positions(&segments.fields)?);
        all.sort_by_cached_key(|fields| {
            let mut names: Vec<_> =
                fields.iter().map(|&field| &segments.fields.names[field]).collect();
            names.sort();
            (names.len(), names)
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

        let fields_of = |term: usize| &layout.keys[term].0;
        let splits = |finer: usize, term: usize| {
            finer > term && fields_of(term).iter().all(|field| fields_of(finer).contains(field))
        };
        let terms = 0..layout.keys.len();
        for field in 0..field_count {
            let crosses: Vec<usize> = terms.clone().filter(|&term| splits(term, field)).collect();
            if crosses.is_empty() {
                layout.chains.push(vec![field]);
            }
            let mut chained = Vec::new();
            for &cross in &crosses {
                if !chained.contains(&cross) {
                    let finest = crosses.iter().copied().rfind(|&finer| splits(finer, cross));
                    chained.extend(finest);
                    layout.chains.push([field, cross].into_iter().chain(finest).collect());
                }
            }
        }
        Ok(layout)
    }
}
