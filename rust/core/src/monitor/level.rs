//! The series into which some fields divide a log. They share a budget and learn the wobble
//! together.

use super::series::{Look, OpenPeriod, Ratios, Series, TOGETHER, ratios};
use super::wobble::{Count, Shown};
use super::{Alert, Place};
use crate::Result;
use crate::columns::{Factors, is_storable_time};
use crate::keys::{Dictionary, Fields, Segments};
use crate::model::file::{Reader, Writer};
use crate::tally::{SampleSums, Sampling, Summary, Tallied};

/// A level's budget goes by each series' share of the predicted positives, up to this share. A
/// larger series gathers evidence too quickly for more to matter.
const FULL_SHARE: f64 = 0.02;
/// This much of the budget is shared equally, so that a series whose scores are 0 has some.
const EQUAL_SHARE: f64 = 0.02;

#[derive(Clone, Debug)]
pub(super) struct Level {
    pub catalogue: Segments,
    /// For each number of the catalogue, from 1.
    series: Vec<Series>,
    /// The positions of those that have rows in the open period.
    open: Vec<u32>,
    wobble: Shown,
}

/// The names of the fields of each level.
fn divisions(names: &[String]) -> Vec<&[String]> {
    let all = (names.len() > 1).then_some(names);
    [&[][..]].into_iter().chain(names.chunks(1)).chain(all).collect()
}

impl Level {
    /// The levels of a log with these fields, the finest last.
    pub fn all(names: &[String]) -> Result<Vec<Self>> {
        let level = |names: &[String]| {
            let catalogue = Segments::new(Fields::new(names.iter().map(String::as_str))?);
            Ok(Self { catalogue, series: Vec::new(), open: Vec::new(), wobble: Shown::FIRST })
        };
        divisions(names).into_iter().map(level).collect()
    }

    /// Whether `levels` have the fields that [`Self::all`] gives, with keys of the same types.
    pub fn are_whole(levels: &[Self]) -> bool {
        let Some(finest) = levels.last().map(|level| &level.catalogue.fields) else { return true };
        let is_alike = |(level, keys): (&Self, &Dictionary)| {
            level.catalogue.fields.dictionaries[0].kind() == keys.kind()
        };
        levels.iter().map(|level| &level.catalogue.fields.names[..]).eq(divisions(&finest.names))
            && levels[1..].iter().zip(&finest.dictionaries).all(is_alike)
    }

    /// Makes a series for each of a batch's `segments`, and returns its position for each number.
    pub fn admit(&mut self, segments: &Segments) -> Result<Vec<u32>> {
        let numbers = self.catalogue.absorb_fields_of(segments)?;
        self.series.resize(self.catalogue.tuples.len(), Series::default());
        Ok(numbers.into_iter().map(|number| number.saturating_sub(1)).collect())
    }

    /// Adds a batch's `cells` to the open period. `positions` come from [`Self::admit`].
    pub fn add(&mut self, cells: &[Tallied<SampleSums>], positions: &[u32]) {
        for cell in cells.iter().filter(|cell| cell.summary.sums.weight > 0.0) {
            let position = positions[cell.segment as usize];
            let open = &mut self.series[position as usize].open;
            self.open.extend((open.sums.weight == 0.0).then_some(position));
            *open += cell.summary;
        }
    }

    pub fn rescale(&mut self, change: Factors) {
        self.series.iter_mut().for_each(|series| series.open = series.open.rescaled(change));
        self.open.retain(|&position| self.series[position as usize].open.sums.weight > 0.0);
    }

    /// Gives the open period of any series that has rows in it.
    fn periods(&self, look: &Look) -> impl Fn(&Series) -> OpenPeriod + use<> {
        let open = || self.open.iter().map(|&position| &self.series[position as usize].open);
        let (sampling, pooled, Look { budget, factor, .. }) =
            (Sampling::of(open()), self.wobble.pooled(), *look);
        let most = FULL_SHARE * open().map(|sums| sums.sums.predicted).sum::<f64>();
        let claims: f64 = open().map(|sums| sums.sums.predicted.min(most)).sum();
        let (equal, per_claim) = (
            EQUAL_SHARE / self.open.len() as f64,
            if claims > 0.0 { (1.0 - EQUAL_SHARE) / claims } else { 0.0 },
        );
        move |series| {
            let (sums, unit) = (series.open.sums, sampling.unit(&series.open));
            OpenPeriod {
                count: Count { observed: sums.positives / unit, predicted: sums.predicted / unit },
                unit: unit / factor,
                dispersion: series.wobble.allowed(pooled),
                budget: budget * (equal + per_claim * sums.predicted.min(most)),
            }
        }
    }

    /// Calls `visit` on each of `series` at `positions`, which must have rows in the open period,
    /// with its number.
    fn judge(
        series: &mut [Series],
        positions: &[u32],
        (look, period_of): (&Look, impl Fn(&Series) -> OpenPeriod),
        mut visit: impl FnMut(u32, &mut Series, &OpenPeriod, &Ratios),
    ) {
        let mut periods = [OpenPeriod::default(); TOGETHER];
        for positions in positions.chunks(TOGETHER) {
            let some = || positions.iter().map(|&position| &series[position as usize]);
            periods.iter_mut().zip(some()).for_each(|(period, series)| *period = period_of(series));
            let ratios = ratios(some().zip(&periods), look);
            for ((&position, period), ratios) in positions.iter().zip(&periods).zip(&ratios) {
                visit(position + 1, &mut series[position as usize], period, ratios);
            }
        }
    }

