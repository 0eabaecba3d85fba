//! A model's arrays in a file.

use serde::{Deserialize, Serialize};

use super::file::{Reader, Writer};
use super::{Curve, Curves, Effects, Form, Formula, Model, OutOfBounds, Shape};
use crate::keys::Segments;
use crate::{Error, Result};

const MODEL: &str = "model";
pub(super) const KNOTS: &str = "model.knots";
const COEFFICIENTS: &str = "model.coefficients";
const SEGMENT_FIELDS: &str = "model.segments.fields";
const SEGMENT_CODES: &str = "model.segments.codes";

#[derive(Serialize, Deserialize)]
struct Manifest {
    form: StoredForm,
    source: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredForm {
    Direct { out_of_bounds: OutOfBounds },
    Rate,
    Logistic,
    Formula(Formula),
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
        let form = match &self.shape {
            Shape::Curve(curve, form) => {
                file.put::<f64, _>(KNOTS, &curve.knots().collect::<Vec<_>>());
                form.write(file)
            }
            Shape::Curves(curves, form) => {
                curves.write(file);
                form.write(file)
            }
            Shape::Formulas(table, formula) => {
                file.put::<f64, _>(COEFFICIENTS, table);
                StoredForm::Formula(*formula)
            }
        };
        if let Some(Segments { fields, tuples }) = &self.segments {
            file.put_fields(SEGMENT_FIELDS, fields);
            file.put::<u32, _>(SEGMENT_CODES, tuples.all_codes());
        }
        file.put_json(MODEL, &Manifest { form, source: self.source.clone() });
    }

    pub(crate) fn read(file: &Reader) -> Result<Option<Self>> {
        if !file.has(MODEL) {
            return Ok(None);
        }
        let Manifest { form, source } = file.get_json(MODEL)?;
        let segments = file.has(SEGMENT_FIELDS).then(|| read_segments(file)).transpose()?;
        let count = segments.as_ref().map(|segments| 1 + segments.tuples.len());
        let shape = match form {
            StoredForm::Direct { out_of_bounds } => {
                read_curves(file, Form::Direct(out_of_bounds), count)?
            }
            StoredForm::Rate => read_curves(file, Form::Rate, count)?,
            StoredForm::Logistic => read_curves(file, Form::Logistic(Effects::read(file)?), count)?,
            StoredForm::Formula(formula) => {
                let table = file.get::<f64, _>(COEFFICIENTS)?;
                let is_valid = table.iter().all(|row| formula.admits(row));
                file.require(COEFFICIENTS, is_valid && table.len() == count.unwrap_or(1))?;
                Shape::Formulas(table, formula)
            }
        };
        Ok(Some(Self::of_shape(shape, segments).with_source(source)))
    }
}

impl Form {
    fn write(&self, file: &mut Writer) -> StoredForm {
        match self {
            Self::Direct(out_of_bounds) => StoredForm::Direct { out_of_bounds: *out_of_bounds },
            Self::Rate => StoredForm::Rate,
            Self::Logistic(effects) => {
                effects.write(file);
                StoredForm::Logistic
            }
        }
    }
}

fn read_segments(file: &Reader) -> Result<Segments> {
    let fields = file.get_fields(SEGMENT_FIELDS)?;
    file.require(SEGMENT_FIELDS, fields.len() > 0)?;
    let tuples = file.get_tuples(SEGMENT_CODES, &fields.dictionaries.iter().collect::<Vec<_>>())?;
    Ok(Segments { fields, tuples })
}

/// One curve, or a table of `count`.
fn read_curves(file: &Reader, form: Form, count: Option<usize>) -> Result<Shape> {
    let Some(count) = count else {
        let curve = Curve::new(&file.get::<f64, _>(KNOTS)?).ok_or_else(|| file.invalid(KNOTS))?;
        return Ok(Shape::Curve(curve, form));
    };
    let curves = Curves::read(file)?;
    let has_effects = matches!(&form, Form::Logistic(effects) if effects.fields.len() > 0);
    file.require(SEGMENT_CODES, curves.len() == count && !has_effects)?;
    Ok(Shape::Curves(curves, form))
}
