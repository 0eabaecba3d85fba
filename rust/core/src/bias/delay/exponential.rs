//! Chapelle's (2014) model: a click converts with chance p, after an exponential delay of rate λ.
//!
//! A conversion after the delay d has the likelihood pλe^(−λd), and a click that still waits at the
//! age a has 1 − p + pe^(−λa). For each λ the best p is solved for, which leaves a root to find in
//! ln λ. A segment has its own p, and a normal prior on ln λ around that of all rows.

use super::gathered::Gathered;
use super::{grid, spread};

use crate::simd::math::{at_least, exp};
use crate::tally::Sums;
use crate::{Error, Result, simd, threads};

/// The range of ln λ, per window: from as good as uniform to as good as instant.
const LOG_RATES: (f64, f64) = (-12.0, 20.0);
/// The least share of the curve that a log must have seen; the rest is extrapolated.
const LEAST_SEEN: f64 = 0.5;

/// Waiting clicks of nearly one age.
#[derive(Clone, Copy)]
struct Cell {
    /// 0 for a segment without conversions.
    segment: u32,
    age: f64,
    clicks: f64,
}

/// The waiting clicks in order of segment, with the segments `renumbered` and weights as counts.
fn cells(gathered: &Gathered, renumbered: &[u32]) -> Vec<Cell> {
    let mut cells: Vec<_> = gathered.waiting.iter().collect();
    cells.sort_unstable_by_key(|&(id, _)| (renumbered[(id >> 32) as usize], id));
    let cell = |(id, sums): (u64, Sums)| Cell {
        segment: renumbered[(id >> 32) as usize],
        age: sums.mean_score(),
        clicks: sums.weight / gathered.all.unit(),
    };
    cells.into_iter().map(cell).filter(|cell| cell.age > 0.0).collect()
}

/// What the likelihood needs of some rows.
#[derive(Clone, Copy, Default)]
struct Sample<'c> {
    conversions: f64,
    delays: f64,
    waiting: &'c [Cell],
}

impl Sample<'_> {
    /// The slope of the log likelihood in ln λ, at the best p.
    fn slope(&self, log_rate: f64) -> f64 {
        let rate = log_rate.exp();
        let late: Vec<f64> = self.waiting.iter().map(|cell| exp(-rate * cell.age)).collect();
        let cells = || self.waiting.iter().zip(&late);
        // With the odds against converting, (1 − p) / p, the best p expects as many conversions as
        // there are. The reciprocal of that count is concave, so Newton's steps rise to it safely.
        let mut odds: f64 = 1e-12;
        for _ in 0..100 {
            let (mut expected, mut fall) = (0.0, 0.0);
            for (cell, &late) in cells() {
                let term = cell.clicks * (1.0 - late) / (odds + late);
                (expected, fall) = (expected + term, fall + term / (odds + late));
            }
            let step = (expected / self.conversions - 1.0) * expected / fall;
            if step.is_nan() || step <= 1e-13 * odds {
                break;
            }
            odds += step;
        }
        let hidden: f64 =
            cells().map(|(cell, late)| cell.clicks * cell.age * late / (odds + late)).sum();
        self.conversions - rate * (self.delays + hidden)
    }

    /// The best ln λ under a normal prior with this `centre` and `precision`.
    fn solve(&self, centre: f64, precision: f64) -> f64 {
        let point = |at: f64| (at, self.slope(at) - precision * (at - centre));
        // Steps that double find a change of sign, and false position (the Illinois way) closes in.
        let mut near = point(centre);
        let mut stride = 0.25f64.copysign(near.1);
        let mut far = loop {
            let next = point((near.0 + stride).clamp(LOG_RATES.0, LOG_RATES.1));
            if next.1 * near.1 <= 0.0 {
                break next;
            } else if next.0 == near.0 {
                return near.0;
            }
            (near, stride) = (next, 2.0 * stride);
        };
        for _ in 0..100 {
            if far.1 == 0.0 || (far.0 - near.0).abs() < 1e-10 {
                break;
            }
            let next = point(far.0 - far.1 * (far.0 - near.0) / (far.1 - near.1));
            near = if next.1 * far.1 < 0.0 { far } else { (near.0, near.1 / 2.0) };
            far = next;
        }
        far.0
    }
}

