//! The arms of an experiment, each against the control.

use super::sample_ratio::Units;
use crate::columns::{Block, Column, Domain, Rows};
use crate::keys::{GroupIds, Key, KeyKind, Keys, Segments, Tuples};
use crate::metrics::Estimate;
use crate::report::{Log, Numbered, Totals, with_scores};
use crate::tally::{SampleSums, Sums};
use crate::uncertainty::{
    Errors, Influence, LEVEL, Moments, Precision, Uncertain, correct_for_number,
};
use crate::{Error, Result};

/// Each arm takes a pass over the rows.
const MOST_ARMS: usize = 100;
/// Every experiment is checked for its faults, so a false alarm must be rare.
const ALARM_LEVEL: f64 = 0.001;

/// The log of an experiment.
#[derive(Clone, Copy)]
pub struct Experiment<'a> {
    /// The labels and weights. The scores are not read.
    pub rows: Rows<'a>,
    /// The column of arms, and then the fields of the segments.
    pub keys: &'a [Keys<'a>],
    /// The columns that together name the unit that was assigned to an arm, unless each row was.
    pub groups: &'a [Keys<'a>],
    /// By default the arm called "control", or else the first in order of key.
    pub control: Option<Key<'a>>,
    /// Each arm's planned share of the units, on any scale. By default they are equal.
    pub shares: Option<&'a [(Key<'a>, f64)]>,
}

/// One arm.
#[derive(Clone, Copy, Debug)]
pub struct Arm {
    code: u32,
    /// Its weight, positives and rate, with the rate's interval.
    pub estimate: Estimate,
    /// Its share of the units.
    pub share: f64,
    /// The share that it was meant to get.
    pub planned_share: f64,
}

/// One arm against the control.
#[derive(Clone, Copy, Debug)]
pub struct Lift {
    /// The difference of their rates.
    pub difference: Uncertain,
    /// The logarithm of the ratio of their rates.
    pub log_ratio: Uncertain,
    /// Of the test that the rates are equal, with Holm's correction for the number of arms.
    pub p_value: f64,
    /// The logarithm of Mantel and Haenszel's ratio, which gives both the same mix of segments.
    pub adjusted_log_ratio: Uncertain,
    /// Whether the two ratios lead to different conclusions, and lie too far apart for chance.
    pub is_paradox: bool,
}

/// One arm within one segment.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    number: u32,
    /// Its weight, positives and rate, with the rate's interval.
    pub estimate: Estimate,
    /// Its rate over the control's in the same segment, less 1.
    pub lift: f64,
}

/// What an experiment shows.
pub struct Outcome {
    /// The control, and then the others in order of key.
    pub arms: Vec<Arm>,
    /// For each arm after the control.
    pub lifts: Vec<Lift>,
    /// By segment, the largest first, and then by arm. Empty without segments.
    pub cells: Vec<Cell>,
    /// The chance of shares so far from the planned ones.
    pub sample_ratio_p_value: f64,
    catalogue: Segments,
}

impl Outcome {
    /// Whether the shares are too far from the planned ones for chance.
    pub fn has_sample_ratio_mismatch(&self) -> bool {
        self.sample_ratio_p_value < ALARM_LEVEL
    }

    /// The type of the keys of one of [`Experiment::keys`].
    pub fn kind(&self, field: usize) -> Option<KeyKind> {
        self.catalogue.fields.dictionaries[field].kind()
    }

    /// The key of an arm.
    pub fn arm_key(&self, arm: &Arm) -> Key<'_> {
        self.catalogue.fields.dictionaries[0].key(arm.code)
    }

    /// A cell's key in one of [`Experiment::keys`].
    pub fn cell_key(&self, cell: &Cell, field: usize) -> Key<'_> {
        self.catalogue.key(cell.number, field)
    }
}

/// The sums of each arm in each segment.
struct Table<'a> {
    numbered: &'a Numbered,
    cells: Vec<SampleSums>,
    /// Each cell's arm and segment. One without weight may be given any arm.
    places: Vec<(usize, usize)>,
    segment_count: usize,
    arms: Vec<SampleSums>,
}

