//! A hash table from 64-bit ids, made for ids that come in runs.
//!
//! Neighbouring ids get neighbouring slots, so sequential ids and a tally's cells neither collide
//! nor scatter through the cache, and a hit costs one read. That is about a third of a general
//! table's cost. Ids that do collide move on by a hashed stride, so no pattern makes them pile up.

use std::ops::AddAssign;

use bytemuck::Zeroable;

use crate::columns::BLOCK;
use crate::simd::{self, memory, vectorized};

const NEIGHBOURS: usize = 4;
/// Ids that differ only in this many low bits form a run.
const RUN_BITS: u32 = 24;
/// How many rows ahead a slot is fetched.
const AHEAD: usize = 40;

/// A value in an [`IdTable`]. Its zero marks a free slot.
pub(crate) trait Occupant: Zeroable + Copy {
    /// A type with the alignment that keeps a slot within one cache line, where its size allows.
    type Alignment: Zeroable + Copy + std::fmt::Debug;

    fn is_vacant(&self) -> bool;
}

impl Occupant for u32 {
    type Alignment = u128;

    #[inline(always)]
    fn is_vacant(&self) -> bool {
        *self == 0
    }
}

#[derive(Clone, Copy, Debug, Zeroable)]
#[zeroable(bound = "")]
struct Slot<V>
where
    V: Occupant,
{
    id: u64,
    value: V,
    _alignment: [V::Alignment; 0],
}

#[derive(Clone, Debug)]
pub(crate) struct IdTable<V: Occupant> {
    /// A power of two in number, and at most half taken.
    slots: Vec<Slot<V>>,
    len: usize,
}

impl<V: Occupant> Default for IdTable<V> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

/// Mixes every bit of `x` into every bit of the result; zero stays zero.
#[inline(always)]
fn scramble(x: u64) -> u64 {
    let product = u128::from(x) * 0x9E37_79B9_7F4A_7C15;
    (product >> 64) as u64 ^ (product as u64).rotate_right(32)
}

/// Where `id` is first looked for, among `slots`. The ids of a run keep their
/// distance. The golden ratio spaces the runs of consecutive high halves evenly, so they rarely
/// meet.
#[inline(always)]
fn home(id: u64, slots: usize) -> usize {
    let (high, middle) = ((id >> 32) as u32, id as u32 >> RUN_BITS);
    let run = high.wrapping_mul(0x9E37_79B9).wrapping_add(middle.wrapping_mul(0x6A09_E667));
    id.wrapping_add(u64::from(run) << slots.trailing_zeros() >> 32) as usize & (slots - 1)
}

impl<V: Occupant> IdTable<V> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { slots: memory::zeroed((capacity * 2).max(NEIGHBOURS).next_power_of_two()), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn clear(&mut self) {
        self.slots.fill(Slot::zeroed());
        self.len = 0;
    }

    /// The slot that holds `id`, or the free one where it belongs.
    #[inline(always)]
    fn find(&self, id: u64) -> usize {
        let mut index = home(id, self.slots.len());
        loop {
            // A slot's neighbours are likely to be in the cache with it.
            for neighbour in 0..NEIGHBOURS {
                let slot = &self.slots[index ^ neighbour];
                if slot.id == id || slot.value.is_vacant() {
                    return index ^ neighbour;
                }
            }
            // An odd stride visits every slot.
            index = index.wrapping_add(scramble(id) as usize | 1) & (self.slots.len() - 1);
        }
    }

    /// The homes of up to a block of ids; only a hint, in a table of more than 2³² slots.
    fn homes(&self, ids: &[u64], homes: &mut [u32]) {
        let (Some(&first), len) = (ids.first(), self.slots.len()) else { return };
        let is_one_run = (first ^ ids[ids.len() / 2]) >> RUN_BITS == 0
            && vectorized!({
                let (first, mask, mut differences) = (first, (len - 1) as u32, 0);
                let shift = (home(first, len) as u32).wrapping_sub(first as u32);
                for (home, &id) in homes.iter_mut().zip(ids) {
                    *home = (id as u32).wrapping_add(shift) & mask;
                    differences |= id ^ first;
                }
                differences >> RUN_BITS == 0
            });
        if !is_one_run {
            simd::map(ids, homes, move |id| home(id, len) as u32);
        }
    }

    fn outgrows_cache(&self) -> bool {
        size_of_val(&self.slots[..]) > 1 << 19
    }

