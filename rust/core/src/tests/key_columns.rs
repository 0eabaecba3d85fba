//! Generated key columns, in every layout.

use std::collections::BTreeMap;
use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::logs::MAX_ROWS;
use crate::keys::{Key, KeyKind, KeyValues, Missing, TypedKey};
use crate::{Column, Keys};

#[derive(Clone, Copy, Debug)]
pub enum Layout {
    Signed,
    /// On both sides of 2⁶³.
    Unsigned,
    /// With NaN for a missing key.
    Floats,
    /// Of every length from 0; the long ones share four hashes.
    Texts,
    /// Each text is two categories, and a missing key is a missing position or a missing category.
    Coded,
}

const DISTINCT: usize = 100;

#[derive(Clone)]
pub struct KeyColumn {
    layout: Layout,
    ids: Vec<Option<usize>>,
    signed: Vec<i64>,
    unsigned: Vec<u64>,
    floats: Vec<f64>,
    texts: Vec<String>,
    positions: Vec<u8>,
    categories: Vec<String>,
    missing: Missing,
    missing_category: Missing,
}

impl std::fmt::Debug for KeyColumn {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:?} {:?}", self.layout, self.ids)
    }
}

fn text(id: usize) -> String {
    // Trailing zero bytes tell a text from its padding.
    let stem = if id < 4 { String::new() } else { (id / 4).to_string() };
    stem + &"\0".repeat([0, 1, 5, 9][id % 4])
}

impl KeyColumn {
    pub fn new(layout: Layout, ids: Vec<Option<usize>>) -> Self {
        // Under a missing key lies the commonest real one.
        let held = || ids.iter().map(|id| id.unwrap_or(0));
        let by_category = |row: usize| matches!(layout, Layout::Coded) && row % 2 == 1;
        let (mut missing, mut missing_category) = (Missing::default(), Missing::default());
        if !matches!(layout, Layout::Floats) {
            let rows = (0..ids.len()).filter(|&row| ids[row].is_none() && !by_category(row));
            rows.for_each(|row| missing.insert(row));
        }
        missing_category.insert(2 * DISTINCT);
        let position = |(row, id): (usize, &Option<usize>)| {
            id.map_or(2 * DISTINCT, |id| id + row % 2 * DISTINCT) as u8
        };
        Self {
            layout,
            signed: held().map(|id| (id as i64 % 7 - 3) << 40 | id as i64).collect(),
            unsigned: held().map(|id| (id as u64).rotate_right(1)).collect(),
            floats: ids.iter().map(|id| id.map_or(f64::NAN, |id| id as f64 - 2.0)).collect(),
            texts: held().map(text).collect(),
            positions: ids.iter().enumerate().map(position).collect(),
            categories: (0..=2 * DISTINCT).map(|position| text(position % DISTINCT)).collect(),
            missing,
            missing_category,
            ids,
        }
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        Self::new(self.layout, rows.into_iter().map(|row| self.ids[row]).collect())
    }

    pub fn keys<'a>(&'a self, name: &'a str) -> Keys<'a> {
        let keys = match self.layout {
            Layout::Signed => Keys::integers(name, &self.signed[..]),
            Layout::Unsigned => Keys::integers(name, &self.unsigned[..]),
            Layout::Floats => Keys::integers(name, &self.floats[..]),
            Layout::Texts => Keys::texts(name, &self.texts),
            Layout::Coded => {
                let missing = Some(&self.missing_category);
                let categories = Box::new(Keys { missing, ..Keys::texts(name, &self.categories) });
                let positions = Column::new(name, &self.positions[..]);
                let values = KeyValues::Coded { positions, categories };
                Keys { name, argument: name, kind: Some(KeyKind::Text), values, missing: None }
            }
        };
        Keys { missing: Some(&self.missing), ..keys }
    }

    pub fn key(&self, row: usize) -> TypedKey<'_> {
        match self.layout {
            _ if self.ids[row].is_none() => TypedKey::MISSING,
            Layout::Signed => self.signed[row].into(),
            Layout::Unsigned => {
                TypedKey { key: Key::Integer(self.unsigned[row].into()), ..0.into() }
            }
            Layout::Floats => (self.floats[row] as i64).into(),
            Layout::Texts | Layout::Coded => self.texts[row].as_str().into(),
        }
    }
}

/// Columns of [`MAX_ROWS`] keys, from one giant group to many tiny ones.
pub fn key_columns() -> impl Strategy<Value = KeyColumn> {
    use Layout::*;
    let layouts = select(&[Signed, Unsigned, Floats, Texts, Coded]);
    let (counts, skews) = (select(&[1, 3, 12, DISTINCT]), select(&[1, 6]));
    let missing_shares = select(&[0.0, 0.0, 0.0, 0.0, 0.1, 0.1, 0.6, 1.0]);
    (layouts, counts, skews, missing_shares, vec((0.0..1.0f64, 0.0..1.0), MAX_ROWS).no_shrink())
        .prop_map(|(layout, count, skew, missing, draws)| {
            let id = |&(u, v): &(f64, f64)| {
                (v >= missing).then(|| (u.powi(skew) * count as f64) as usize)
            };
            KeyColumn::new(layout, draws.iter().map(id).collect())
        })
}

/// Up to four fields.
pub fn fields() -> impl Strategy<Value = Vec<KeyColumn>> {
    vec(key_columns(), 0..=4)
}

pub fn select_all(fields: &[KeyColumn], rows: Range<usize>) -> Vec<KeyColumn> {
    fields.iter().map(|field| field.select(rows.clone())).collect()
}

pub fn named(fields: &[KeyColumn]) -> Vec<Keys<'_>> {
    fields.iter().zip(["a", "b", "c", "d"]).map(|(field, name)| field.keys(name)).collect()
}

/// The first `len` rows, by their keys.
pub fn rows_by_key(fields: &[KeyColumn], len: usize) -> BTreeMap<Vec<Key<'_>>, Vec<usize>> {
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for row in 0..len {
        rows.entry(fields.iter().map(|field| field.key(row).key).collect()).or_default().push(row);
    }
    rows
}
