//! Predicted against observed: overall, and by bin of score.

use fearless_simd::{f64x8, prelude::*};

use super::{on_probabilities, sweep};
use crate::Result;
use crate::bins::{Binning, Bins, Quantiles, uniform_gaps};
use crate::columns::{Exposed, Rows, Scale, Term, Vectors};
use crate::ranking::Detail;
use crate::tally::{SampleSums, Sampling, Sums};

/// Predicted over observed positives, Σwp / Σwy; NaN without positives.
pub fn pcoc(rows: &Rows) -> Result<f64> {
    #[derive(Clone, Copy)]
    struct Score;
    impl Term for Score {
        const NEEDS_POSITIVES: bool = true;
        const TAKES_EXPOSURE: bool = true;

        #[inline(always)]
        fn add<S: Simd>(&mut self, sum: f64x8<S>, rows: Vectors<S>) -> f64x8<S> {
            rows.weight.mul_add(rows.score, sum)
        }
    }
    let [weight, positives, predicted] = sweep(&rows.exposed(Exposed::Once), Score)?;
    Ok(Sums { weight, positives, predicted }.pcoc())
}

/// Expected calibration error: the mean over rows of |predicted − observed| in the row's bin.
pub fn ece(rows: &Rows, binning: &Binning) -> Result<f64> {
    let (gaps, weight) = on_probabilities(rows, |rows| match binning {
        // The search for quantiles sums the labels anyway, which saves a pass.
        Binning::Quantile(count) => Quantiles::find(&rows.residuals(), *count, Detail::Scores)
            .map(|found| (found.sums, found.weight)),
        Binning::Uniform(count) => uniform_gaps(rows, *count),
        _ => {
            let (bins, weight) = Bins::new(rows, binning)?.sum::<Sums>(&rows.residuals())?;
            Ok((bins.iter().map(|bin| bin.positives).collect(), weight))
        }
    })?;
    Ok(gaps.iter().map(|gap| gap.abs()).sum::<f64>() / weight)
}

/// Predicted against observed in some rows.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The rows' total weight.
    pub weight: f64,
    /// The weight of their positives.
    pub positives: f64,
    /// Their mean score.
    pub predicted: f64,
    /// Their rate of positives.
    pub observed: f64,
    /// Wilson's 95% interval for that rate, reading weights as sampling weights.
    pub interval: (f64, f64),
    /// Predicted over observed; NaN without positives.
    pub pcoc: f64,
}

impl Estimate {
    pub(crate) fn new(group: &SampleSums, sampling: Sampling, weight_scale: Scale) -> Self {
        let sums = group.sums;
        Self {
            weight: weight_scale.undo(sums.weight),
            positives: weight_scale.undo(sums.positives),
            predicted: sums.mean_score(),
            observed: sums.observed(),
            interval: sampling.interval(group),
            pcoc: sums.pcoc(),
        }
    }

    /// The 95% interval for PCOC. Without positives it has no upper end.
    pub fn pcoc_interval(&self) -> (f64, f64) {
        (self.predicted / self.interval.1, self.predicted / self.interval.0)
    }
}

/// One bin of a reliability table.
#[derive(Clone, Copy, Debug)]
pub struct Bin {
    /// The bin's lower and upper edge.
    pub edges: (f64, f64),
    /// Its rows.
    pub estimate: Estimate,
}

/// The bins that hold rows, in order.
pub fn reliability(rows: &Rows, binning: &Binning) -> Result<Vec<Bin>> {
    on_probabilities(&rows.exposed(Exposed::Once), |rows| {
        let bins = Bins::new(rows, binning)?;
        let (sums, _) = bins.sum::<SampleSums>(rows)?;
        let sampling = Sampling::of(&sums);
        let occupied =
            sums.iter().zip(bins.edges.windows(2)).filter(|(bin, _)| bin.sums.weight > 0.0);
        let estimate = |bin| Estimate::new(bin, sampling, rows.weight_scale);
        Ok(occupied
            .map(|(bin, edges)| Bin { edges: (edges[0], edges[1]), estimate: estimate(bin) })
            .collect())
    })
}
