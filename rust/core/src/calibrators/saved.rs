//! A whole calibrator in a file: its settings, what it has seen, and its model.

use std::sync::Arc;

use super::Learner;
use crate::model::file::{Reader, Writer};
use crate::{Model, Result};

const SETTINGS: &str = "settings";

/// What a file may hold. A plain model file has only the model.
#[derive(Clone, Debug, Default)]
pub struct Saved {
    /// Text from which the caller rebuilds its calibrator; this crate does not read it.
    pub settings: Option<String>,
    /// What the calibrator has seen.
    pub learner: Option<Arc<Learner>>,
    /// The fitted model.
    pub model: Option<Arc<Model>>,
}

impl Saved {
    /// The contents of a file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = Writer::default();
        self.settings.iter().for_each(|settings| file.put::<u8, u8>(SETTINGS, settings.as_bytes()));
        self.learner.iter().for_each(|learner| learner.write(&mut file));
        self.model.iter().for_each(|model| model.write(&mut file));
        file.finish()
    }

    /// Reads the contents of a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let file = Reader::open(bytes)?;
        Ok(Self {
            settings: file.has(SETTINGS).then(|| file.get_text(SETTINGS)).transpose()?,
            learner: Learner::read(&file)?.map(Arc::new),
            model: Model::read(&file)?.map(Arc::new),
        })
    }
}
