//! A copy of an evaluator's rows.

use super::Layout;
use crate::columns::{BLOCK, Column, Domain, Exposed, Rows, blocks};
use crate::keys::Role;
use crate::model::file::{Reader, Writer};
use crate::report::exact::measure;
use crate::report::{Log, Numbered, Report};
use crate::simd::vectorized;
use crate::{Result, threads};

const NAMES: [&str; 6] = ["label", "score", "weight", "impressions", "exposure", "base_score"];

/// Numbers, in the narrowest type that has held all of them exactly.
#[derive(Clone, Debug)]
enum Numbers {
    Bytes(Vec<u8>),
    Floats(Vec<f32>),
    Doubles(Vec<f64>),
}

impl Numbers {
    fn new(column: &Column) -> Result<Self> {
        let mut numbers = Self::Bytes(Vec::new());
        numbers.extend(column).map(|()| numbers)
    }

    fn column(&self, name: &'static str) -> Column<'_> {
        match self {
            Self::Bytes(values) => Column::new(name, &values[..]),
            Self::Floats(values) => Column::new(name, &values[..]),
            Self::Doubles(values) => Column::new(name, &values[..]),
        }
    }

    fn extend(&mut self, column: &Column) -> Result<()> {
        let mut buffer = [0.0; BLOCK];
        for rows in blocks(0..column.len()) {
            threads::checkpoint()?;
            let values = &mut buffer[..rows.len()];
            column.read(rows.start, values, Domain::Real)?;
            self.push(values);
        }
        Ok(())
    }

    fn push(&mut self, values: &[f64]) {
        fn all(values: &[f64], holds: impl Fn(f64) -> bool) -> bool {
            vectorized!(values.iter().fold(true, |all, &value| all & holds(value)))
        }
        match self {
            Self::Bytes(own) if all(values, |value| (value == 0.0) | (value == 1.0)) => {
                return own.extend(values.iter().map(|&value| u8::from(value > 0.0)));
            }
            Self::Floats(own) if all(values, |value| f64::from(value as f32) == value) => {
                return own.extend(values.iter().map(|&value| value as f32));
            }
            Self::Doubles(own) => return own.extend_from_slice(values),
            Self::Bytes(own) => *self = Self::Floats(own.iter().map(|&x| x.into()).collect()),
            Self::Floats(own) => *self = Self::Doubles(own.iter().map(|&x| x.into()).collect()),
        }
        self.push(values);
    }

    fn write(&self, name: &str, file: &mut Writer) {
        match self {
            Self::Bytes(values) => file.put::<u8, _>(name, values),
            Self::Floats(values) => file.put::<u32, _>(name, values),
            Self::Doubles(values) => file.put::<f64, _>(name, values),
        }
    }

    fn read(name: &str, file: &Reader) -> Result<Self> {
        (file.get::<u8, _>(name).map(Self::Bytes))
            .or_else(|_| file.get::<u32, _>(name).map(Self::Floats))
            .or_else(|_| file.get::<f64, _>(name).map(Self::Doubles))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Kept {
    /// In the order of [`NAMES`].
    columns: Vec<Option<Numbers>>,
    /// The groups, and the segments.
    keys: [Numbered; 2],
    negative_factor: f64,
}

impl Kept {
    const KEYS: [&str; 2] = ["groups", "segments"];
    const ROLES: [Role; 2] = [Role::Groups, Role::Segments];

    pub fn new(log: &Log) -> Result<Self> {
        let scores = log.rows.score;
        let groups = Numbered::in_role(Role::Groups, log.groups, scores)?;
        let keys = [groups, Numbered::new(log.segments, scores)?];
        let columns = log.run(log.corrected_scores()?.as_deref(), |rows| {
            let check = |range| rows.for_each_block(range, |_| Ok(()));
            threads::map(threads::spans(rows.len(), 1 << 16), check)?;
            let columns = [
                Some(rows.label),
                Some(rows.score),
                rows.weight,
                rows.impressions,
                rows.exposure,
                log.base_score,
            ];
            threads::map(columns.into_iter(), |column| column.map(Numbers::new).transpose())
        })?;
        Ok(Self { columns, keys, negative_factor: f64::from_bits(Layout::of(log).negative_factor) })
    }

    /// `other` must have the same [`Layout`].
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        for ((own, other), role) in self.keys.iter().zip(&other.keys).zip(Self::ROLES) {
            own.catalogue.admit(role, &other.catalogue)?;
        }
        for ((own, other), role) in self.keys.iter_mut().zip(&other.keys).zip(Self::ROLES) {
            let renumbered = own.catalogue.absorb_as(role, &other.catalogue)?;
            own.numbers.extend(other.numbers.iter().map(|&number| renumbered[number as usize]));
        }
        let mut columns = self.columns.iter_mut().flatten().zip(other.columns.iter().flatten());
        columns.try_for_each(|(own, other)| own.extend(&other.column("")))
    }

    pub fn report(&self) -> Result<Report> {
        let column = |i: usize| self.columns[i].as_ref().map(|numbers| numbers.column(NAMES[i]));
        let [Some(label), Some(score), weight, impressions, exposure, base_score] =
            std::array::from_fn(column)
        else {
            unreachable!("there are always labels and scores");
        };
        let rows = Rows::new(&label, &score)
            .with_weights(weight.as_ref())
            .with_impressions(impressions.as_ref())
            .with_exposure(exposure.as_ref())
            .exposed(Exposed::Once)
            .with_negative_rate(1.0 / self.negative_factor)?;
        let [groups, segments] = &self.keys;
        let ids = (groups.catalogue.fields.len() > 0).then(|| groups.group_ids()).transpose()?;
        rows.run(Domain::Label, Domain::Probability, |rows| {
            measure(rows, ids.as_ref(), segments, base_score.as_ref())
        })
    }

    pub fn write(&self, file: &mut Writer) {
        for (name, numbers) in NAMES.iter().zip(&self.columns) {
            numbers.iter().for_each(|numbers| numbers.write(name, file));
        }
        for (name, keys) in Self::KEYS.iter().zip(&self.keys) {
            file.put_segments(name, &keys.catalogue);
            file.put::<u32, _>(&format!("{name}.numbers"), &keys.numbers);
        }
    }

    pub fn read(file: &Reader, layout: Layout) -> Result<Self> {
        let present =
            [true, true, layout.weight, layout.impressions, layout.exposure, layout.base_score];
        let read =
            |(name, present): (&&str, bool)| present.then(|| Numbers::read(name, file)).transpose();
        let columns: Vec<_> = NAMES.iter().zip(present).map(read).collect::<Result<_>>()?;
        let lengths: Vec<_> = columns.iter().flatten().map(|own| own.column("").len()).collect();
        file.require("score", lengths.iter().all(|&len| len == lengths[0]))?;
        let [groups, segments] = Self::KEYS.map(|name| {
            let (catalogue, name) = (file.get_segments(name)?, format!("{name}.numbers"));
            let numbers = file.get::<u32, u32>(&name)?;
            let is_known =
                |&number: &u32| (1..=catalogue.tuples.len()).contains(&(number as usize));
            let len = if catalogue.fields.len() > 0 { lengths[0] } else { 0 };
            file.require(&name, numbers.len() == len && numbers.iter().all(is_known))?;
            Ok(Numbered { catalogue, numbers })
        });
        let negative_factor = f64::from_bits(layout.negative_factor);
        Ok(Self { columns, keys: [groups?, segments?], negative_factor })
    }
}
