//! Segments: combinations of one key from each field.

use super::shortcut::Shortcut;
use super::{
    Coder, Dictionary, Key, KeyKind, KeyReader, Keys, Tuples, TypedKey, UNSEEN, number_rows,
};
use crate::columns::{BLOCK, Column};
use crate::limits::{MAX_FIELDS, MAX_GROUPS, MAX_SEGMENTS};
use crate::{Error, Result};

/// What combinations of keys stand for, which decides how many there may be.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Role {
    /// Each gets figures or a fit of its own.
    Segments,
    /// They only bring rows together, as a user or a request does.
    Groups,
}

impl Role {
    fn most(self) -> usize {
        match self {
            Self::Segments => MAX_SEGMENTS,
            Self::Groups => MAX_GROUPS,
        }
    }

    fn admit(self, count: usize) -> Result<()> {
        Err(Error::Invalid(match self {
            _ if count <= self.most() => return Ok(()),
            Self::Segments => format!(
                "segments has more than {MAX_SEGMENTS} combinations of keys; \
                 leave out the field with the most keys"
            ),
            Self::Groups => format!("there are more than {MAX_GROUPS} groups"),
        }))
    }
}

/// Named fields, each with the keys that it has seen.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fields {
    pub names: Vec<String>,
    pub dictionaries: Vec<Dictionary>,
}

impl Fields {
    pub fn new<'n>(names: impl Iterator<Item = &'n str>) -> Result<Self> {
        let names: Vec<String> = names.map(String::from).collect();
        if names.len() > MAX_FIELDS {
            let count = names.len();
            return Err(Error::Invalid(format!(
                "segments has {count} fields; the most is {MAX_FIELDS}"
            )));
        }
        if let Some((_, name)) =
            names.iter().enumerate().find(|(i, name)| names[..*i].contains(name))
        {
            return Err(Error::Invalid(format!("segments names the field {name:?} twice")));
        }
        Ok(Self { dictionaries: vec![Dictionary::default(); names.len()], names })
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// Each name, with the type of its keys.
    pub fn schema(&self) -> impl Iterator<Item = (&str, Option<KeyKind>)> {
        self.names.iter().map(String::as_str).zip(self.dictionaries.iter().map(Dictionary::kind))
    }

    /// The error for segments that lack one of these fields.
    #[cold]
    pub fn omitted(&self, name: &str) -> Error {
        Error::Invalid(format!(
            "segments lacks the field {name:?}; the fields are {:?}",
            self.names
        ))
    }

    /// The code of each of `key`'s values, which are in the fields' order. Without fields, any key
    /// will do.
    #[inline]
    pub fn codes(&self, key: &[TypedKey]) -> Result<[u32; MAX_FIELDS]> {
        let Self { names, dictionaries } = self;
        if key.len() != names.len() && !names.is_empty() {
            return Err(Error::Invalid(format!(
                "key has {} values, but the fields are {names:?}",
                key.len()
            )));
        }
        let mut codes = [0; MAX_FIELDS];
        for (((code, key), name), dictionary) in
            codes.iter_mut().zip(key).zip(names).zip(dictionaries)
        {
            dictionary.admit(name, key.kind)?;
            *code = dictionary.code(key.key);
        }
        Ok(codes)
    }

    /// The column for each field, found by name and checked against the field's type and the
    /// scores.
    pub fn select<'k, 'a>(
        &self,
        segments: &'k [Keys<'a>],
        scores: &Column,
    ) -> Result<Vec<&'k Keys<'a>>> {
        let select = |(name, dictionary): (&String, &Dictionary)| {
            let keys =
                segments.iter().find(|keys| keys.name == name).ok_or_else(|| self.omitted(name))?;
            keys.pair_with(scores)?;
            dictionary.admit(keys.argument, keys.present_kind())?;
            Ok(keys)
        };
        self.names.iter().zip(&self.dictionaries).map(select).collect()
    }
}

/// The segments that occur in some rows.
#[derive(Clone, Debug)]
pub(crate) struct Segments {
    pub fields: Fields,
    pub tuples: Tuples,
}

impl Segments {
    pub fn new(fields: Fields) -> Self {
        Self { tuples: Tuples::new(fields.len()), fields }
    }

    /// No segments yet, with a field for each of `columns`, which must pair with `scores`.
    pub fn for_columns(columns: &[Keys], scores: &Column) -> Result<Self> {
        let mut fields = Fields::new(columns.iter().map(|keys| keys.name))?;
        for (keys, dictionary) in columns.iter().zip(&mut fields.dictionaries) {
            keys.pair_with(scores)?;
            dictionary.accept(keys.name, keys.present_kind())?;
        }
        Ok(Self::new(fields))
    }

