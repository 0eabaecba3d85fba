//! The arms of an experiment, each against the control.

use super::lifts::{Table, estimates};
use super::sample_ratio::Units;
use crate::columns::{Column, Domain, Rows};
use crate::keys::{GroupIds, Key, KeyKind, Keys, Segments};
use crate::limits::MAX_ARMS;
use crate::metrics::Estimate;
use crate::report::{Log, Numbered, Totals, with_scores};
use crate::uncertainty::{Uncertain, correct_for_number};
use crate::{Error, Result, threads};

/// Every experiment is checked for its faults, so a false alarm must be rare.
pub(super) const ALARM_LEVEL: f64 = 0.001;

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
    pub(super) number: u32,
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
            threads::checkpoint()?;
            let lift;
            (lift, moments) = table.lift(rows, ids, arm)?;
            lifts.push(lift);
        }
        correct_for_number(lifts.iter_mut().map(|lift| &mut lift.p_value));

        threads::checkpoint()?;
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
        if !(2..=MAX_ARMS).contains(&codes.len()) {
            let count = codes.len();
            return Err(Error::Invalid(format!(
                "arm must have from 2 to {MAX_ARMS} values; it has {count}"
            )));
        }
        codes.sort_unstable_by_key(|&code| arms.key(code));
        let is_control = |&code: &u32| match (self.control, arms.key(code)) {
            (Some(control), key) => key == control,
            (None, Key::Text(name)) => name.trim_ascii().eq_ignore_ascii_case(b"control"),
            (None, _) => false,
        };
        match (codes.iter().position(is_control), self.control) {
            (Some(control), _) => codes[..=control].rotate_right(1),
            (None, Some(control)) => {
                return Err(no_such_arm("control", control, catalogue, &codes));
            }
            (None, None) => {}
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
