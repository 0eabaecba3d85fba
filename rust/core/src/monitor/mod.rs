//! Watching served scores for drift, overall, by field and by segment, within one budget of false
//! alarms.
//!
//! Rows are summed by period. Each period is one step of a sequential test in every *series*: the
//! whole log, each key of each field, and each combination of keys. The latest period stays open,
//! and is judged as far as it has come after every update.

mod batch;
mod level;
mod progress;
mod series;
mod wobble;

use std::time::Duration;

pub use batch::Batch;
use serde::{Deserialize, Serialize};

use self::level::Level;
use self::progress::Progress;
use self::series::{Look, Streak};
use crate::columns::{Factors, is_storable_time};
use crate::keys::{Key, KeyKind, Role};
use crate::model::file::{Reader, Writer};
use crate::tally::{SampleSums, Summary, Tallied, poisson_interval, total};
use crate::{Error, Result};

const DAY: Duration = Duration::from_secs(86_400);
/// The shares of the budget for the whole log, and for all fields together. Segments get the rest.
const SHARES: (f64, f64) = (0.05, 0.15);
/// A series that has had no rows for this many periods is forgotten, within as many again.
const IDLE_STEPS: u64 = 1000;

/// What counts as drift, and how often a monitor may cry wolf.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Drift counts when PCOC is further than this from 1.
    pub tolerance: f64,
    /// The most alerts to expect, from all series together, while none has drifted.
    pub false_alarms_per_day: f64,
    /// The time within which rates are taken to be steady.
    pub period: Duration,
}

impl Settings {
    fn check(&self) -> Result<()> {
        let Self { tolerance, false_alarms_per_day: budget, period } = *self;
        Err(Error::Invalid(if !(0.0..1.0).contains(&tolerance) {
            format!("tolerance must be at least 0 and below 1; got {tolerance:?}")
        } else if !(Duration::from_secs(60)..=7 * DAY).contains(&period) {
            format!(
                "period must lie between a minute and a week; got {}",
                humantime::format_duration(period)
            )
        } else if !(budget > 0.0 && budget * self.days() < 1.0) {
            format!(
                "false_alarms_per_day must be above 0, and come to less than one in a period; got \
                 {budget:?}"
            )
        } else {
            return Ok(());
        }))
    }

    fn days(&self) -> f64 {
        self.period.div_duration_f64(DAY)
    }
}

/// A series of a monitor. It is valid until the monitor next changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    level: usize,
    number: u32,
}

/// A series that has drifted. Times are in seconds since 1970.
#[derive(Clone, Copy, Debug)]
pub struct Alert {
    /// Which it is; see [`Monitor::keys`].
    pub place: Place,
    /// Whether the scores are too high, rather than too low.
    pub is_over: bool,
    /// The start of the period in which the drift most likely began.
    pub since: f64,
    /// When the evidence became enough.
    pub raised: f64,
    /// The positives that were predicted from `since` on.
    pub predicted: f64,
    /// Those that were observed.
    pub observed: f64,
    /// The 95% interval of the first over the second.
    pub pcoc_interval: (f64, f64),
}

