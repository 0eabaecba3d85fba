//! The container of everything that is saved: named flat arrays in a safetensors file, with a
//! format version and a checksum. `docs/file-format.md` specifies it.

use std::collections::{BTreeMap, HashMap};

use bytemuck::Pod;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::columns::Factors;
use crate::keys::{Dictionary, Fields, Key, KeyKind, Segments, Tuples};
use crate::{Error, Result};

#[cfg(target_endian = "big")]
compile_error!("arrays are saved as they lie in memory, and the format is little-endian");

/// The version of the file format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;
pub(super) const STAMP_KEY: &str = "truerate";

/// The container's one metadata entry.
#[derive(Serialize, Deserialize)]
struct Stamp {
    version: u32,
    /// Absent only in a future version, which must still be told from a damaged file.
    checksum: Option<u32>,
}

pub(crate) trait Element: Pod {
    const DTYPE: Dtype;
}

impl Element for u8 {
    const DTYPE: Dtype = Dtype::U8;
}

impl Element for u32 {
    const DTYPE: Dtype = Dtype::U32;
}

impl Element for u64 {
    const DTYPE: Dtype = Dtype::U64;
}

impl Element for f32 {
    const DTYPE: Dtype = Dtype::F32;
}

impl Element for f64 {
    const DTYPE: Dtype = Dtype::F64;
}

/// CRC-32 of each array in order of name: the name, a zero byte, the length in bytes, the bytes.
fn checksum(arrays: &BTreeMap<&str, TensorView>) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    for (name, array) in arrays {
        for bytes in
            [name.as_bytes(), &[0], &(array.data().len() as u64).to_le_bytes(), array.data()]
        {
            crc.update(bytes);
        }
    }
    crc.finalize()
}

#[derive(Serialize, Deserialize)]
struct FieldEntry {
    name: String,
    kind: Option<KeyKind>,
}

#[derive(Default)]
pub(crate) struct Writer {
    arrays: Vec<(String, Dtype, Vec<usize>, Vec<u8>)>,
}

impl Writer {
    /// Adds an array with a row of `E`s for each item.
    pub fn put<E: Element, T: Pod>(&mut self, name: &str, items: &[T]) {
        let width = size_of::<T>() / size_of::<E>();
        let shape = if width == 1 { vec![items.len()] } else { vec![items.len(), width] };
        self.arrays.push((name.into(), E::DTYPE, shape, bytemuck::cast_slice(items).to_vec()));
    }

    pub fn put_json(&mut self, name: &str, value: &impl Serialize) {
        self.put::<u8, u8>(name, &serde_json::to_vec(value).expect("plain data serialises"));
    }

    pub fn put_fields(&mut self, name: &str, fields: &Fields) {
        let mut entries = Vec::new();
        for (i, (field, dictionary)) in fields.names.iter().zip(&fields.dictionaries).enumerate() {
            entries.push(FieldEntry { name: field.clone(), kind: dictionary.kind() });
            let (mut words, mut bytes) = (Vec::new(), Vec::new());
            for key in dictionary.keys() {
                match key {
                    Key::Integer(value) => {
                        words.push(value as u64);
                        bytes.push(u8::from(value < 0));
                    }
                    Key::Text(text) => {
                        bytes.extend_from_slice(text);
                        words.push(bytes.len() as u64);
                    }
                    Key::Missing => {}
                }
            }
            self.put::<u64, u64>(&format!("{name}.{i}.words"), &words);
            self.put::<u8, u8>(&format!("{name}.{i}.bytes"), &bytes);
        }
        self.put_json(name, &entries);
    }

    pub fn put_segments(&mut self, name: &str, segments: &Segments) {
        self.put_fields(&format!("{name}.fields"), &segments.fields);
        self.put::<u32, _>(&format!("{name}.codes"), segments.tuples.all_codes());
    }

    pub fn finish(self) -> Vec<u8> {
        let view = |dtype, shape: &Vec<usize>, bytes| {
            TensorView::new(dtype, shape.clone(), bytes).expect("the shape is the data's")
        };
        let arrays = self
            .arrays
            .iter()
            .map(|(name, dtype, shape, bytes)| (name.as_str(), view(*dtype, shape, &bytes[..])))
            .collect();
        let stamp = Stamp { version: FORMAT_VERSION, checksum: Some(checksum(&arrays)) };
        let stamp = serde_json::to_string(&stamp).expect("plain data serialises");
        safetensors::serialize(arrays, Some(HashMap::from([(STAMP_KEY.into(), stamp)])))
            .expect("the header is small")
    }
}

pub(crate) struct Reader<'a> {
    arrays: SafeTensors<'a>,
}

pub(super) fn damaged(detail: impl std::fmt::Display) -> Error {
    Error::File(format!("the file is damaged, truncated or not a truerate file ({detail})"))
}

