//! What every machine must know of the whole log.

use bytemuck::{Pod, Zeroable};

use super::super::cells;
use super::changed;
use crate::Result;
use crate::columns::{Rows, blocks};
use crate::keys::{SegmentReader, Segments, UNSEEN};
use crate::metrics::{RocStep, into_auc_terms};
use crate::model::file::{Reader, Writer};
use crate::report::{ECE_BINS, Log};
use crate::tally::{SampleSums, Sums};

#[derive(Clone, Copy, Debug, Zeroable, Pod)]
#[repr(C)]
pub(super) struct Whole {
    pub sample: SampleSums,
    /// What every weight is multiplied by.
    pub factor: f64,
    /// The tallies' AUC of the score and of the base score.
    pub aucs: [f64; 2],
    /// Whether the log has exposure.
    pub exposed: u64,
}

impl Whole {
    /// The classes of some of the log's rows.
    pub fn step(&self, sums: &Sums) -> RocStep {
        cells::step(sums, &self.sample.sums, self.exposed != 0)
    }
}

/// The rows above the stretch before, up to the score of the ordinal `upper`.
#[derive(Clone, Copy, Debug, Zeroable, Pod)]
#[repr(C)]
pub(super) struct Stretch {
    pub upper: u64,
    pub step: RocStep,
}

/// For each stretch, its upper ordinal and its rows' bearing on the AUC.
pub(super) struct Terms {
    pub uppers: Vec<u64>,
    pub terms: Vec<RocStep>,
}

impl Terms {
    pub fn new(order: &[Stretch], whole: &Whole) -> Self {
        let (uppers, mut terms): (_, Vec<_>) =
            order.iter().map(|own| (own.upper, own.step)).unzip();
        into_auc_terms(&mut terms, &whole.sample);
        Self { uppers, terms }
    }
}

/// What a pass after the first needs to know of the whole log.
pub struct Guide {
    pub(super) whole: Whole,
    pub(super) catalogue: Segments,
    /// The upper edge of each bin that has weight.
    pub(super) uppers: Vec<f64>,
    /// Of the score and of the base score.
    pub(super) terms: [Terms; 2],
}

impl Guide {
    const TERMS: [&str; 2] = ["score", "base_score"];

    /// Runs `job` on the rows of a part of the log, with its weights scaled as the whole's are.
    pub(super) fn run<T>(&self, log: &Log, mut job: impl FnMut(&Rows) -> Result<T>) -> Result<T> {
        log.run(log.corrected_scores()?.as_deref(), |rows| {
            let mut rows = *rows;
            rows.weight_scale.factor = self.whole.factor;
            job(&rows)
        })
    }

    /// Each row's number among the whole log's segments; empty if `log` has no fields.
    pub(super) fn number(&self, log: &Log) -> Result<Vec<u32>> {
        if log.segments.is_empty() {
            return Ok(Vec::new());
        }
        let Segments { fields, tuples } = &self.catalogue;
        let mut reader =
            SegmentReader::new(fields.select(log.segments, log.rows.score)?.into_iter());
        let mut numbers = vec![UNSEEN; log.rows.len()];
        for rows in blocks(0..numbers.len()) {
            let codes = reader.codes(fields, rows.start, rows.len())?;
            tuples.look_up(|field| &codes[field], &mut numbers[rows]);
        }
        if numbers.contains(&UNSEEN) { Err(changed()) } else { Ok(numbers) }
    }

    /// The guide as bytes, for another machine.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = Writer::default();
        file.put::<u64, _>("whole", &[self.whole]);
        file.put_segments("segments", &self.catalogue);
        file.put::<f64, _>("bins", &self.uppers);
        for (name, own) in Self::TERMS.iter().zip(&self.terms) {
            file.put::<u64, _>(&format!("{name}.uppers"), &own.uppers);
            file.put::<f64, _>(&format!("{name}.terms"), &own.terms);
        }
        file.finish()
    }

    /// Reads such bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let file = Reader::open(bytes)?;
        let [score, base_score] = Self::TERMS.map(|name| {
            let uppers = file.get::<u64, u64>(&format!("{name}.uppers"))?;
            let terms = file.get::<f64, RocStep>(&format!("{name}.terms"))?;
            file.require(name, uppers.len() == terms.len() && uppers.is_sorted())?;
            Ok(Terms { uppers, terms })
        });
        let uppers = file.get::<f64, f64>("bins")?;
        file.require("bins", (1..=ECE_BINS).contains(&uppers.len()))?;
        Ok(Self {
            whole: file.get_one("whole")?,
            catalogue: file.get_segments("segments")?,
            uppers,
            terms: [score?, base_score?],
        })
    }
}
