//! From sums to a report, however the sums were gathered.

use super::{CAL_BINS, ECE_BINS, Field, Figures, Report, Segment, Totals};
use crate::columns::Scale;
use crate::keys::Segments;
use crate::metrics::{
    Bin, DEFAULT_FIELD_EPS, Estimate, Gauc, GcN, NoiseSums, cal_n_of, field_errors_of,
    noise_floor_of,
};
use crate::tally::{Sampling, Sums};
use crate::uncertainty::{LEVEL, Moments, Precision, Uncertain, correct_for_number};

/// What some rows show when they are put in order of score.
#[derive(Clone, Copy)]
pub(super) struct Ordered {
    pub auc: f64,
    pub auc_bound: Option<f64>,
    pub gauc: Option<Gauc>,
    pub ece: f64,
}

/// The whole log, or one segment.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub totals: Totals,
    /// Those of its groups, if there are groups.
    pub moments: Moments,
    pub ordered: Ordered,
}

/// A quantile bin.
pub(super) struct Binned {
    pub edges: (f64, f64),
    pub sums: NoiseSums,
    /// Those of its groups, if there are groups.
    pub moments: Option<Moments>,
}

/// Everything that a report is made from.
pub(super) struct Findings {
    pub scale: Scale,
    pub whole: Part,
    pub auc: Uncertain,
    pub gauc: Option<Uncertain>,
    pub gauc_group_coverage: Option<f64>,
    pub base_auc: Option<Uncertain>,
    pub base_auc_bound: Option<f64>,
    /// Those of the [`ECE_BINS`] that have weight.
    pub bins: Vec<Binned>,
    pub catalogue: Segments,
    /// The segments that have weight, each with its number.
    pub segments: Vec<(u32, Part)>,
    /// For each field.
    pub gc_n: Vec<GcN>,
}

/// The ECE of bins with these sums.
pub(super) fn ece_of(bins: impl Iterator<Item = Sums>) -> f64 {
    // Field-ECE is the same mean gap, whatever it is that divides the rows.
    field_errors_of(bins, DEFAULT_FIELD_EPS).ece
}

/// The figures of each of `parts`, which divide a log among them, and the p-value of its PCOC.
fn figures<'p>(
    parts: impl Iterator<Item = &'p Part> + Clone,
    scale: Scale,
) -> impl Iterator<Item = (Figures, f64)> {
    let precision = Precision::of(parts.clone().map(|part| (part.totals.sample, part.moments)));
    parts.map(move |&Part { totals, moments, ordered: Ordered { auc, auc_bound, gauc, ece } }| {
        let count = precision.count(&totals.sample, moments);
        let figures = Figures {
            estimate: count.estimate(&totals.sample, scale),
            auc,
            auc_bound,
            gauc,
            ece,
            log_loss: totals.log_loss(),
            normalized_entropy: totals.log_loss() / totals.base_entropy(),
            brier: totals.brier(),
        };
        (figures, count.p_value())
    })
}

impl Findings {
    pub fn report(self) -> Report {
        // The edges of the coarser bins are then among those of the finer.
        const { assert!(ECE_BINS.is_multiple_of(CAL_BINS)) };
        let bins: Vec<NoiseSums> = self.bins.iter().map(|bin| bin.sums).collect();
        let (overall, _) =
            figures([&self.whole].into_iter(), self.scale).next().expect("it is one");
        Report {
            overall,
            auc: self.auc,
            gauc: self.gauc,
            gauc_group_coverage: self.gauc_group_coverage,
            base_auc: self.base_auc,
            base_auc_bound: self.base_auc_bound,
            ece_noise_floor: noise_floor_of(&bins),
            cal_n: cal_n_of(bins.iter().map(|bin| bin.sample.sums), CAL_BINS),
            reliability: self.reliability(),
            fields: (0..self.gc_n.len()).map(|field| self.field(field)).collect(),
            segments: self.worst_first(),
            catalogue: self.catalogue,
        }
    }

    fn reliability(&self) -> Vec<Bin> {
        let sampling = Sampling::of(self.bins.iter().map(|bin| &bin.sums.sample));
        let grouped = self.bins.iter().filter_map(|bin| Some((bin.sums.sample, bin.moments?)));
        let precision = Precision::of(grouped);
        let bin = |&Binned { edges, sums: NoiseSums { sample, .. }, moments }: &Binned| Bin {
            edges,
            estimate: match moments {
                Some(moments) => precision.count(&sample, moments).estimate(&sample, self.scale),
                None => Estimate::new(&sample, sampling, self.scale),
            },
        };
        self.bins.iter().map(bin).collect()
    }

    fn field(&self, field: usize) -> Field {
        let Segments { fields, tuples } = &self.catalogue;
        let mut values = vec![Sums::default(); fields.dictionaries[field].code_count()];
        for (number, part) in &self.segments {
            values[tuples.codes(*number)[field] as usize] += part.totals.sample.sums;
        }
        Field {
            name: fields.names[field].clone(),
            values: values.iter().filter(|value| value.weight > 0.0).count(),
            errors: field_errors_of(values, DEFAULT_FIELD_EPS),
            gc_n: self.gc_n[field],
        }
    }

    fn worst_first(&self) -> Vec<Segment> {
        let (figures, evidence): (Vec<_>, Vec<_>) =
            figures(self.segments.iter().map(|(_, part)| part), self.scale).unzip();
        let mut p_values = evidence.clone();
        correct_for_number(&mut p_values);
        let excess = |i: usize| {
            let Sums { positives, predicted, .. } = self.segments[i].1.totals.sample.sums;
            self.scale.undo(predicted - positives)
        };
        let place = |i: usize| if p_values[i] < LEVEL { -excess(i).abs() } else { evidence[i] };
        let mut order: Vec<(f64, usize)> = (0..figures.len()).map(|i| (place(i), i)).collect();
        order.sort_unstable_by(|&(a_place, a), &(b_place, b)| {
            let by_weight = || figures[b].estimate.weight.total_cmp(&figures[a].estimate.weight);
            let by_key = || self.catalogue.compare(self.segments[a].0, self.segments[b].0);
            a_place.total_cmp(&b_place).then_with(by_weight).then_with(by_key)
        });
        let segment = |(_, i): (f64, usize)| Segment {
            number: self.segments[i].0,
            figures: figures[i],
            excess: excess(i),
            p_value: p_values[i],
        };
        order.into_iter().map(segment).collect()
    }
}