impl Experiment<'_> {
    /// Compares each arm's rate with the control's.
    pub fn test(&self) -> Result<Outcome> {
        // With a score of 1, what is predicted is the weight, and the errors of PCOC are those of
        // the rate.
        let ones = vec![1u8; self.rows.label.len()];
        let ones = Column::new(self.rows.label.name(), &ones[..]);
        let labelled = with_scores(&self.rows, self.rows.label);
        let ids = Log { groups: self.groups, ..Log::new(&labelled) }.group_ids()?;
        let numbered = Numbered::new(self.keys, &ones)?;
        labelled.run(Domain::Label, Domain::Probability, |rows| {
            self.test_rows(&with_scores(rows, &ones), ids.as_ref(), &numbered)
        })
    }

    fn test_rows(
        &self,
        rows: &Rows,
        ids: Option<&GroupIds>,
        numbered: &Numbered,
    ) -> Result<Outcome> {
        let totals = Totals::by_segment(rows, numbered)?;
        rows.require_weight(Totals::sum(&totals).weight())?;
        let codes = self.arm_codes(&numbered.catalogue, &totals)?;
        let shares = self.planned_shares(&numbered.catalogue, &codes)?;
        let table = Table::new(numbered, &totals, &codes);

        let (mut lifts, mut moments) = (Vec::new(), [Vec::new(), Vec::new()]);
        for arm in 1..codes.len() {
            let lift;
            (lift, moments) = table.lift(rows, ids, arm)?;
            lifts.push(lift);
        }
        correct_for_number(lifts.iter_mut().map(|lift| &mut lift.p_value));

        let units = match ids {
            Some(ids) => {
                Units::of_groups(rows, ids, |block, arms| table.read_arms(block, arms), &shares)?
            }
            None => Units::of_rows(table.arms.iter().copied()),
        };
        let (unit_count, estimates) =
            (units.counts.iter().sum::<f64>(), estimates(rows, &table.arms, &moments[0]));
        let arm = |(arm, estimate): (usize, Option<Estimate>)| Arm {
            code: codes[arm],
            estimate: estimate.expect("every arm has weight"),
            share: units.counts[arm] / unit_count,
            planned_share: shares[arm],
        };
        Ok(Outcome {
            arms: estimates.into_iter().enumerate().map(arm).collect(),
            lifts,
            cells: if self.keys.len() > 1 {
                table.by_segment(rows, &moments[1])
            } else {
                Vec::new()
            },
            sample_ratio_p_value: units.p_value(&shares),
            catalogue: numbered.catalogue.clone(),
        })
    }

    /// The codes of the arms that have weight, the control first.
    fn arm_codes(&self, catalogue: &Segments, totals: &[Totals]) -> Result<Vec<u32>> {
        let arms = &catalogue.fields.dictionaries[0];
        let weighed = (1..).zip(totals).filter(|(_, cell)| cell.weight() > 0.0);
        let mut codes: Vec<u32> =
            weighed.map(|(cell, _)| catalogue.tuples.codes(cell)[0]).collect();
        codes.sort_unstable();
        codes.dedup();
        if !(2..=MOST_ARMS).contains(&codes.len()) {
            let count = codes.len();
            return Err(Error::Invalid(format!(
                "arm must have from 2 to {MOST_ARMS} values; it has {count}"
            )));
        }
        codes.sort_unstable_by_key(|&code| arms.key(code));
        let control = self.control.unwrap_or(Key::Text(b"control"));
        match codes.iter().position(|&code| arms.key(code) == control) {
            Some(control) => codes[..=control].rotate_right(1),
            None if self.control.is_some() => {
                return Err(no_such_arm("control", control, catalogue, &codes));
            }
            None => {}
        }
        Ok(codes)
    }

    fn planned_shares(&self, catalogue: &Segments, codes: &[u32]) -> Result<Vec<f64>> {
        let mut shares = vec![f64::from(self.shares.is_none()); codes.len()];
        let arms = &catalogue.fields.dictionaries[0];
        for &(key, share) in self.shares.unwrap_or_default() {
            let arm = codes.iter().position(|&code| arms.key(code) == key);
            shares[arm.ok_or_else(|| no_such_arm("shares", key, catalogue, codes))?] = share;
        }
        let total: f64 = shares.iter().sum();
        match shares.iter().position(|&share| !(share > 0.0 && share.is_finite())) {
            Some(arm) => Err(Error::Invalid(format!(
                "shares must give every arm a finite share above 0, and {} has none",
                shown(arms.key(codes[arm]))
            ))),
            None => Ok(shares.iter().map(|share| share / total).collect()),
        }
    }
}

