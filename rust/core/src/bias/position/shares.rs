//! How the clicks of many strata are expected to fall among the linked positions, at some θ.

use super::counts::{Cell, Strata};
use crate::columns::BLOCK;
use crate::simd::math::{at_least, ln};
use crate::simd::{self, dot_in, memory, vectorized};
use crate::tuned;

/// The strata of one tile.
const TILE: usize = tuned(128, 3);

/// The likelihood at some θ.
pub(super) struct Point {
    pub likelihood: f64,
    /// The clicks that are expected at each linked position.
    pub expected: Vec<f64>,
    /// Σ clicks × share × share, for each pair of those in one order or the other; empty unless it
    /// was asked for.
    pub overlap: Vec<f64>,
}

impl Point {
    pub fn blank(width: usize, with_overlap: bool) -> Self {
        let overlap = vec![0.0; if with_overlap { width * width } else { 0 }];
        Self { likelihood: 0.0, expected: vec![0.0; width], overlap }
    }
}

/// Some strata that have clicks and several cells, at the linked positions alone.
pub(super) enum Part {
    Tiled(Vec<Tile>),
    Listed(Listed),
}

impl Part {
    /// That of a `range` of `strata`. `places` has each position's place among the linked ones. Also
    /// adds the part's clicks to `found`, by place.
    pub fn new(
        strata: &Strata,
        range: std::ops::Range<usize>,
        places: &[Option<u16>],
        found: &mut [f64],
    ) -> Self {
        let own = range.map(|stratum| strata.get(stratum));
        // Vectors across strata repay a table in which two of three cells are empty.
        if strata.len() * found.len() > 3 * strata.cell_count() {
            return Self::Listed(Listed::new(own, places, found));
        }
        let width = found.len();
        let new_tile = || Tile { rows: vec![[0.0; TILE]; width], clicks: Vec::with_capacity(TILE) };
        let (mut tiles, mut tile) = (Vec::new(), new_tile());
        for cells in own {
            let i = tile.clicks.len();
            let clicks = take_stratum(cells, places, found, |place, rows| {
                tile.rows[usize::from(place)][i] = rows
            });
            tile.clicks.extend((clicks > 0.0).then_some(clicks));
            if tile.clicks.len() == TILE {
                tiles.push(std::mem::replace(&mut tile, new_tile()));
            }
        }
        tiles.push(tile);
        Self::Tiled(tiles)
    }

    /// Its share of the point at `exposures`, but for the terms of the clicks that were found.
    pub fn at(&self, exposures: &[f64], with_overlap: bool) -> Point {
        let mut point = Point::blank(exposures.len(), with_overlap);
        match self {
            Self::Listed(listed) => listed.add_to(&mut point, exposures),
            Self::Tiled(tiles) => {
                let mut shares = vec![[0.0; TILE]; exposures.len()];
                tiles.iter().for_each(|tile| tile.add_to(&mut point, exposures, &mut shares));
            }
        }
        point
    }
}

/// Hands `put` the place and the rows of each linked cell, adds their clicks to `found`, and
/// returns the sum of those. A stratum that tells nothing is passed over, and gives 0.
#[inline(always)]
fn take_stratum(
    cells: &[Cell],
    places: &[Option<u16>],
    found: &mut [f64],
    mut put: impl FnMut(u16, f64),
) -> f64 {
    let linked = cells.iter().filter_map(|cell| Some((places[cell.position]?, cell.counts)));
    let (length, clicks) =
        linked.clone().fold((0, 0.0), |sums, (_, own)| (sums.0 + 1, sums.1 + own.clicks));
    if length < 2 || clicks <= 0.0 {
        return 0.0;
    }
    for (place, counts) in linked {
        put(place, counts.rows);
        found[usize::from(place)] += counts.clicks;
    }
    clicks
}

/// A few strata side by side.
pub(super) struct Tile {
    /// By place, and then by stratum.
    rows: Vec<[f64; TILE]>,
    clicks: Vec<f64>,
}