    /// These segments and those in `len` rows of `columns`, one for each field; and each row's
    /// number.
    pub fn number_rows(
        &self,
        role: Role,
        columns: &[Keys],
        len: usize,
    ) -> Result<(Self, Vec<u32>)> {
        let new_reader = || {
            let mut reader = SegmentReader::new(columns.iter());
            move |segments: &mut Self, start, numbers: &mut [u32]| {
                reader.number(segments, start, numbers)?;
                role.admit(segments.tuples.len())
            }
        };
        number_rows(len, self, new_reader, |own: &mut Self, other| own.absorb_as(role, other))
    }

    /// The key that segment `number` has in `field`.
    pub fn key(&self, number: u32, field: usize) -> Key<'_> {
        self.fields.dictionaries[field].key(self.tuples.codes(number)[field])
    }

    /// The number of the segment whose keys `key` gives by field, which is added if it is new. The
    /// keys' types must have been accepted.
    pub fn add<'k>(&mut self, key: impl Fn(usize) -> Key<'k>) -> u32 {
        let mut codes = [UNSEEN; MAX_FIELDS];
        for (field, dictionary) in self.fields.dictionaries.iter_mut().enumerate() {
            codes[field] = dictionary.add(key(field));
        }
        self.tuples.add(|field| codes[field])
    }

    /// Orders two segments by their keys, field by field.
    pub fn compare(&self, a: u32, b: u32) -> std::cmp::Ordering {
        let keys = |number| (0..self.fields.len()).map(move |field| self.key(number, field));
        keys(a).cmp(keys(b))
    }

    /// For each of these fields, its position among `other`'s; an error unless the two have the
    /// same fields with keys of the same types.
    pub fn align(&self, other: &Fields) -> Result<Vec<usize>> {
        let (own, theirs) = (&self.fields.names, &other.names);
        let positions: Vec<_> =
            own.iter().filter_map(|name| theirs.iter().position(|n| n == name)).collect();
        if positions.len() != own.len().max(theirs.len()) {
            return Err(Error::Invalid(format!(
                "segments has the fields {theirs:?}, but the rows so far have {own:?}"
            )));
        }
        for ((name, dictionary), &position) in
            own.iter().zip(&self.fields.dictionaries).zip(&positions)
        {
            dictionary.admit(name, other.dictionaries[position].kind())?;
        }
        Ok(positions)
    }

    /// No segments, with these fields and types of key.
    pub fn emptied(&self) -> Self {
        let Fields { names, dictionaries } = &self.fields;
        let dictionaries = dictionaries.iter().map(Dictionary::emptied).collect();
        Self::new(Fields { names: names.clone(), dictionaries })
    }

    /// The segments whose numbers `is_kept` marks, with just the keys that they use; and the new
    /// number for each old one.
    pub fn select(&self, is_kept: &[bool]) -> (Self, Vec<u32>) {
        let mut kept = self.emptied();
        let mut numbers = vec![UNSEEN; is_kept.len()];
        for number in (1..is_kept.len()).filter(|&number| is_kept[number]) {
            numbers[number] = kept.add(|field| self.key(number as u32, field));
        }
        (kept, numbers)
    }

    /// Fails unless all of `other` can be absorbed: it is aligned, and the two are not too many.
    pub fn admit(&self, role: Role, other: &Self) -> Result<()> {
        let positions = self.align(&other.fields)?;
        if self.tuples.len() + other.tuples.len() <= role.most() {
            return Ok(());
        }
        let is_new = |&number: &u32| {
            let key = |field: usize| other.key(number, positions[field]);
            self.tuples.number(|field| self.fields.dictionaries[field].code(key(field))) == UNSEEN
        };
        let new = (1..=other.tuples.len() as u32).filter(is_new);
        let room = role.most().saturating_sub(self.tuples.len());
        role.admit(self.tuples.len() + new.take(room + 1).count())
    }

    /// Adds the segments of `other`, or on an error none, and returns the number here for each of
    /// its numbers.
    pub fn absorb(&mut self, other: &Self) -> Result<Vec<u32>> {
        self.absorb_as(Role::Segments, other)
    }

    /// [`Self::absorb`] for any role.
    pub fn absorb_as(&mut self, role: Role, other: &Self) -> Result<Vec<u32>> {
        self.admit(role, other)?;
        self.absorb_fields_of(other)
    }

    /// [`Self::absorb`], where `other` may have more fields, whose keys are ignored.
    pub fn absorb_fields_of(&mut self, other: &Self) -> Result<Vec<u32>> {
        let position = |name: &String| {
            other
                .fields
                .names
                .iter()
                .position(|own| own == name)
                .ok_or_else(|| self.fields.omitted(name))
        };
        let positions: Vec<usize> =
            self.fields.names.iter().map(position).collect::<Result<_>>()?;
        let Fields { names, dictionaries } = &mut self.fields;
        let mut codes = Vec::new();
        for ((name, dictionary), &position) in names.iter().zip(dictionaries).zip(&positions) {
            let theirs = &other.fields.dictionaries[position];
            dictionary.accept(name, theirs.kind())?;
            codes.push(dictionary.absorb(theirs));
        }
        let numbers = (1..=other.tuples.len() as u32).map(|number| {
            let theirs = other.tuples.codes(number);
            self.tuples.add(|field| codes[field][theirs[positions[field]] as usize])
        });
        Ok(std::iter::once(UNSEEN).chain(numbers).collect())
    }
}

