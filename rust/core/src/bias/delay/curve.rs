//! The share of a window's conversions that have come by each age.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::clicks::{Clicks, GRAIN};
use super::exponential;
use super::gathered::Gathered;
use super::nonparametric::Steps;
use crate::bins::KeyNumbers;
use crate::columns::{BLOCK, Column, Durations, Scale, blocks};
use crate::error::same_length;
use crate::keys::{Keys, SegmentReader, Segments};
use crate::model::file::{Reader, Writer};
use crate::simd::math::at_most;

use crate::{Error, Result, simd, threads};

/// This share of conversions is taken to come at once, and as many evenly over the window. So no
/// conversion is ever impossible, however badly the curve fits its segment.
const STRAY_SHARE: f64 = 1e-6;

/// What is assumed of the delays.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DelayMethod {
    /// Nothing, but some clicks must be as old as the window.
    Nonparametric,
    /// That they are exponential (Chapelle 2014).
    Exponential,
}

#[derive(Clone, Debug)]
enum Form {
    Steps(Steps),
    /// Rates per window: that of all rows, and then each segment's.
    Exponential(Vec<f64>),
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    method: DelayMethod,
    window: Duration,
}

/// A fitted distribution of delays, for all rows and for each segment that had a conversion.
#[derive(Clone, Debug)]
pub struct DelayCurve {
    window: Duration,
    segments: Segments,
    form: Form,
}

impl DelayCurve {
    /// The array that marks a file as a delay curve's.
    pub const MANIFEST: &str = "delay_curve";

    /// Learns from `clicks`, of which the younger have had less time to convert.
    pub fn fit(
        method: DelayMethod,
        clicks: &Clicks,
        weight: Option<&Column>,
        segments: &[Keys],
    ) -> Result<Self> {
        let column = clicks.column()?;
        weight.map_or(Ok(()), |weight| same_length(weight.extent(), column.extent()))?;
        if column.is_empty() {
            return Err(Error::Empty(format!("{} has no rows", column.name())));
        }
        let fit = |numbers: Option<&KeyNumbers>| {
            let mut gathered = Scale::settle([None, weight], |[_, scale]| {
                Gathered::new(
                    clicks,
                    weight.map(|weight| (weight, scale)),
                    numbers,
                    method == DelayMethod::Exponential,
                )
            })?;
            if gathered.all.weight == 0.0 {
                return Err(Error::Empty("no click has converted within the window by now".into()));
            }
            gathered.all.require_last_unit(clicks.window)?;
            let (used, renumbered) = gathered.renumber(numbers.map_or(1, |numbers| numbers.count));
            let form = match method {
                DelayMethod::Nonparametric => Form::Steps(Steps::fit(&gathered, used.len())?),
                DelayMethod::Exponential => {
                    Form::Exponential(exponential::fit(&gathered, &renumbered, used.len())?)
                }
            };
            let segments = match numbers {
                Some(numbers) => numbers.catalogue(segments, column, &used)?,
                None => Segments::for_columns(&[], column)?,
            };
            Ok(Self { window: clicks.window, segments, form })
        };
        match segments {
            [] => fit(None),
            _ => KeyNumbers::with(segments, column, |numbers| fit(Some(numbers))),
        }
    }

    /// How it was fitted.
    pub fn method(&self) -> DelayMethod {
        match self.form {
            Form::Steps(_) => DelayMethod::Nonparametric,
            Form::Exponential(_) => DelayMethod::Exponential,
        }
    }

    /// The age at which every conversion has come.
    pub fn window(&self) -> Duration {
        self.window
    }

    /// The names of the segments' fields.
    pub fn field_names(&self) -> &[String] {
        &self.segments.fields.names
    }

    /// Writes the share of its conversions that a click of each age would have had: 0 before the
    /// click, then rising strictly, and 1 from the window's end. An unseen segment has the curve of
    /// all rows.
    pub fn exposure(&self, ages: &Durations, segments: &[Keys], output: &mut [f64]) -> Result<()> {
        same_length(("the output", output.len()), ages.column.extent())?;
        let columns = self.segments.fields.select(segments, &ages.column)?;
        let window = self.window.as_secs_f64();
        let outcome = threads::map(threads::spans_of(output, GRAIN), |(range, output)| {
            let mut reader =
                (!columns.is_empty()).then(|| SegmentReader::new(columns.iter().copied()));
            let (mut shares, mut numbers) = ([0.0; BLOCK], [0; BLOCK]);
            for (rows, output) in blocks(range).zip(output.chunks_mut(BLOCK)) {
                let (shares, numbers) = (&mut shares[..rows.len()], &mut numbers[..rows.len()]);
                ages.read(rows.start, shares)?;
                simd::apply(shares, move |age| age / window);
                if let Some(reader) = &mut reader {
                    reader.look_up(&self.segments, rows.start, numbers)?;
                }
                match &self.form {
                    Form::Steps(steps) => {
                        steps.arrived(shares, reader.is_some().then_some(numbers), output)
                    }
                    Form::Exponential(rates) => {
                        exponential::arrived(rates, shares, numbers, output)
                    }
                }
                simd::update(output, shares, |arrived, share| {
                    let arrived = arrived + STRAY_SHARE * (1.0 + share - 2.0 * arrived);
                    if share < 0.0 {
                        0.0
                    } else if share < 1.0 {
                        at_most(arrived, 1.0)
                    } else {
                        1.0
                    }
                });
            }
            Ok(())
        });
        outcome.map(drop)
    }

    /// The contents of a file that holds it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = Writer::default();
        file.put_json(Self::MANIFEST, &Manifest { method: self.method(), window: self.window });
        file.put_segments("segments", &self.segments);
        match &self.form {
            Form::Steps(steps) => steps.write(&mut file),
            Form::Exponential(rates) => file.put::<f64, f64>("rates", rates),
        }
        file.finish()
    }

    /// Reads the contents of such a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let file = Reader::open(bytes)?;
        let Manifest { method, window } = file.get_json(Self::MANIFEST)?;
        file.require(
            Self::MANIFEST,
            !window.is_zero() && i64::try_from(window.as_micros()).is_ok(),
        )?;
        let segments = file.get_segments("segments")?;
        let count = if segments.fields.len() > 0 { segments.tuples.len() } else { 0 };
        let form = match method {
            DelayMethod::Nonparametric => Form::Steps(Steps::read(&file, count)?),
            DelayMethod::Exponential => {
                let rates = file.get::<f64, f64>("rates")?;
                file.require(
                    "rates",
                    rates.len() == count + 1 && rates.iter().all(exponential::is_rate),
                )?;
                Form::Exponential(rates)
            }
        };
        Ok(Self { window, segments, form })
    }
}
