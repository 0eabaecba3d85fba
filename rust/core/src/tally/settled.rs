//! The sorted part of a tally, which takes a quarter to a half of the room of a hash table, and
//! which a solver reads where it lies.

use std::borrow::Cow;

use super::{Summary, Tallied, Tally, by_segment};
use crate::keys::IdTable;
use crate::simd::memory;
use crate::tuned;

/// A table with fewer cells is left as it is.
const LARGE: usize = tuned(1 << 20, 32);

impl<S: Summary> Tally<S> {
    /// The cells that hold rows, by segment and then by score. Those of a large fit are not copied.
    pub fn in_order(&self) -> Cow<'_, [Tallied<S>]> {
        let mut cells = Cow::Borrowed(&self.settled[..]);
        if self.table.len() > 0 {
            insert(cells.to_mut(), sorted(&self.table));
        }
        cells
    }

    /// Moves the table's cells among the sorted ones.
    pub(super) fn settle(&mut self) {
        if self.table.len() > 0 {
            let fresh = sorted(&std::mem::take(&mut self.table));
            insert(&mut self.settled, fresh);
        }
    }

    /// Settles a table that holds only the few cells that a [`super::Sheet`] had no place for.
    pub fn tidy(&mut self) {
        if self.table.len() < self.settled.len() {
            self.settle();
        }
    }

    /// Adds sorted `cells` among the sorted ones, after `moved` has renumbered and rescaled them.
    pub(super) fn insert_moved(
        &mut self,
        cells: &[Tallied<S>],
        moved: impl Fn(Tallied<S>) -> Tallied<S>,
    ) {
        if cells.is_empty() {
            return;
        }
        let mut segments: Vec<_> =
            by_segment(cells).map(|own| (moved(own[0]).segment, own)).collect();
        segments.sort_unstable_by_key(|&(segment, _)| segment);
        let (mut fresh, mut is_new) =
            (memory::with_capacity(cells.len()), add_if_known(&mut self.settled));
        for (_, own) in segments {
            let own = own.iter().map(|&cell| moved(cell));
            fresh.extend(own.filter(|cell| !cell.summary.is_vacant() && is_new(cell)));
        }
        drop(is_new);
        insert_new(&mut self.settled, fresh);
    }

    /// How many cells the table may hold. Growing with the rest keeps the cost for each constant.
    pub(super) fn table_limit(&self) -> usize {
        LARGE.max((self.settled.len() / 8).next_power_of_two())
    }

    #[inline(always)]
    pub(super) fn settle_if_large(&mut self) {
        if self.table.len() >= self.table_limit() {
            self.settle();
        }
    }
}

pub(super) fn sorted<S: Summary>(table: &IdTable<S>) -> Vec<Tallied<S>> {
    let mut ids = memory::with_capacity(table.len());
    ids.extend(table.iter().map(|(id, _)| id));
    ids.sort_unstable();
    let mut sorted = memory::with_capacity(ids.len());
    sorted.extend(ids.iter().map(|&id| Tallied::of(id, table.get(id))));
    sorted
}

/// Adds `fresh` to `cells` in place. Both are in order.
fn insert<S: Summary>(cells: &mut Vec<Tallied<S>>, mut fresh: Vec<Tallied<S>>) {
    fresh.retain(add_if_known(cells));
    insert_new(cells, fresh);
}

/// Takes cells in order. It adds each to the same one of `cells`, or else says that it is new.
#[inline(always)]
fn add_if_known<S: Summary>(cells: &mut [Tallied<S>]) -> impl FnMut(&Tallied<S>) -> bool {
    let mut next = 0;
    move |cell| {
        while cells.get(next).is_some_and(|known| known.id() < cell.id()) {
            next += 1;
        }
        let same = cells.get_mut(next).filter(|known| known.id() == cell.id());
        next += usize::from(same.is_some());
        same.map(|same| same.summary += cell.summary).is_none()
    }
}

/// [`insert`], where none of `fresh` is among `cells`.
fn insert_new<S: Summary>(cells: &mut Vec<Tallied<S>>, fresh: Vec<Tallied<S>>) {
    if cells.is_empty() {
        return *cells = fresh;
    }
    let mut end = cells.len();
    cells.reserve_exact(fresh.len());
    cells.extend_from_slice(&fresh);
    for (earlier, cell) in fresh.iter().enumerate().rev() {
        let start =
            cells[..end].iter().rposition(|known| known.id() < cell.id()).map_or(0, |i| i + 1);
        cells.copy_within(start..end, start + earlier + 1);
        (cells[start + earlier], end) = (*cell, start);
    }
}
