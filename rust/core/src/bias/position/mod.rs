//! Position bias: a click is being seen times being worth a click.

mod cascade;
mod counts;
mod harvest;
mod likelihood;
mod links;
mod shares;

use bytemuck::{Pod, Zeroable};
pub use cascade::examined;
use serde::{Deserialize, Serialize};

use self::counts::{Counts, Strata, Survey, WIDEST, read_positions, with_width};
use self::likelihood::Fit;
use crate::bins::KeyNumbers;
use crate::columns::{BLOCK, Column, Domain, Rows, blocks};
use crate::error::same_length;
use crate::keys::{Key, KeyKind, Keys, Segments};
use crate::model::file::{Reader, Writer};
use crate::tally::Z;
use crate::{Error, Result, simd, threads, tuned};

const GRAIN: usize = tuned(1 << 15, 24);

/// How the effect of a position is told from that of the items that get it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PositionMethod {
    /// The position-based model: each item has one relevance, wherever it is shown.
    Em,
    /// Items were placed at random, so positions differ only in their effect.
    Randomized,
    /// Intervention harvesting (Agarwal et al. 2019): each pair of positions is compared on the
    /// items that were shown at both, all counting alike.
    Harvesting,
    /// Users read down the list and stop at their first click.
    Cascade,
}

/// What is known of one position.
#[derive(Clone, Copy, Debug, Zeroable, Pod)]
#[repr(C)]
pub struct PositionEffect {
    /// The weight of its rows.
    pub rows: f64,
    /// That of their clicks.
    pub clicks: f64,
    /// Its chance to be seen, over that of the top position. NaN if the rows do not tell.
    pub exposure: f64,
    /// The 95% interval of that.
    pub interval: [f64; 2],
}

/// One item, at the positions whose exposure is known.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    /// For [`PositionBias::key`].
    pub number: u32,
    /// The exposure of all its rows.
    pub seen: f64,
    /// Their clicks.
    pub clicks: f64,
}

impl Item {
    /// Its click rate at the top position. The estimate is unbiased, so by chance it can pass 1.
    pub fn relevance(&self) -> f64 {
        self.clicks / self.seen
    }
}

/// The effects of the positions of a log, and the relevance of its items.
#[derive(Clone, Debug)]
pub struct PositionBias {
    method: PositionMethod,
    /// For each position from 0 on.
    effects: Vec<PositionEffect>,
    items: Segments,
    /// For each item, its exposure in all and its clicks.
    seen: Vec<[f64; 2]>,
}

impl PositionBias {
    /// The array that marks a file as one of these.
    pub const MANIFEST: &str = "position_bias";

    /// Fits `rows` whose scores are their positions. The columns of `items` together name an item;
    /// a row whose one key is missing has none. Only the cascade model takes `sessions`.
    pub fn fit(
        method: PositionMethod,
        rows: &Rows,
        items: &[Keys],
        sessions: &[Keys],
    ) -> Result<Self> {
        use PositionMethod::*;
        let refuse = |message: &str| Err(Error::Invalid(message.into()));
        match (method, items, sessions) {
            (Em | Harvesting, [], _) => {
                return refuse("this method needs items, to compare positions on");
            }
            (Cascade, _, []) => return refuse("the cascade model needs sessions"),
            (Em | Harvesting | Randomized, _, [_, ..]) => {
                return refuse("only the cascade model takes sessions");
            }
            _ => {}
        }
        let mut is_examined = vec![0; if method == Cascade { rows.len() } else { 0 }];
        if method == Cascade {
            examined(rows, sessions, &mut is_examined)?;
        }
        let keep_examined = |start: usize, weights: &mut [f64]| {
            simd::update(weights, &is_examined[start..], |weight, flag| weight * f64::from(flag));
        };
        let fit = |all: &Rows, width: usize| {
            let counted = if method == Cascade { all.filtered(&keep_examined) } else { *all };
            let (strata, catalogue) = match items {
                [] => (Strata::default(), Segments::for_columns(&[], rows.score)?),
                _ => KeyNumbers::with(items, rows.score, |numbers| {
                    let (strata, used) = Strata::of_items(&counted, width, numbers)?;
                    Ok((strata, numbers.catalogue(items, rows.score, &used)?))
                })?,
            };
            // Where rows are plain, the items' counts are those of the whole log.
            let is_plain = !all.is_weighted()
                && matches!(method, Em | Harvesting)
                && strata.rows() == all.len() as f64;
            let (survey, examined) = match is_plain {
                true => (Survey::of_strata(&strata, width), Survey::default()),
                false => Survey::new(all, width, &is_examined)?,
            };
            all.require_weight(survey.positions.iter().map(|counts| counts.rows).sum())?;
            let estimates = match method {
                Em => Fit::new(&strata, &survey)?.estimates(survey.click_unit),
                Randomized => Fit::new(&Strata::of_one(&survey.positions), &survey)?
                    .estimates(survey.click_unit),
                Harvesting => harvest::estimates(&strata, &survey)?,
                Cascade => cascade::estimates(&examined, &survey),
            };
            let scale = all.weight_scale;
            let effect = |(counts, &(exposure, error)): (&Counts, &(f64, f64))| PositionEffect {
                rows: scale.undo(counts.rows),
                clicks: scale.undo(counts.clicks),
                exposure,
                interval: [-Z, Z].map(|reach| exposure * (reach * error).exp()),
            };
            let effects: Vec<_> = survey.positions.iter().zip(&estimates).map(effect).collect();
            let seen = strata.iter().map(|cells| {
                let exposure =
                    |position: usize| if method == Cascade { 1.0 } else { estimates[position].0 };
                let known = cells.iter().filter(|cell| !exposure(cell.position).is_nan());
                let add = |[seen, clicks]: [f64; 2], cell: &counts::Cell| {
                    [seen + cell.counts.rows * exposure(cell.position), clicks + cell.counts.clicks]
                };
                known.fold([0.0; 2], add).map(|sum| scale.undo(sum))
            });
            Ok(Self { method, effects, items: catalogue, seen: seen.collect() })
        };
        rows.run(Domain::Label, Domain::Position, |all| {
            with_width(all.score, |width| fit(all, width))
        })
    }