/// Reads the codes of several key columns, a block at a time.
pub(crate) struct SegmentReader<'k> {
    readers: Vec<KeyReader<'k>>,
    codes: Vec<[u32; BLOCK]>,
    shortcut: Option<Shortcut<'k>>,
}

impl<'k> SegmentReader<'k> {
    /// A reader of one column for each field, in the fields' order.
    pub fn new(columns: impl Iterator<Item = &'k Keys<'k>> + Clone) -> Self {
        let readers: Vec<_> = columns.clone().map(KeyReader::new).collect();
        Self { codes: vec![[0; BLOCK]; readers.len()], readers, shortcut: Shortcut::new(columns) }
    }

    /// The codes of `len` rows from `start` on, by field.
    pub fn codes(&mut self, fields: &Fields, start: usize, len: usize) -> Result<&[[u32; BLOCK]]> {
        for ((reader, codes), dictionary) in
            self.readers.iter_mut().zip(&mut self.codes).zip(&fields.dictionaries)
        {
            reader.read(start, &mut codes[..len], &mut Coder::Fixed(dictionary))?;
        }
        Ok(&self.codes)
    }

    /// Fills `numbers` with the segments of the rows from `start` on; 0 for one that is not known.
    pub fn look_up(
        &mut self,
        segments: &Segments,
        start: usize,
        numbers: &mut [u32],
    ) -> Result<()> {
        let codes = self.codes(&segments.fields, start, numbers.len())?;
        segments.tuples.look_up(|field| &codes[field], numbers);
        Ok(())
    }

    /// Fills `numbers` with the segments of the rows from `start` on, adding those that are new.
    /// `segments` must be the same in every call.
    pub fn number(
        &mut self,
        segments: &mut Segments,
        start: usize,
        numbers: &mut [u32],
    ) -> Result<()> {
        let Some(mut shortcut) = self.shortcut.take() else {
            return self.number_by_codes(segments, start, numbers);
        };
        let places = &mut [0; BLOCK][..numbers.len()];
        if !shortcut.locate(start, places) {
            return self.number_by_codes(segments, start, numbers);
        }
        let (known, mut unseen) = (&mut shortcut.numbers[..], 0);
        for (number, &place) in numbers.iter_mut().zip(&*places) {
            *number = known[place as usize];
            unseen += usize::from(*number == UNSEEN);
        }
        if unseen > numbers.len() / 16 {
            self.number_by_codes(segments, start, numbers)?;
            numbers
                .iter()
                .zip(&*places)
                .for_each(|(&number, &place)| known[place as usize] = number);
        } else if unseen > 0 {
            for i in (0..numbers.len()).filter(|&i| numbers[i] == UNSEEN).collect::<Vec<_>>() {
                self.add_keys(&mut segments.fields, start + i, 1)?;
                numbers[i] = segments.tuples.add(|field| self.codes[field][0]);
                known[places[i] as usize] = numbers[i];
            }
        }
        self.shortcut = Some(shortcut);
        Ok(())
    }

    /// Reads the codes of `len` rows from `start` on, adding the keys that are new.
    fn add_keys(&mut self, fields: &mut Fields, start: usize, len: usize) -> Result<()> {
        for ((reader, codes), dictionary) in
            self.readers.iter_mut().zip(&mut self.codes).zip(&mut fields.dictionaries)
        {
            reader.read(start, &mut codes[..len], &mut Coder::Growing(dictionary))?;
        }
        Ok(())
    }

    fn number_by_codes(
        &mut self,
        segments: &mut Segments,
        start: usize,
        numbers: &mut [u32],
    ) -> Result<()> {
        self.add_keys(&mut segments.fields, start, numbers.len())?;
        segments.tuples.look_up(|field| &self.codes[field], numbers);
        const STEP: usize = 16;
        for (step, numbers) in numbers.chunks_mut(STEP).enumerate() {
            if numbers.contains(&UNSEEN) {
                for (i, number) in (step * STEP..).zip(numbers).filter(|(_, n)| **n == UNSEEN) {
                    *number = segments.tuples.add(|field| self.codes[field][i]);
                }
            }
        }
        Ok(())
    }
}