    /// Judges the open period so far in the series at `positions`. This is level number `level`.
    pub fn glance(
        &mut self,
        look: &Look,
        positions: &[u32],
        level: usize,
        alerts: &mut Vec<Alert>,
    ) {
        let (period_of, mut positions) = (self.periods(look), positions[1..].to_vec());
        positions.retain(|&position| self.series[position as usize].open.sums.weight > 0.0);
        positions.sort_unstable();
        positions.dedup();
        Self::judge(
            &mut self.series,
            &positions,
            (look, period_of),
            |number, series, period, ratios| {
                let raised = series.glance(period, look, ratios);
                if raised.contains(&true) {
                    let mut closed = *series;
                    closed.close(period, look, ratios);
                    list(&closed, raised, Place { level, number }, alerts);
                }
            },
        );
    }

    pub fn close(&mut self, look: &Look, level: usize, alerts: &mut Vec<Alert>) {
        let (period_of, mut shown) = (self.periods(look), Shown::default());
        Self::judge(
            &mut self.series,
            &self.open,
            (look, period_of),
            |number, series, period, ratios| {
                let (raised, pair) = series.close(period, look, ratios);
                shown = shown.plus(pair);
                list(series, raised, Place { level, number }, alerts);
            },
        );
        self.open.clear();
        self.wobble = self.wobble.pool_after(shown, look.step);
    }

    /// Lists the alerts that stand, or that were announced in the open period.
    pub fn list_active(&self, look: &Look, level: usize, alerts: &mut Vec<Alert>) {
        let period_of = self.periods(look);
        let is_alarmed =
            |(_, series): &(u32, &Series)| series.is_alarmed(0) || series.is_alarmed(1);
        for (number, series) in (1..).zip(&self.series).filter(is_alarmed) {
            let mut closed = [*series];
            let open = if series.open.sums.weight > 0.0 { &[0][..] } else { &[] };
            Self::judge(&mut closed, open, (look, &period_of), |_, series, period, ratios| {
                series.close(period, look, ratios);
            });
            // An alert starts only when it is returned, and ends only with a whole period.
            for side in 0..2 {
                let source = if closed[0].alarm(side).is_some() { &closed[0] } else { series };
                let sides = std::array::from_fn(|own| own == side && series.is_alarmed(side));
                list(source, sides, Place { level, number }, alerts);
            }
        }
    }

    /// Each series' number, in order of key, and its positives of late.
    pub fn recent(&self, look: Look) -> impl Iterator<Item = (u32, [f64; 2])> {
        let mut numbers: Vec<u32> = (1..=self.series.len() as u32).collect();
        numbers.sort_unstable_by(|&a, &b| self.catalogue.compare(a, b));
        numbers
            .into_iter()
            .map(move |number| (number, self.series[number as usize - 1].recent(&look)))
    }

    /// Forgets the series that have had no rows from `step` on.
    pub fn keep_since(&mut self, step: f64) {
        let is_live = |series: &Series| series.open.sums.weight > 0.0 || series.last_step >= step;
        let is_kept: Vec<bool> =
            [false].into_iter().chain(self.series.iter().map(is_live)).collect();
        let numbers;
        (self.catalogue, numbers) = self.catalogue.select(&is_kept);
        self.open.iter_mut().for_each(|position| *position = numbers[*position as usize + 1] - 1);
        self.series.retain(is_live);
        self.series.shrink_to_fit();
    }

    pub fn write(&self, level: usize, file: &mut Writer) {
        file.put_segments(&format!("levels.{level}"), &self.catalogue);
        file.put::<f64, _>(&format!("levels.{level}.series"), &self.series);
        file.put::<u32, u32>(&format!("levels.{level}.open"), &self.open);
        file.put::<f64, _>(&format!("levels.{level}.wobble"), &[self.wobble]);
    }

    pub fn read(level: usize, file: &Reader) -> Result<Self> {
        let name = format!("levels.{level}");
        let catalogue = file.get_segments(&name)?;
        let series = file.get::<f64, Series>(&format!("{name}.series"))?;
        let open = file.get::<u32, u32>(&format!("{name}.open"))?;
        let [wobble] = file.get::<f64, Shown>(&format!("{name}.wobble"))?[..] else {
            return Err(file.invalid(&name));
        };
        let mut listed = open.clone();
        listed.sort_unstable();
        let with_rows = (0..).zip(&series).filter(|(_, series)| series.open.sums.weight != 0.0);
        let is_valid = series.len() == catalogue.tuples.len()
            && series.iter().flat_map(Series::times).all(is_storable_time)
            && with_rows
                .map(|(position, series)| (position, series.open.sums.weight > 0.0))
                .eq(listed.into_iter().map(|own| (own, true)));
        file.require(&name, is_valid)?;
        Ok(Self { catalogue, series, open, wobble })
    }
}

/// Adds the alerts of some `sides` of a series.
#[inline]
fn list(series: &Series, sides: [bool; 2], place: Place, alerts: &mut Vec<Alert>) {
    for side in (0..2).filter(|&side| sides[side]) {
        alerts.extend(
            series.alarm(side).map(|(raised, streak)| Alert::new(place, side == 0, raised, streak)),
        );
    }
}