    /// How it was fitted.
    pub fn method(&self) -> PositionMethod {
        self.method
    }

    /// Each position that had rows, from the top down, with its effect.
    pub fn positions(&self) -> impl Iterator<Item = (usize, &PositionEffect)> {
        self.effects.iter().enumerate().filter(|(_, effect)| effect.rows > 0.0)
    }

    /// The names of the fields that name an item, each with the type of its keys.
    pub fn item_fields(&self) -> impl Iterator<Item = (&str, Option<KeyKind>)> {
        self.items.fields.schema()
    }

    /// The items in order of key.
    pub fn items(&self) -> Vec<Item> {
        let item = |(number, &[seen, clicks]): (u32, &[f64; 2])| Item { number, seen, clicks };
        let mut items: Vec<_> = (1..).zip(&self.seen).map(item).collect();
        items.sort_unstable_by(|a, b| self.items.compare(a.number, b.number));
        items
    }

    /// The key that an item has in a field.
    pub fn key(&self, item: u32, field: usize) -> Key<'_> {
        self.items.key(item, field)
    }

    /// Writes the exposure of each of `positions`, which is NaN for one that is not known. Returns
    /// the first such position.
    pub fn exposure(&self, positions: &Column, output: &mut [f64]) -> Result<Option<usize>> {
        same_length(("the output", output.len()), positions.extent())?;
        let exposures: Vec<f64> =
            self.effects.iter().map(|effect| effect.exposure).chain([f64::NAN]).collect();
        let unknown = threads::map(threads::spans_of(output, GRAIN), |(range, output)| {
            let (mut places, mut unknown) = ([0; BLOCK], None);
            for (rows, output) in blocks(range).zip(output.chunks_mut(BLOCK)) {
                let places = &mut places[..rows.len()];
                read_positions(positions, rows.start, WIDEST, places)?;
                for (output, &place) in output.iter_mut().zip(&*places) {
                    *output = exposures[(place as usize).min(self.effects.len())];
                }
                if unknown.is_none() && simd::sum(output).is_nan() {
                    unknown =
                        output.iter().position(|value| value.is_nan()).map(|i| places[i] as usize);
                }
            }
            Ok(unknown)
        })?;
        Ok(unknown.into_iter().flatten().next())
    }

    /// The contents of a file that holds it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = Writer::default();
        file.put_json(Self::MANIFEST, &self.method);
        file.put::<f64, _>("positions", &self.effects);
        file.put_segments("items", &self.items);
        file.put::<f64, _>("items.seen", &self.seen);
        file.finish()
    }

    /// Reads the contents of such a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let file = Reader::open(bytes)?;
        let (items, seen) = (file.get_segments("items")?, file.get::<f64, _>("items.seen")?);
        file.require(
            "items.seen",
            seen.len() == if items.fields.len() > 0 { items.tuples.len() } else { 0 },
        )?;
        let effects = file.get::<f64, PositionEffect>("positions")?;
        // NaN is an exposure that the rows do not tell.
        file.require("positions", !effects.iter().any(|effect| effect.exposure < 0.0))?;
        Ok(Self { method: file.get_json(Self::MANIFEST)?, effects, items, seen })
    }
}

/// For each position, its exposure and the standard error of that one's logarithm.
type Estimates = Vec<(f64, f64)>;
