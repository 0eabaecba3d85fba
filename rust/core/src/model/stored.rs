//! A model's arrays in a file.

use serde::{Deserialize, Serialize};

use super::file::{Reader, Writer};
use super::{Curve, Effects, Form, Model, OutOfBounds};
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
    Logistic,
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
            Form::Logistic(effects) => {
                effects.write(file);
                StoredForm::Logistic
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
            StoredForm::Logistic => Form::Logistic(Effects::read(file)?),
        };
        Ok(Some(Self::new(curve, form).with_source(source)))
    }
}
