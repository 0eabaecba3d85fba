//! The effects' arrays in a file.

use bytemuck::Pod;

use super::{Cross, Effects, Shifts, Zones};
use crate::Result;
use crate::model::file::{Reader, Writer};

const RECENT: &str = "model.recent";

impl Effects {
    /// Whether [`Self::read`] would take them back.
    pub fn are_storable(&self) -> bool {
        let mut tables = self.by_field.iter().chain(self.crosses.iter().map(|own| &own.effects));
        let shifts_suit = |Shifts { overall, by_field }: &Shifts| {
            are_modest(&[*overall]) && by_field.iter().all(|shifts| are_modest(shifts))
        };
        are_modest(&[self.zones.reach])
            && are_modest(&[self.base])
            && tables.all(|effects| are_modest(effects))
            && self.recent.as_ref().is_none_or(shifts_suit)
    }

    pub fn write(&self, file: &mut Writer) {
        let Self { fields, zones, base, by_field, crosses, recent } = self;
        file.put_fields("model.fields", fields);
        file.put::<f64, _>("model.reach", &[zones.reach]);
        file.put::<f64, _>("model.base", &[*base]);
        for (i, effects) in by_field.iter().enumerate() {
            file.put::<f64, _>(&format!("model.fields.{i}.effects"), effects);
        }
        file.put_json("model.crosses", &crosses.iter().map(|c| &c.fields).collect::<Vec<_>>());
        for (i, cross) in crosses.iter().enumerate() {
            file.put::<u32, _>(&format!("model.crosses.{i}.codes"), cross.tuples.all_codes());
            file.put::<f64, _>(&format!("model.crosses.{i}.effects"), &cross.effects);
        }
        if let Some(Shifts { overall, by_field }) = recent {
            file.put::<f64, _>(RECENT, &[*overall]);
            for (i, shifts) in by_field.iter().enumerate() {
                file.put::<f64, _>(&format!("model.fields.{i}.recent"), shifts);
            }
        }
    }

    pub fn read(file: &Reader) -> Result<Self> {
        let fields = file.get_fields("model.fields")?;
        let dictionaries = &fields.dictionaries;
        let code_counts = || dictionaries.iter().map(|keys| keys.code_count()).enumerate();
        let by_field = code_counts()
            .map(|(i, count)| table(file, &format!("model.fields.{i}.effects"), count))
            .collect::<Result<_>>()?;

        let crossed_fields: Vec<Vec<usize>> = file.get_json("model.crosses")?;
        let read_cross = |(i, crossed): (usize, Vec<usize>)| {
            let name = format!("model.crosses.{i}.codes");
            let keys: Option<Vec<_>> = crossed.iter().map(|&at| dictionaries.get(at)).collect();
            let keys = keys.filter(|keys| (2..=dictionaries.len()).contains(&keys.len()));
            let tuples = file.get_tuples(&name, &keys.ok_or_else(|| file.invalid(&name))?)?;
            let effects = table(file, &format!("model.crosses.{i}.effects"), tuples.len() + 1)?;
            Ok(Cross { fields: crossed, tuples, effects })
        };
        let crosses =
            crossed_fields.into_iter().enumerate().map(read_cross).collect::<Result<_>>()?;

        let read_recent = || {
            let by_field = code_counts()
                .map(|(i, count)| table(file, &format!("model.fields.{i}.recent"), count))
                .collect::<Result<_>>()?;
            Ok(Shifts { overall: table(file, RECENT, 1)?[0], by_field })
        };
        let recent = file.has(RECENT).then(read_recent).transpose()?;
        let zones = Zones { reach: table(file, "model.reach", 1)?[0] };
        file.require("model.reach", zones.reach >= 0.0)?;
        Ok(Self {
            base: table(file, "model.base", 1)?[0],
            zones,
            by_field,
            crosses,
            recent,
            fields,
        })
    }
}

/// Whether sums and products of these doubles cannot overflow.
fn are_modest<T: Pod>(rows: &[T]) -> bool {
    bytemuck::cast_slice::<T, f64>(rows).iter().all(|x| x.abs() <= 1e100)
}

/// An array of `count` rows of modest numbers.
fn table<T: Pod>(file: &Reader, name: &str, count: usize) -> Result<Vec<T>> {
    let rows = file.get::<f64, T>(name)?;
    file.require(name, rows.len() == count && are_modest(&rows))?;
    Ok(rows)
}
