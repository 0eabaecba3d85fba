//! An arm's rate over the control's, in total and at an equal mix of segments.

use super::experiment::{ALARM_LEVEL, Cell, Lift};
use crate::Result;
use crate::columns::{Block, Rows};
use crate::keys::{GroupIds, Segments, Tuples};
use crate::metrics::Estimate;
use crate::report::{Numbered, Totals};
use crate::tally::{SampleSums, Sums};
use crate::uncertainty::{Errors, Influence, LEVEL, Moments, Precision, Uncertain};

/// The sums of each arm in each segment.
pub(super) struct Table<'a> {
    numbered: &'a Numbered,
    cells: Vec<SampleSums>,
    /// Each cell's arm and segment. One without weight may be given any arm.
    places: Vec<(usize, usize)>,
    segment_count: usize,
    pub arms: Vec<SampleSums>,
}

/// The estimate of each of `sets` that has weight.
pub(super) fn estimates(
    rows: &Rows,
    sets: &[SampleSums],
    moments: &[Moments],
) -> Vec<Option<Estimate>> {
    let sets = sets.iter().copied().zip(moments.iter().copied());
    let precision = Precision::of(sets.clone());
    let estimate = |(set, moments): (SampleSums, Moments)| {
        (set.sums.weight > 0.0)
            .then(|| precision.count(&set, moments).estimate(&set, rows.weight_scale))
    };
    sets.map(estimate).collect()
}

impl<'a> Table<'a> {
    pub fn new(numbered: &'a Numbered, totals: &[Totals], codes: &[u32]) -> Self {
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

    pub fn read_arms(&self, block: &Block, arms: &mut [(u32, f64)]) {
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
    pub fn lift(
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
        let describe = |block: &Block, influences: &mut [Influence<2, 4>]| {
            for (influence, &cell) in influences.iter_mut().zip(self.numbered.from(block.start)) {
                *influence = of_cell[cell as usize - 1];
            }
            Ok(())
        };
        let Errors { sets, figures, .. } = match ids {
            // A contrast allows for large groups by way of each arm's effective number of them.
            Some(_) => Errors::measure(rows, (ids, f64::INFINITY), counts, describe)?,
            None => Errors::of_alike_rows(counts, self.cells.iter().zip(&of_cell), 1.0),
        };
        let groups = [0, arm].map(|arm| sets[0][arm].groups(self.arms[arm].sums.predicted));
        let around = |figure: usize, value: f64| match ids {
            Some(_) => figures[figure].around_contrast(value, groups),
            None => figures[figure].around(value),
        };
        let difference = around(0, self.arms[arm].sums.observed() - self.arms[0].sums.observed());
        let raw = around(1, whole.ratio.ln());
        let mut adjusted = around(2, segments.ratio.ln());
        let mut gap = around(3, raw.value - adjusted.value);
        let widening = self.widening(arm, &sets[1], of_cell.iter().map(|cell| cell.terms[2]));
        (adjusted.error, gap.error) = (adjusted.error * widening, gap.error * widening);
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

    /// Fitting a rate to each segment hides part of its groups' errors, and most where they are
    /// few. This factor restores that part to an error that has these `terms` in each cell.
    fn widening(
        &self,
        arm: usize,
        moments: &[Moments],
        terms: impl Iterator<Item = [f64; 2]>,
    ) -> f64 {
        /// A segment that shows less than this has too little left to be scaled up.
        const LEAST_VISIBLE: f64 = 0.25;
        let mut segments = vec![(Moments::default(), 0.0, 0.0); self.segment_count];
        for (cell, ([negative, positive], &(own, segment))) in terms.zip(&self.places).enumerate() {
            if own == 0 || own == arm {
                let (both, weight, squares) = &mut segments[segment];
                *both += moments[cell];
                *weight += self.cells[cell].sums.weight;
                *squares += moments[cell].squares(positive - negative, negative);
            }
        }
        let (mut shown, mut restored) = (0.0, 0.0);
        for (both, weight, squares) in segments {
            shown += squares;
            restored += squares / both.visible(weight).max(LEAST_VISIBLE);
        }
        if shown > 0.0 { (restored / shown).sqrt() } else { 1.0 }
    }

    pub fn by_segment(&self, rows: &Rows, moments: &[Moments]) -> Vec<Cell> {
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