/// The rate of all rows, and then of each of the `segments`, whose numbers `renumbered` gives.
pub(super) fn fit(gathered: &Gathered, renumbered: &[u32], segments: usize) -> Result<Vec<f64>> {
    let (waiting, unit) = (cells(gathered, renumbered), gathered.all.unit());
    let mut by_age = vec![Sums::default(); grid::POINTS];
    for cell in &waiting {
        by_age[grid::reached(cell.age)] +=
            Sums { weight: cell.clicks, positives: 0.0, predicted: cell.clicks * cell.age };
    }
    let occupied = by_age.iter().filter(|sums| sums.weight > 0.0);
    let by_age: Vec<Cell> = occupied
        .map(|sums| Cell { segment: 0, age: sums.mean_score(), clicks: sums.weight })
        .collect();
    let all = Sample {
        conversions: gathered.all.weight / unit,
        delays: gathered.all.delays / unit,
        waiting: &by_age,
    };
    // Young clicks only hide slow conversions, so the root lies below the rate of the delays alone.
    let overall =
        all.solve((all.conversions / all.delays).ln().clamp(LOG_RATES.0, LOG_RATES.1), 0.0);
    let seen = share_by(overall.exp(), gathered.all.age_reached(0.01));
    if seen < LEAST_SEEN {
        return Err(Error::Invalid(format!(
            "the oldest clicks have had only {:.0}% of their conversions by the best fit, too \
             little to tell slow conversions from rare ones; give a longer log or a shorter \
             window",
            100.0 * seen
        )));
    }

    let mut own = vec![Sample::default(); segments];
    for event in &gathered.events {
        let sample = &mut own[event.segment as usize - 1];
        sample.conversions += event.weight / unit;
        sample.delays += event.weight / unit * event.delay;
    }
    for cells in
        waiting.chunk_by(|a, b| a.segment == b.segment).filter(|cells| cells[0].segment > 0)
    {
        own[cells[0].segment as usize - 1].waiting = cells;
    }

    let evidence = for_each(&own, |sample| {
        const STEP: f64 = 1e-4;
        let [below, above] = [-STEP, STEP].map(|step| sample.slope(overall + step));
        let curvature = ((below - above) / (2.0 * STEP)).max(0.0);
        [(below + above) / 2.0, curvature, curvature]
    })?;
    let precision = 1.0 / spread(evidence.into_iter());
    let solved = for_each(&own, |sample| sample.solve(overall, precision))?;
    Ok(std::iter::once(overall).chain(solved).map(f64::exp).collect())
}

fn for_each<T: Send>(samples: &[Sample], job: impl Fn(&Sample) -> T + Sync) -> Result<Vec<T>> {
    let parts =
        threads::map(samples.chunks(64), |some| Ok(some.iter().map(&job).collect::<Vec<_>>()))?;
    Ok(parts.into_iter().flatten().collect())
}

pub(super) fn is_rate(rate: &f64) -> bool {
    (LOG_RATES.0 - 1.0..LOG_RATES.1 + 1.0).contains(&rate.ln())
}

/// The share of the window's conversions that have come by `age`.
#[inline(always)]
fn share_by(rate: f64, age: f64) -> f64 {
    (1.0 - exp(-rate * at_least(age, 0.0))) / (1.0 - exp(-rate))
}

/// Writes that share for up to a block of `ages`, in rows of these `segments`.
pub(super) fn arrived(rates: &[f64], ages: &[f64], segments: &[u32], output: &mut [f64]) {
    output
        .iter_mut()
        .zip(segments)
        .for_each(|(output, &segment)| *output = rates[segment as usize]);
    #[expect(clippy::redundant_closure, reason = "only a closure is sure to be inlined")]
    simd::update(
        output,
        ages,
        #[inline(always)]
        |rate, age| share_by(rate, age),
    );
}