fn shown(key: Key) -> String {
    match key {
        Key::Integer(value) => value.to_string(),
        Key::Text(text) => format!("{:?}", String::from_utf8_lossy(text)),
        Key::Missing => "the missing key".into(),
    }
}

fn no_such_arm(argument: &str, key: Key, catalogue: &Segments, codes: &[u32]) -> Error {
    let arms = &catalogue.fields.dictionaries[0];
    let known: Vec<_> = codes.iter().map(|&code| shown(arms.key(code))).collect();
    let (key, known) = (shown(key), known.join(", "));
    Error::Invalid(format!("{argument}: no row is in the arm {key}; the arms are {known}"))
}

/// The estimate of each of `sets` that has weight.
fn estimates(rows: &Rows, sets: &[SampleSums], moments: &[Moments]) -> Vec<Option<Estimate>> {
    let sets = sets.iter().copied().zip(moments.iter().copied());
    let precision = Precision::of(sets.clone());
    let estimate = |(set, moments): (SampleSums, Moments)| {
        (set.sums.weight > 0.0)
            .then(|| precision.count(&set, moments).estimate(&set, rows.weight_scale))
    };
    sets.map(estimate).collect()
}

impl<'a> Table<'a> {
    fn new(numbered: &'a Numbered, totals: &[Totals], codes: &[u32]) -> Self {
        let Segments { fields, tuples } = &numbered.catalogue;
        let (mut segments, mut arms) =
            (Tuples::new(fields.len() - 1), vec![SampleSums::default(); codes.len()]);
        let place = |(number, cell): (u32, &Totals)| {
            let keys = tuples.codes(number);
            let arm = codes.iter().position(|&code| code == keys[0]).unwrap_or(0);
            arms[arm] += cell.sample;
            (arm, segments.add(|field| keys[field + 1]) as usize - 1)
        };
        let places = (1..).zip(totals).map(place).collect();
        let cells = totals.iter().map(|cell| cell.sample).collect();
        Self { numbered, cells, places, segment_count: segments.len(), arms }
    }

    fn read_arms(&self, block: &Block, arms: &mut [(u32, f64)]) {
        let rows = self.numbered.from(block.start).iter().zip(block.weights());
        for (arm, (&cell, &weight)) in arms.iter_mut().zip(rows) {
            *arm = (self.places[cell as usize - 1].0 as u32, weight);
        }
    }

    /// The sums of `arm` in each segment.
    fn sums_of(&self, arm: usize) -> Vec<Sums> {
        let mut sums = vec![Sums::default(); self.segment_count];
        for (cell, &(_, segment)) in
            self.cells.iter().zip(&self.places).filter(|(_, place)| place.0 == arm)
        {
            sums[segment] += cell.sums;
        }
        sums
    }

    /// `arm` against the control; and the moments of the arms and of the cells.
    fn lift(
        &self,
        rows: &Rows,
        ids: Option<&GroupIds>,
        arm: usize,
    ) -> Result<(Lift, [Vec<Moments>; 2])> {
        let whole = Strata::new(vec![self.arms[0].sums], vec![self.arms[arm].sums]);
        let segments = Strata::new(self.sums_of(0), self.sums_of(arm));
        let influence = |(cell, &(own, segment)): (u32, &(usize, usize))| {
            let (sums, is_treated) = (self.arms[own].sums, own == arm);
            let sign = if is_treated { 1.0 } else { -1.0 };
            let (raw, adjusted) = (whole.terms(0, is_treated), segments.terms(segment, is_treated));
            let difference = [0.0, 1.0].map(|label| sign * (label - sums.observed()) / sums.weight);
            let terms = [difference, raw, adjusted, [raw[0] - adjusted[0], raw[1] - adjusted[1]]];
            let terms = if is_treated || own == 0 { terms } else { [[0.0; 2]; 4] };
            Influence { sets: [own as u32, cell], terms }
        };
        let of_cell: Vec<_> = (0..).zip(&self.places).map(influence).collect();
        let counts = [self.arms.len(), self.cells.len()];
        let Errors { sets, figures, .. } =
            Errors::measure(rows, ids, counts, |block, influences| {
                for (influence, &cell) in influences.iter_mut().zip(self.numbered.from(block.start))
                {
                    *influence = of_cell[cell as usize - 1];
                }
                Ok(())
            })?;
        let difference =
            figures[0].around(self.arms[arm].sums.observed() - self.arms[0].sums.observed());
        let (raw, adjusted) =
            (figures[1].around(whole.ratio.ln()), figures[2].around(segments.ratio.ln()));
        let gap = figures[3].around(raw.value - adjusted.value);
        let verdict = |ratio: &Uncertain| (ratio.value > 0.0, ratio.p_value() < LEVEL);
        let lift = Lift {
            difference,
            log_ratio: raw,
            // An arm without positives has no ratio to test.
            p_value: if raw.value.is_finite() { raw.p_value() } else { difference.p_value() },
            adjusted_log_ratio: adjusted,
            is_paradox: gap.p_value() < ALARM_LEVEL && verdict(&raw) != verdict(&adjusted),
        };
        Ok((lift, sets))
    }

