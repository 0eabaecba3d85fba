//! How far chance alone takes the positives from what a perfect model predicts.

use std::f64::consts::FRAC_2_PI;
use std::ops::AddAssign;

use bytemuck::{Pod, Zeroable};
use statrs::function::beta::ln_beta;

use super::on_probabilities;
use crate::Result;
use crate::bins::{BinSums, Binning, Bins, Cut, for_each_group, quantile_bins};
use crate::columns::{Block, Rows};
use crate::tally::{SampleSums, Sampling, Summary, Sums};

/// A bin's sums, and how much its scores leave to chance.
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(crate) struct NoiseSums {
    pub sample: SampleSums,
    /// Σ weight × score × (1 − score).
    pub spread: f64,
}

/// For a cell whose scores are nearly equal, such as a tally's. Add cells up after converting.
impl From<SampleSums> for NoiseSums {
    fn from(sample: SampleSums) -> Self {
        // A cell without weight has no mean, and `max` drops that NaN.
        Self { sample, spread: (sample.sums.predicted * (1.0 - sample.sums.mean_score())).max(0.0) }
    }
}

impl AddAssign for NoiseSums {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.sample += other.sample;
        self.spread += other.spread;
    }
}

impl BinSums for NoiseSums {
    #[inline(always)]
    fn of_rows(block: &Block) -> impl Fn(usize) -> Self + Copy {
        let sample = SampleSums::of_row(block);
        move |i| {
            let sample = sample(i);
            Self { sample, spread: sample.sums.predicted * (1.0 - block.row(i).0) }
        }
    }

    #[inline(always)]
    fn weight(&self) -> f64 {
        self.sample.sums.weight
    }
}

/// All that the floor needs of rows without weights, at half the cost of [`NoiseSums`].
#[derive(Clone, Copy, Zeroable)]
struct ScoreSums {
    predicted: f64,
    spread: f64,
    rows: f64,
}

impl ScoreSums {
    fn into_noise(self) -> NoiseSums {
        let sums = Sums { weight: self.rows, positives: 0.0, predicted: self.predicted };
        let sample = SampleSums { sums, positive_squares: 0.0, negative_squares: self.rows };
        NoiseSums { sample, spread: self.spread }
    }
}

impl AddAssign for ScoreSums {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.predicted += other.predicted;
        self.spread += other.spread;
        self.rows += other.rows;
    }
}

impl BinSums for ScoreSums {
    const NEEDS_LABELS: bool = false;

    #[inline(always)]
    fn of_rows(block: &Block) -> impl Fn(usize) -> Self + Copy {
        move |i| {
            let score = block.row(i).0;
            Self { predicted: score, spread: score * (1.0 - score), rows: 1.0 }
        }
    }

    #[inline(always)]
    fn weight(&self) -> f64 {
        self.rows
    }
}

/// Each bin that has weight, with the weight that counts as one row of evidence in it.
fn with_units(bins: &[NoiseSums]) -> impl Iterator<Item = (&NoiseSums, f64)> {
    let sampling = Sampling::of(bins.iter().map(|bin| &bin.sample));
    let occupied = bins.iter().filter(|bin| bin.sample.sums.weight > 0.0);
    occupied.map(move |bin| (bin, sampling.unit(&bin.sample)))
}

/// The variance of Σ weight × (label − score) over all of `bins`, if the scores are true.
pub(super) fn gap_variance(bins: &[NoiseSums]) -> f64 {
    with_units(bins).map(|(bin, unit)| unit * bin.spread).sum()
}

/// The mean ECE on `bins` if the scores are true. Some may have no weight.
///
/// A bin's count of its rarer class is taken as the binomial with the same mean and variance. That
/// is exact for equal scores and weights, and stays right where a normal curve does not: in a bin
/// that expects 0.01 positives the mean gap is 0.02, and the normal curve says 0.08.
pub(crate) fn noise_floor_of(bins: &[NoiseSums]) -> f64 {
    let (mut gaps, mut weight) = (0.0, 0.0);
    for (bin, unit) in with_units(bins) {
        let sums = bin.sample.sums;
        let rarer = sums.predicted.min(sums.weight - sums.predicted);
        if rarer > 0.0 && bin.spread > 0.0 {
            let rate = (1.0 - bin.spread / rarer).max(rarer / sums.weight);
            gaps += unit * mean_deviation(rarer / unit, rate);
        }
        weight += sums.weight;
    }
    gaps / weight
}

/// E|X − `mean`| for a binomial X, by de Moivre's formula. Its trials need not be a whole number.
fn mean_deviation(mean: f64, rate: f64) -> f64 {
    /// From this variance the normal curve is within 10⁻⁵.
    const NORMAL: f64 = 1e4;
    /// With more trials the beta function loses more digits than the trials change.
    const MOST_TRIALS: f64 = 1e9;
    let variance = mean * (1.0 - rate);
    if variance > NORMAL || variance == 0.0 {
        return (FRAC_2_PI * variance).sqrt();
    }
    let rate = rate.max(mean / MOST_TRIALS).clamp(f64::MIN_POSITIVE, 1.0 - f64::EPSILON);
    let (below, trials) = (mean.floor(), mean / rate);
    let misses = (trials - below) * (-rate).ln_1p();
    if below == 0.0 {
        return 2.0 * mean * misses.exp();
    }
    2.0 * ((below + 1.0) * rate.ln() + misses - ln_beta(below + 1.0, trials - below)).exp()
}

/// The [`super::ece`] that these scores would get on average if they were the true rates. Weights
/// are read as sampling weights.
pub fn ece_noise_floor(rows: &Rows, binning: &Binning) -> Result<f64> {
    on_probabilities(rows, |rows| {
        let bins = if rows.is_weighted() {
            sum_bins(rows, binning)?
        } else {
            sum_bins::<ScoreSums>(rows, binning)?.into_iter().map(ScoreSums::into_noise).collect()
        };
        Ok(noise_floor_of(&bins))
    })
}

fn sum_bins<T: BinSums + Sync>(rows: &Rows, binning: &Binning) -> Result<Vec<T>> {
    let &Binning::Quantile(count) = binning else {
        return Ok(Bins::new(rows, binning)?.sum(rows)?.0);
    };
    let keep = |bins: &mut Option<Vec<T>>, _, cells: &[T]| {
        *bins =
            Some(quantile_bins(cells.iter().copied(), T::weight, count).map(|bin| bin.0).collect());
    };
    let cut = Cut { bins: count, spoils_group: |_| false };
    let bins = for_each_group(rows, None, cut, keep)?.pop().flatten().unwrap_or_default();
    rows.require_weight(bins.len() as f64)?;
    Ok(bins)
}
