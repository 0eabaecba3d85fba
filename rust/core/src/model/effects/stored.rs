//! The effects' arrays in a file.

use super::{Cross, Effect, Effects};
use crate::Result;
use crate::model::file::{Reader, Writer};

impl Effects {
    pub fn write(&self, file: &mut Writer) {
        let Self { fields, base, by_field, crosses } = self;
        file.put_fields("model.fields", fields);
        file.put::<f64, _>("model.base", &[*base]);
        for (i, effects) in by_field.iter().enumerate() {
            file.put::<f64, _>(&format!("model.fields.{i}.effects"), &effects[1..]);
        }
        for (i, cross) in crosses.iter().enumerate() {
            file.put::<u32, _>(&format!("model.crosses.{i}.codes"), cross.tuples.all_codes());
            file.put::<f64, _>(&format!("model.crosses.{i}.effects"), &cross.effects[1..]);
        }
        file.put_json(
            "model.crosses",
            &crosses.iter().map(|cross| &cross.fields).collect::<Vec<_>>(),
        );
    }

    pub fn read(file: &Reader) -> Result<Self> {
        let crossed_fields: Vec<Vec<usize>> = file.get_json("model.crosses")?;
        // `count` effects, after the zero one of unseen keys.
        let table = |name: &str, count: usize| {
            let mut effects = file.get::<f64, Effect>(name)?;
            let is_finite =
                effects.iter().all(|effect| effect.offset.is_finite() && effect.slope.is_finite());
            file.require(name, effects.len() == count && is_finite)?;
            effects.insert(0, Effect::default());
            Ok(effects)
        };
        let fields = file.get_fields("model.fields")?;
        let dictionaries = &fields.dictionaries;
        let by_field = dictionaries
            .iter()
            .enumerate()
            .map(|(i, keys)| table(&format!("model.fields.{i}.effects"), keys.code_count() - 1));
        let crosses = crossed_fields.into_iter().enumerate().map(|(i, crossed)| {
            let name = format!("model.crosses.{i}.codes");
            let keys: Option<Vec<_>> =
                crossed.iter().map(|&field| dictionaries.get(field)).collect();
            let keys = keys.filter(|keys| (2..=dictionaries.len()).contains(&keys.len()));
            let tuples = file.get_tuples(&name, &keys.ok_or_else(|| file.invalid(&name))?)?;
            Ok(Cross {
                effects: table(&format!("model.crosses.{i}.effects"), tuples.len())?,
                fields: crossed,
                tuples,
            })
        });
        let (by_field, crosses) =
            (by_field.collect::<Result<_>>()?, crosses.collect::<Result<_>>()?);
        Ok(Self { base: table("model.base", 1)?[1], by_field, crosses, fields })
    }
}