    fn by_segment(&self, rows: &Rows, moments: &[Moments]) -> Vec<Cell> {
        let (controls, mut weights) = (self.sums_of(0), vec![0.0; self.segment_count]);
        self.cells
            .iter()
            .zip(&self.places)
            .for_each(|(cell, place)| weights[place.1] += cell.sums.weight);
        let place = |cell: &Cell| self.places[cell.number as usize - 1];
        let mut cells: Vec<_> = (1..)
            .zip(estimates(rows, &self.cells, moments))
            .filter_map(|(number, estimate)| {
                let control = controls[self.places[number as usize - 1].1];
                let lift = if control.positives > 0.0 {
                    estimate?.observed / control.observed() - 1.0
                } else {
                    f64::NAN
                };
                Some(Cell { number, estimate: estimate?, lift })
            })
            .collect();
        let catalogue = &self.numbered.catalogue;
        let keys = |cell: &Cell| {
            let number = cell.number;
            (1..catalogue.fields.len()).map(move |field| catalogue.key(number, field))
        };
        cells.sort_unstable_by(|a, b| {
            let by_weight = weights[place(b).1].total_cmp(&weights[place(a).1]);
            by_weight.then_with(|| keys(a).cmp(keys(b))).then(place(a).0.cmp(&place(b).0))
        });
        cells
    }
}

/// Two arms in some strata, and Mantel and Haenszel's ratio of their rates. In a single stratum
/// that is the plain ratio.
struct Strata {
    control: Vec<Sums>,
    treated: Vec<Sums>,
    /// Σ the treated arm's positives × the control's share of the stratum.
    numerator: f64,
    ratio: f64,
}

impl Strata {
    fn new(control: Vec<Sums>, treated: Vec<Sums>) -> Self {
        let (mut numerator, mut denominator) = (0.0, 0.0);
        for (control, treated) in control.iter().zip(&treated) {
            let weight = control.weight + treated.weight;
            if weight > 0.0 {
                numerator += treated.positives * (control.weight / weight);
                denominator += control.positives * (treated.weight / weight);
            }
        }
        let ratio = if denominator > 0.0 { numerator / denominator } else { f64::NAN };
        Self { control, treated, numerator, ratio }
    }

    /// What a negative and a positive of unit weight add to the error of the ratio's logarithm.
    fn terms(&self, stratum: usize, is_treated: bool) -> [f64; 2] {
        let (control, treated, ratio) = (self.control[stratum], self.treated[stratum], self.ratio);
        let weight = control.weight + treated.weight;
        if weight == 0.0 {
            return [0.0; 2];
        }
        // The control's rate if the ratio holds in this stratum. An arm's own rate would fit the
        // few rows of a small stratum too well, and hide their error.
        let base =
            (control.positives + treated.positives) / (control.weight + ratio * treated.weight);
        let (rate, factor) = match is_treated {
            true => (ratio * base, control.weight / weight),
            false => (base, -ratio * treated.weight / weight),
        };
        [0.0, 1.0].map(|label| factor * (label - rate) / self.numerator)
    }
}