impl Alert {
    fn new(place: Place, is_over: bool, raised: f64, streak: Streak) -> Self {
        let Streak { since, predicted, observed, unit } = streak;
        let (low, high) = poisson_interval(observed / unit, 1.0);
        let pcoc_interval = (predicted / unit / high, predicted / unit / low);
        Self { place, is_over, since, raised, predicted, observed, pcoc_interval }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Manifest {
    settings: Settings,
    rows_seen: u64,
    alerts_raised: u64,
    /// How many periods have closed, and how many had when idle series were last dropped.
    steps: u64,
    tidied: u64,
    /// Whether its times have a zone; `None` before any.
    zoned: Option<bool>,
    levels: usize,
}

/// Sequential tests on the batches so far. Every change is all or nothing.
#[derive(Clone, Debug)]
pub struct Monitor {
    manifest: Manifest,
    progress: Progress,
    /// The whole log, each field, and the segments if there are several fields. Empty at first.
    levels: Vec<Level>,
}

impl Monitor {
    /// The array that marks a file as a monitor's.
    pub const MANIFEST: &str = "monitor";

    /// A monitor that has seen nothing.
    pub fn new(settings: Settings) -> Result<Self> {
        settings.check()?;
        let manifest = Manifest {
            settings,
            rows_seen: 0,
            alerts_raised: 0,
            steps: 0,
            tidied: 0,
            zoned: None,
            levels: 0,
        };
        Ok(Self { manifest, progress: Progress::new(), levels: Vec::new() })
    }

    /// Its settings.
    pub fn settings(&self) -> Settings {
        self.manifest.settings
    }

    /// How many rows it has been given, whatever their weight.
    pub fn rows_seen(&self) -> u64 {
        self.manifest.rows_seen
    }

    /// How many alerts it has ever raised.
    pub fn alerts_raised(&self) -> u64 {
        self.manifest.alerts_raised
    }

    /// Whether its times are instants, rather than readings of a clock of unknown zone.
    pub fn is_zoned(&self) -> bool {
        self.manifest.zoned.unwrap_or(true)
    }

    /// Adds a batch, and returns the alerts that it raises: the earliest first, then the widest.
    pub fn update(&mut self, batch: &Batch) -> Result<Vec<Alert>> {
        if batch.period != self.settings().period {
            return Err(Error::Invalid("the batch has another period than the monitor".into()));
        }
        let zoned = batch::common_zone(self.manifest.zoned, batch.zoned)?;
        let mut alerts = Vec::new();
        if let Some(catalogue) = batch.catalogue.as_ref().filter(|_| !batch.tally.is_empty()) {
            match self.levels.last() {
                Some(finest) => finest.catalogue.admit(Role::Segments, catalogue)?,
                None => self.levels = Level::all(&catalogue.fields.names)?,
            }
            self.forget_idle_series();
            let numbers = self.levels.iter_mut().map(|level| level.admit(catalogue));
            let numbers: Vec<_> = numbers.collect::<Result<_>>()?;
            let mut cells = batch.tally.sorted();
            self.match_factors(batch.tally.factors(), &mut cells);
            cells.sort_by_key(|cell| cell.cell);
            let all = total(&cells).sums.weight;
            let mut earlier = 0.0;
            for cells in cells.chunk_by(|a, b| a.cell == b.cell) {
                let (period, weight) = (f64::from(cells[0].cell), total(cells).sums.weight);
                if self.progress.is_ended_by(period, weight, earlier <= all / 2.0) {
                    self.close(&mut alerts);
                    self.progress.open(period);
                }
                self.progress.add(weight, batch.newest, batch.period.as_secs_f64());
                earlier += weight;
                self.levels
                    .iter_mut()
                    .zip(&numbers)
                    .for_each(|(level, numbers)| level.add(cells, numbers));
            }
            for (position, look) in self.looks().into_iter().enumerate() {
                self.levels[position].glance(&look, &numbers[position], position, &mut alerts);
            }
        }
        let manifest = &mut self.manifest;
        (manifest.zoned, manifest.levels) = (zoned, self.levels.len());
        manifest.rows_seen = manifest.rows_seen.saturating_add(batch.rows);
        manifest.alerts_raised = manifest.alerts_raised.saturating_add(alerts.len() as u64);
        Ok(in_order(alerts))
    }

    /// Brings the open sums and the batch's `cells`, made under `factors`, to one scale.
    fn match_factors(&mut self, factors: Factors, cells: &mut [Tallied<SampleSums>]) {
        let own = Factors { weight: self.progress.factor, ..Factors::ONE };
        let common = if self.progress.has_rows() { own.common(factors) } else { factors };
        if common != own {
            self.progress.rescale(common.weight);
            self.levels.iter_mut().for_each(|level| level.rescale(common.over(own)));
        }
        cells
            .iter_mut()
            .for_each(|cell| cell.summary = cell.summary.rescaled(common.over(factors)));
    }

    fn close(&mut self, alerts: &mut Vec<Alert>) {
        if self.progress.has_rows() {
            for (position, look) in self.looks().into_iter().enumerate() {
                self.levels[position].close(&look, position, alerts);
            }
            self.manifest.steps = self.manifest.steps.saturating_add(1);
        }
    }

    /// How each level is to judge the open period.
    fn looks(&self) -> Vec<Look> {
        let (settings, count) = (self.settings(), self.levels.len());
        let share = |position: usize| match (position, count) {
            (_, 1) => 1.0,
            (0, _) => SHARES.0,
            (_, 2) => 1.0 - SHARES.0,
            _ if position + 1 == count => 1.0 - SHARES.0 - SHARES.1,
            _ => SHARES.1 / (count - 2) as f64,
        };
        let look = |position| Look {
            boundaries: [settings.tolerance.ln_1p(), -(-settings.tolerance).ln_1p()],
            budget: settings.false_alarms_per_day * settings.days() * share(position),
            start: self.progress.period * settings.period.as_secs_f64(),
            now: self.progress.newest,
            step: self.manifest.steps as f64,
            day: self.progress.elapsed * settings.days(),
            factor: self.progress.factor,
        };
        (0..count).map(look).collect()
    }

    fn forget_idle_series(&mut self) {
        let Manifest { steps, tidied, .. } = &mut self.manifest;
        if steps.saturating_sub(*tidied) >= IDLE_STEPS {
            self.levels
                .iter_mut()
                .skip(1)
                .for_each(|level| level.keep_since((*steps - IDLE_STEPS) as f64));
            *tidied = *steps;
        }
    }

    /// The alerts whose series have not recovered, with their figures up to now.
    pub fn active(&self) -> Vec<Alert> {
        let mut alerts = Vec::new();
        for (position, (level, look)) in self.levels.iter().zip(self.looks()).enumerate() {
            level.list_active(&look, position, &mut alerts);
        }
        in_order(alerts)
    }

    /// The whole log and each key of each field, with the positives that were predicted and
    /// observed lately: those of a day ago count 1/e.
    pub fn recent(&self) -> Vec<(Place, [f64; 2])> {
        let levels = self.levels.iter().zip(self.looks()).enumerate();
        let narrow = levels.filter(|(_, (level, _))| level.catalogue.fields.len() <= 1);
        let series = narrow.flat_map(|(position, (level, look))| {
            level.recent(look).map(move |(number, sums)| (Place { level: position, number }, sums))
        });
        series.collect()
    }

    /// The name of each field that `place` has a key in, the type of its keys, and that key.
    pub fn keys(&self, place: Place) -> impl Iterator<Item = (&str, Option<KeyKind>, Key<'_>)> {
        let catalogue = &self.levels[place.level].catalogue;
        let fields = catalogue.fields.names.iter().zip(&catalogue.fields.dictionaries).enumerate();
        fields.map(move |(field, (name, keys))| {
            (&**name, keys.kind(), catalogue.key(place.number, field))
        })
    }

    /// The contents of a file that holds it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = Writer::default();
        file.put_json(Self::MANIFEST, &self.manifest);
        file.put::<f64, _>("progress", &[self.progress]);
        (0..).zip(&self.levels).for_each(|(position, level)| level.write(position, &mut file));
        file.finish()
    }

    /// Reads the contents of such a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let file = Reader::open(bytes)?;
        let manifest: Manifest = file.get_json(Self::MANIFEST)?;
        file.require(Self::MANIFEST, manifest.settings.check().is_ok())?;
        let numbers = file.get::<f64, f64>("progress")?;
        let is_valid = numbers.iter().all(|number| (0.0..=f64::MAX).contains(number));
        let progress = bytemuck::try_cast_slice::<_, Progress>(&numbers)
            .ok()
            .and_then(|all| all.first().copied());
        let progress = progress
            .filter(|own| is_valid && own.factor > 0.0)
            .ok_or_else(|| file.invalid("progress"))?;
        let start = progress.period * manifest.settings.period.as_secs_f64();
        file.require("progress", is_storable_time(start) && is_storable_time(progress.newest))?;
        let levels: Vec<Level> = (0..manifest.levels)
            .map(|position| Level::read(position, &file))
            .collect::<Result<_>>()?;
        file.require(Self::MANIFEST, Level::are_whole(&levels))?;
        Ok(Self { manifest, progress, levels })
    }
}

fn in_order(mut alerts: Vec<Alert>) -> Vec<Alert> {
    let excess = |alert: &Alert| (alert.predicted - alert.observed).abs();
    alerts.sort_by(|a, b| {
        a.raised
            .total_cmp(&b.raised)
            .then(a.place.level.cmp(&b.place.level))
            .then(excess(b).total_cmp(&excess(a)))
    });
    alerts
}
