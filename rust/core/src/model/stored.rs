//! A model's arrays in a file.

use serde::{Deserialize, Serialize};

use super::file::{Reader, Writer};
use super::{Cross, Curve, Effect, Effects, Form, Model, OutOfBounds};
use crate::{Error, Result};

const MODEL: &str = "model";

#[derive(Serialize, Deserialize)]
struct Manifest {
    form: StoredForm,
    source: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredForm {
    Direct { out_of_bounds: OutOfBounds },
    Logistic { crosses: Vec<Vec<usize>> },
}

impl Model {
    /// The contents of a model file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = Writer::default();
        self.write(&mut file);
        file.finish()
    }

    /// The model in a file's contents, whether or not they also hold a calibrator's state.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::read(&Reader::open(bytes)?)?
            .ok_or_else(|| Error::File("the file holds no fitted model".into()))
    }

    pub(crate) fn write(&self, file: &mut Writer) {
        file.put::<f64, _>("model.knots", &self.curve.knots().collect::<Vec<_>>());
        let form = match &self.form {
            Form::Direct(out_of_bounds) => StoredForm::Direct { out_of_bounds: *out_of_bounds },
            Form::Logistic(Effects { fields, base, by_field, crosses }) => {
                file.put_fields("model.fields", fields);
                file.put::<f64, _>("model.base", &[*base]);
                for (i, effects) in by_field.iter().enumerate() {
                    file.put::<f64, _>(&format!("model.fields.{i}.effects"), &effects[1..]);
                }
                for (i, cross) in crosses.iter().enumerate() {
                    file.put::<u32, _>(
                        &format!("model.crosses.{i}.codes"),
                        cross.tuples.all_codes(),
                    );
                    file.put::<f64, _>(&format!("model.crosses.{i}.effects"), &cross.effects[1..]);
                }
                StoredForm::Logistic {
                    crosses: crosses.iter().map(|cross| cross.fields.clone()).collect(),
                }
            }
        };
        file.put_json(MODEL, &Manifest { form, source: self.source.clone() });
    }

    pub(crate) fn read(file: &Reader) -> Result<Option<Self>> {
        if !file.has(MODEL) {
            return Ok(None);
        }
        let Manifest { form, source } = file.get_json(MODEL)?;
        let curve = Curve::new(&file.get::<f64, _>("model.knots")?)
            .ok_or_else(|| file.invalid("model.knots"))?;
        let form = match form {
            StoredForm::Direct { out_of_bounds } => Form::Direct(out_of_bounds),
            StoredForm::Logistic { crosses } => Form::Logistic(read_effects(file, crosses)?),
        };
        Ok(Some(Self { curve, form, source }))
    }
}

fn read_effects(file: &Reader, crossed_fields: Vec<Vec<usize>>) -> Result<Effects> {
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
        let keys: Option<Vec<_>> = crossed.iter().map(|&field| dictionaries.get(field)).collect();
        let keys = keys.filter(|keys| (2..=dictionaries.len()).contains(&keys.len()));
        let tuples = file.get_tuples(&name, &keys.ok_or_else(|| file.invalid(&name))?)?;
        Ok(Cross {
            effects: table(&format!("model.crosses.{i}.effects"), tuples.len())?,
            fields: crossed,
            tuples,
        })
    });
    let (by_field, crosses) = (by_field.collect::<Result<_>>()?, crosses.collect::<Result<_>>()?);
    Ok(Effects { base: table("model.base", 1)?[1], by_field, crosses, fields })
}
