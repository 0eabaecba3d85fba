//! What a calibrator that is trained elsewhere, such as a neural network, takes from this crate:
//! its rows checked, its keys as codes, and its file.

use std::collections::BTreeMap;

use crate::columns::{BLOCK, Column, Domain, Rows, blocks};
use crate::error::same_length;
use crate::keys::{Fields, Keys, Role, SegmentReader, Segments};
use crate::model::file::{Reader, Writer};
use crate::{Result, threads};

const WEIGHTS: &str = "weights.";

/// A network's arrays, flattened, by name.
pub type Weights = BTreeMap<String, Vec<f32>>;

/// The scores, labels and weights of `rows`, which are checked as for any calibrator. The weights
/// may all have been scaled.
pub fn read_rows(rows: &Rows) -> Result<[Vec<f64>; 3]> {
    rows.run(Domain::Label, Domain::Probability, |rows| {
        let mut columns = [(); 3].map(|()| Vec::with_capacity(rows.len()));
        rows.for_each_block(0..rows.len(), |block| {
            let more = [block.scores(), block.labels(), block.weights()];
            columns.iter_mut().zip(more).for_each(|(column, more)| column.extend_from_slice(more));
            threads::checkpoint()
        })?;
        rows.require_weight(columns[2].iter().sum()).map(|()| columns)
    })
}

/// A code for each key of some fields: 0 for one that is not listed, 1 for the missing key, and the
/// rest in order of first appearance.
#[derive(Clone, Debug)]
pub struct Codebook(Fields);

impl Codebook {
    /// The array that marks a file as a network's.
    pub const MANIFEST: &str = "network";

    /// Lists the keys of the rows whose `weights` are above 0.
    pub fn new(segments: &[Keys], weights: &Column) -> Result<Self> {
        let mut listed = Segments::for_columns(segments, weights)?;
        let (all, numbers) = listed.number_rows(Role::Groups, segments, weights.len())?;
        let mut is_listed = vec![false; all.tuples.len() + 1];
        for (number, weight) in numbers.into_iter().zip(weights.to_doubles()?) {
            if weight > 0.0 && !std::mem::replace(&mut is_listed[number as usize], true) {
                listed.add(|field| all.key(number, field));
            }
        }
        Ok(Self(listed.fields))
    }

    /// The names of the fields.
    pub fn names(&self) -> &[String] {
        &self.0.names
    }

    /// How many codes each has.
    pub fn sizes(&self) -> Vec<usize> {
        self.0.dictionaries.iter().map(|keys| keys.code_count()).collect()
    }

    /// Writes, for each of `scores`, its row's code in each field.
    pub fn encode(&self, segments: &[Keys], scores: &Column, output: &mut [i64]) -> Result<()> {
        let width = self.0.len().max(1);
        same_length(("the output", output.len() / width), scores.extent())?;
        let mut reader = SegmentReader::new(self.0.select(segments, scores)?.into_iter());
        for (rows, output) in blocks(0..scores.len()).zip(output.chunks_mut(BLOCK * width)) {
            threads::checkpoint()?;
            for (field, codes) in reader.codes(&self.0, rows.start, rows.len())?.iter().enumerate()
            {
                let own = output[field..].iter_mut().step_by(width);
                own.zip(codes).for_each(|(output, &code)| *output = code.into());
            }
        }
        Ok(())
    }

    /// The contents of a file that holds it beside a network. This crate does not read `settings`.
    pub fn to_bytes(&self, settings: &str, weights: &Weights) -> Vec<u8> {
        let mut file = Writer::default();
        file.put::<u8, u8>(Self::MANIFEST, settings.as_bytes());
        file.put_fields("fields", &self.0);
        weights
            .iter()
            .for_each(|(name, values)| file.put::<f32, f32>(&[WEIGHTS, name].concat(), values));
        file.finish()
    }

    /// Reads the contents of such a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<(Self, String, Weights)> {
        let file = Reader::open(bytes)?;
        let read = |name: &str| {
            let values = file.get::<f32, f32>(name)?;
            file.require(name, values.iter().all(|value| value.is_finite()))?;
            Ok((name[WEIGHTS.len()..].to_owned(), values))
        };
        let weights = file
            .names()
            .filter(|name| name.starts_with(WEIGHTS))
            .map(read)
            .collect::<Result<_>>()?;
        Ok((Self(file.get_fields("fields")?), file.get_text(Self::MANIFEST)?, weights))
    }
}