impl Tile {
    fn add_to(&self, point: &mut Point, exposures: &[f64], shares: &mut [[f64; TILE]]) {
        let (clicks, width) = (&self.clicks[..], exposures.len());
        let totals = &mut [0.0; TILE][..clicks.len()];
        for (rows, &exposure) in self.rows.iter().zip(exposures) {
            simd::update(totals, rows, move |total, rows| total + rows * exposure);
        }
        simd::apply(totals, |total| at_least(total, f64::MIN_POSITIVE));
        let per_look = &mut [0.0; TILE][..clicks.len()];
        simd::map(totals, per_look, f64::recip);
        simd::apply(totals, ln);
        point.likelihood -= simd::dot(clicks, totals);

        let expected = &mut [0.0; TILE][..clicks.len()];
        for (place, (rows, &exposure)) in self.rows.iter().zip(exposures).enumerate() {
            shares[place] = *rows;
            simd::update(&mut shares[place], per_look, move |rows, per_look| {
                rows * exposure * per_look
            });
            point.expected[place] += simd::dot(clicks, &shares[place]);
            if let Some(overlap) = point.overlap.get_mut(place * width..place * width + place) {
                expected.copy_from_slice(clicks);
                simd::update(expected, &shares[place], |clicks, share| clicks * share);
                vectorized!(simd => {
                    for (overlap, shares) in overlap.iter_mut().zip(&*shares) {
                        *overlap += dot_in(simd, expected, shares);
                    }
                });
            }
        }
    }
}

/// A list of cells.
#[derive(Default)]
pub(super) struct Listed {
    /// For each stratum, its number of cells and its clicks.
    lengths: Vec<u16>,
    clicks: Vec<f64>,
    /// For each cell, its place among the linked positions, and its rows.
    places: Vec<u16>,
    rows: Vec<f64>,
}

impl Listed {
    fn new<'s>(
        strata: impl Iterator<Item = &'s [Cell]>,
        places: &[Option<u16>],
        found: &mut [f64],
    ) -> Self {
        let mut strata: Vec<_> = strata.collect();
        // Where neighbours have as many cells, the ends of the loops over those are predicted.
        strata.chunks_mut(BLOCK).for_each(|near| near.sort_by_key(|cells| cells.len()));
        let room = strata.iter().map(|cells| cells.len()).sum();
        let mut part = Self {
            places: Vec::with_capacity(room),
            rows: memory::with_capacity(room),
            ..Self::default()
        };
        for cells in strata {
            let start = part.places.len();
            let clicks = take_stratum(cells, places, found, |place, rows| {
                part.places.push(place);
                part.rows.push(rows);
            });
            if clicks > 0.0 {
                part.lengths.push((part.places.len() - start) as u16);
                part.clicks.push(clicks);
            }
        }
        part
    }

    fn add_to(&self, point: &mut Point, exposures: &[f64]) {
        let (width, with_overlap) = (exposures.len(), !point.overlap.is_empty());
        let (expected, overlap) = (&mut point.expected[..], &mut point.overlap[..]);
        let (mut buffer, mut totals, mut start) = (vec![0.0; width], [0.0; BLOCK], 0);
        for (lengths, clicks) in self.lengths.chunks(BLOCK).zip(self.clicks.chunks(BLOCK)) {
            for ((&length, &clicks), total) in lengths.iter().zip(clicks).zip(&mut totals) {
                let cells = start..start + usize::from(length);
                let (places, looks) = (&self.places[cells.clone()], &mut buffer[..cells.len()]);
                start = cells.end;
                let mut all_looks = 0.0;
                for ((looks, &place), rows) in looks.iter_mut().zip(places).zip(&self.rows[cells]) {
                    *looks = rows * exposures[usize::from(place)];
                    all_looks += *looks;
                }
                *total = at_least(all_looks, f64::MIN_POSITIVE);
                let relevance = clicks / all_looks;
                add_by_place(expected, places, looks, relevance);
                for i in 1..if with_overlap { places.len() } else { 0 } {
                    let row = &mut overlap[usize::from(places[i]) * width..];
                    add_by_place(row, &places[..i], looks, relevance * (looks[i] / all_looks));
                }
            }
            simd::apply(&mut totals[..clicks.len()], ln);
            point.likelihood -= simd::dot(clicks, &totals);
        }
    }
}

#[inline(always)]
fn add_by_place(sums: &mut [f64], places: &[u16], values: &[f64], factor: f64) {
    places
        .iter()
        .zip(values)
        .for_each(|(&place, value)| sums[usize::from(place)] += factor * value);
}