    /// The value of `id`; a vacant one if it has none.
    #[inline(always)]
    pub fn get(&self, id: u64) -> V {
        self.slots[self.find(id)].value
    }

    /// [`Self::get`] for up to a block of `ids`.
    #[inline(always)]
    pub fn get_all(&self, ids: &[u64], values: &mut [V]) {
        let (slots, mut homes) = (&self.slots[..], [0; BLOCK]);
        self.homes(ids, &mut homes);
        if self.outgrows_cache() {
            memory::prefetch_all(slots, &homes[..ids.len()]);
        }
        for ((value, &id), &home) in values.iter_mut().zip(ids).zip(&homes) {
            let slot = &slots[home as usize];
            *value = if slot.id == id { slot.value } else { self.get_away_from_home(id) };
        }
    }

    #[inline(never)]
    fn get_away_from_home(&self, id: u64) -> V {
        self.get(id)
    }

    /// The value of `id`. The caller must fill it if it is vacant.
    #[inline(always)]
    pub fn entry(&mut self, id: u64) -> &mut V {
        let mut index = self.find(id);
        if self.slots[index].value.is_vacant() {
            if (self.len + 1) * 2 > self.slots.len() {
                self.reserve(self.len + 1);
                index = self.find(id);
            }
            self.slots[index].id = id;
            self.len += 1;
        }
        &mut self.slots[index].value
    }

    /// Adds `value(i)` to the value of `ids[i]`, for up to a block of ids, none of them zero. A
    /// vacant value takes no new slot.
    #[inline(never)]
    pub fn add_all(&mut self, ids: &[u64], value: impl Fn(usize) -> V)
    where
        V: AddAssign,
    {
        let (mut homes, mut away, mut away_count) = ([0; BLOCK + AHEAD], [0u16; BLOCK], 0);
        self.homes(ids, &mut homes);
        let slots = &mut self.slots[..];
        memory::prefetch_all(slots, &homes[..AHEAD]);
        for (i, &id) in ids.iter().enumerate().take(BLOCK) {
            memory::prefetch(slots, homes[i + AHEAD] as usize);
            let slot = &mut slots[homes[i] as usize];
            if slot.id == id {
                slot.value += value(i);
            } else {
                away[away_count % BLOCK] = i as u16;
                away_count += 1;
            }
        }
        for i in
            away[..away_count].iter().map(|&i| usize::from(i)).filter(|&i| !value(i).is_vacant())
        {
            *self.entry(ids[i]) += value(i);
        }
    }

    /// Makes room for `capacity` ids in all.
    #[cold]
    pub fn reserve(&mut self, capacity: usize) {
        if capacity * 2 <= self.slots.len() {
            return;
        }
        let old = std::mem::replace(self, Self { len: self.len, ..Self::with_capacity(capacity) });
        for (id, value) in old.iter() {
            let index = self.find(id);
            self.slots[index] = Slot { id, value, _alignment: [] };
        }
    }

    /// Every id and its value, in no useful order.
    pub fn iter(&self) -> impl Iterator<Item = (u64, V)> {
        self.slots.iter().filter(|slot| !slot.value.is_vacant()).map(|slot| (slot.id, slot.value))
    }
}

impl IdTable<u32> {
    /// [`Self::number`] for up to a block of ids. `added` gets each that is new.
    pub fn number_all(&mut self, ids: &[u64], numbers: &mut [u32], mut added: impl FnMut(u64)) {
        let (mut homes, mut away, mut away_count) = ([0; BLOCK], [0u16; BLOCK], 0);
        self.homes(ids, &mut homes);
        let slots = &self.slots[..];
        for (((number, &id), &home), i) in numbers.iter_mut().zip(ids).zip(&homes).zip(0..) {
            let slot = &slots[home as usize];
            (*number, away[away_count % BLOCK]) = (slot.value, i);
            away_count += usize::from((slot.id != id) | (slot.value == 0));
        }
        for i in away[..away_count].iter().map(|&i| usize::from(i)) {
            let known = self.len;
            numbers[i] = self.number(ids[i]);
            if self.len > known {
                added(ids[i]);
            }
        }
    }

    /// Numbers ids from 1 in order of first appearance.
    #[inline(always)]
    pub fn number(&mut self, id: u64) -> u32 {
        let next = self.len as u32 + 1;
        let number = self.entry(id);
        if *number == 0 {
            *number = next;
        }
        *number
    }
}