impl<'a> Reader<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let stamp = header.metadata().as_ref().and_then(|metadata| metadata.get(STAMP_KEY));
        let Stamp { version, checksum: stated } =
            serde_json::from_str(stamp.ok_or_else(|| damaged("it has no format version"))?)
                .map_err(damaged)?;
        if version > FORMAT_VERSION {
            return Err(Error::File(format!(
                "the file has format version {version}, which is newer than this release reads \
                 ({FORMAT_VERSION}); upgrade truerate"
            )));
        }
        let arrays = SafeTensors::deserialize(bytes).map_err(damaged)?;
        if version == 0 || stated != Some(checksum(&arrays.iter().collect())) {
            return Err(damaged("its checksum does not match"));
        }
        Ok(Self { arrays })
    }

    pub fn has(&self, name: &str) -> bool {
        self.arrays.tensor(name).is_ok()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.arrays.names().into_iter()
    }

    /// Fails, naming the array at fault, unless `holds`.
    pub fn require(&self, name: &str, holds: bool) -> Result<()> {
        if holds { Ok(()) } else { Err(self.invalid(name)) }
    }

    pub fn invalid(&self, name: &str) -> Error {
        damaged(format_args!("{name} is not valid"))
    }

    /// Reads an array with a row of `E`s for each item.
    pub fn get<E: Element, T: Pod>(&self, name: &str) -> Result<Vec<T>> {
        let array = self.arrays.tensor(name).map_err(damaged)?;
        self.require(
            name,
            array.dtype() == E::DTYPE && array.data().len().is_multiple_of(size_of::<T>()),
        )?;
        Ok(bytemuck::pod_collect_to_vec(array.data()))
    }

    /// Reads an array that holds one item, as words.
    pub fn get_one<T: Pod>(&self, name: &str) -> Result<T> {
        let [item] = self.get::<u64, T>(name)?[..] else { return Err(self.invalid(name)) };
        Ok(item)
    }

    pub fn get_factors(&self, name: &str) -> Result<Factors> {
        match self.get::<f64, Factors>(name)?[..] {
            [factors]
                if [factors.label, factors.weight]
                    .iter()
                    .all(|factor| *factor > 0.0 && factor.is_finite()) =>
            {
                Ok(factors)
            }
            _ => Err(self.invalid(name)),
        }
    }

    pub fn get_text(&self, name: &str) -> Result<String> {
        String::from_utf8(self.get::<u8, u8>(name)?).map_err(|_| self.invalid(name))
    }

    pub fn get_json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_slice(&self.get::<u8, u8>(name)?).map_err(damaged)
    }

    pub fn get_fields(&self, name: &str) -> Result<Fields> {
        let entries: Vec<FieldEntry> = self.get_json(name)?;
        let mut fields =
            Fields::new(entries.iter().map(|entry| entry.name.as_str())).map_err(damaged)?;
        for (i, (entry, dictionary)) in entries.iter().zip(&mut fields.dictionaries).enumerate() {
            let words = self.get::<u64, u64>(&format!("{name}.{i}.words"))?;
            let bytes = self.get::<u8, u8>(&format!("{name}.{i}.bytes"))?;
            dictionary.accept(name, entry.kind)?;
            let mut start = 0;
            for (i, &word) in words.iter().enumerate() {
                let key = match (entry.kind.map(KeyKind::is_text), bytes.get(i)) {
                    (Some(true), _) => bytes
                        .get(std::mem::replace(&mut start, word as usize)..word as usize)
                        .map(Key::Text),
                    (Some(false), Some(0)) => Some(Key::Integer(word.into())),
                    (Some(false), Some(1)) => Some(Key::Integer((word as i64).into())),
                    _ => None,
                };
                let key = key.filter(|&key| entry.kind.is_some_and(|kind| kind.admits(key)));
                let expected = dictionary.code_count();
                self.require(
                    name,
                    key.is_some_and(|key| dictionary.add(key) as usize == expected),
                )?;
            }
        }
        Ok(fields)
    }

    pub fn get_segments(&self, name: &str) -> Result<Segments> {
        let fields = self.get_fields(&format!("{name}.fields"))?;
        let dictionaries: Vec<_> = fields.dictionaries.iter().collect();
        let tuples = self.get_tuples(&format!("{name}.codes"), &dictionaries)?;
        Ok(Segments { fields, tuples })
    }

    /// Reads distinct tuples, each with a code of every one of `dictionaries`.
    pub fn get_tuples(&self, name: &str, dictionaries: &[&Dictionary]) -> Result<Tuples> {
        let codes = self.get::<u32, u32>(name)?;
        let mut tuples = Tuples::new(dictionaries.len());
        for (number, tuple) in (1..).zip(codes.chunks(dictionaries.len().max(1))) {
            let known = |(&code, dictionary): (&u32, &&Dictionary)| {
                (1..dictionary.code_count()).contains(&(code as usize))
            };
            let is_valid =
                tuple.len() == dictionaries.len() && tuple.iter().zip(dictionaries).all(known);
            self.require(name, is_valid && tuples.add(|field| tuple[field]) == number)?;
        }
        Ok(tuples)
    }
}

/// Which of `names`, each the manifest of some kind of thing, the contents of a file hold. The file
/// is not checked; one that is damaged holds none.
pub fn kind_among<'n>(bytes: &[u8], names: &[&'n str]) -> Option<&'n str> {
    let (_, header) = SafeTensors::read_metadata(bytes).ok()?;
    names.iter().copied().find(|name| header.info(name).is_some())
}
