//! A delay curve of any shape, by the product-limit estimate for right-truncated data.
//!
//! Going back from the window's end, each step of the grid takes away its *share*: the part of the
//! conversions up to its end that fall within it, among clicks old enough to have shown them all.
//! Only conversions enter, each compared with others that its own click's age allowed. So a
//! conversion rate that drifts, which is what a calibrator is there to find, cannot bend the curve.
//!
//! A segment's shares are the overall ones times a shrunken factor, and times another in each zone
//! of the curve.

use super::gathered::Gathered;
use super::grid::{self, LAST, POINTS};
use super::spread;
use crate::columns::BLOCK;
use crate::model::file::{Reader, Writer};
use crate::simd::math::{at_least, at_most, exp, ln};

use crate::{Error, Result, simd, threads};

const ZONES: usize = 12;
/// A new zone starts where the overall curve falls to each of these.
const ZONE_TOPS: [f64; ZONES - 1] =
    [0.9375, 0.875, 0.75, 0.625, 0.5, 0.375, 0.25, 0.125, 0.0625, 0.015_625, 0.003_906_25];
/// The rise of a step without delays.
const EVEN: [f64; 2] = [0.0, 1.0];
const ROUNDING: f64 = 1e-12;
/// No factor may take a step's share to 1, which would leave nothing before it.
const MOST_SHARE: f64 = 0.999;

/// In one zone, a segment's ln curve is `offset` + `power` × the overall one.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable, bytemuck::Pod)]
#[repr(C)]
struct Line {
    offset: f64,
    power: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Steps {
    /// The overall curve at each point, and its last value again.
    curve: Box<[f64; POINTS + 1]>,
    /// For the step that ends at each point, how far through it the curve starts to rise, and how
    /// many times as fast as evenly. It rises just where delays were seen, which is at a jump if
    /// times are rounded to the day.
    rises: Box<[[f64; 2]; POINTS + 1]>,
    /// The zone of that step.
    zones: Box<[u8; POINTS + 1]>,
    /// For an unseen segment, and then for each.
    lines: Vec<[Line; ZONES]>,
}

impl Steps {
    /// Segments are numbered up to `segments`.
    pub fn fit(gathered: &Gathered, segments: usize) -> Result<Self> {
        let unit = gathered.all.unit();
        let [arrivals, exits] = [0, 1]
            .map(|end| gathered.all.ends.iter().map(|ends| ends[end] / unit).collect::<Vec<_>>());
        // A log of just one window's length comes within a step of its end. A stray old click must
        // not vouch for a young log.
        let (few, many) = (gathered.all.age_reached(0.01), gathered.all.age_reached(0.2));
        if few < grid::share(LAST - 1) || many < 0.5 {
            return Err(Error::Invalid(format!(
                "few of the clicks that converted have lived through more than {:.0}% of the \
                 window, so nothing shows how many conversions are still to come; give a longer \
                 log or a shorter window, or assume exponential delays",
                100.0 * if many < 0.5 { many } else { few }
            )));
        }
        let (mut shares, mut curve, mut at_risk) = ([0.0; POINTS], [1.0; POINTS + 1], 0.0);
        for point in (1..=LAST).rev() {
            at_risk += exits[point];
            // One imagined conversion, spread evenly over the steps, keeps the curve rising.
            let imagined = 1.0 / POINTS as f64;
            let all = at_risk.max(arrivals[point]) + imagined * (point + 1) as f64;
            shares[point] = (arrivals[point] + imagined) / all;
            curve[point - 1] = (curve[point] * (1.0 - shares[point])).max(f64::MIN_POSITIVE);
            at_risk -= arrivals[point];
        }
        let rise = |point: usize| match gathered.all.reach.get(point) {
            Some(&[shortest, longest]) if point > 0 && shortest <= longest => {
                let place =
                    |delay| if grid::reached(delay) == point { 1.0 } else { grid::progress(delay) };
                // An age that equals a delay but for rounding has reached it.
                let (start, end) = (place(shortest) - 2.0 * ROUNDING, place(longest) - ROUNDING);
                [start, 1.0 / (end - start)]
            }
            _ => EVEN,
        };
        let mut steps = Self::of_curve(curve, std::array::from_fn(rise));
        if segments > 0 {
            steps.lines.extend(steps.fit_segments(gathered, segments, &shares)?);
        }
        Ok(steps)
    }

    fn of_curve(curve: [f64; POINTS + 1], rises: [[f64; 2]; POINTS + 1]) -> Self {
        let zones = curve.map(|value| ZONE_TOPS.partition_point(|&top| value <= top) as u8);
        Self {
            curve: curve.into(),
            rises: rises.into(),
            zones: zones.into(),
            lines: vec![[Line { offset: 0.0, power: 1.0 }; ZONES]],
        }
    }

    fn fit_segments(
        &self,
        gathered: &Gathered,
        segments: usize,
        shares: &[f64; POINTS],
    ) -> Result<Vec<[Line; ZONES]>> {
        // Each zone's shares before each point; and their squares, and fall in ln curve, in all.
        let (mut before, mut squares, mut falls) =
            (vec![[0.0; ZONES]; POINTS + 1], [0.0; ZONES], [0.0; ZONES]);
        for (point, &share) in shares.iter().enumerate() {
            let zone = usize::from(self.zones[point]);
            before[point + 1] = before[point];
            before[point + 1][zone] += share;
            squares[zone] += share * share;
            falls[zone] += (-share).ln_1p();
        }
        let (mut found, mut expected) =
            (vec![[0.0; ZONES]; segments], vec![[0.0; ZONES]; segments]);
        for (i, event) in gathered.events.iter().enumerate() {
            if i % (1 << 16) == 0 {
                threads::checkpoint()?;
            }
            let Some((first, last)) = event.span() else { continue };
            let (segment, weight) =
                (event.segment as usize - 1, event.weight / gathered.all.unit());
            // All that are left fall in the first step, which so shows nothing.
            found[segment][usize::from(self.zones[first])] += if first > 0 { weight } else { 0.0 };
            for (zone, expected) in expected[segment].iter_mut().enumerate() {
                *expected += weight * (before[last + 1][zone] - before[first][zone]);
            }
        }

        // Each factor has a gamma prior around 1.
        let moments = |(found, expected): (f64, f64)| [found - expected, found, expected];
        let shrunk = |variance: f64, (found, expected): (f64, f64)| {
            (1.0 + variance * found) / (1.0 + variance * expected)
        };
        let whole = |segment: usize| (found[segment].iter().sum(), expected[segment].iter().sum());
        let between_segments = spread((0..segments).map(whole).map(moments));
        let factors: Vec<f64> =
            (0..segments).map(|segment| shrunk(between_segments, whole(segment))).collect();
        let part = |segment: usize, zone: usize| {
            (found[segment][zone], factors[segment] * expected[segment][zone])
        };
        let between_zones =
            spread((0..segments * ZONES).map(|i| part(i / ZONES, i % ZONES)).map(moments));

        let lines = |segment: usize| {
            let (mut own, mut overall) = (0.0, 0.0);
            std::array::from_fn(|zone| {
                let factor = factors[segment] * shrunk(between_zones, part(segment, zone));
                // Times that are rounded to the day make large shares, for which a factor is no
                // power.
                let share = squares[zone] / before[POINTS][zone];
                let scaled = (factor * share).min(MOST_SHARE.max(share));
                let power = if share > 0.0 { (-scaled).ln_1p() / (-share).ln_1p() } else { 1.0 };
                let line = Line { offset: own - power * overall, power };
                (own, overall) = (own + power * falls[zone], overall + falls[zone]);
                line
            })
        };
        threads::checkpoint()?;
        Ok((0..segments).map(lines).collect())
    }

    /// Writes the curve at up to a block of `shares` of the window, for rows of these `segments`.
    pub fn arrived(&self, shares: &[f64], segments: Option<&[u32]>, output: &mut [f64]) {
        let (curve, mut points) = (&*self.curve, [0u16; BLOCK]);
        simd::map(shares, &mut points, |share| grid::reached(share) as u16);
        simd::map(shares, output, grid::progress);
        for (output, &point) in output.iter_mut().zip(&points) {
            let point = usize::from(point).min(LAST);
            let [start, pace] = self.rises[point + 1];
            *output = curve[point]
                + at_most(at_least((*output - start) * pace, 0.0), 1.0)
                    * (curve[point + 1] - curve[point]);
        }
        let Some(segments) = segments else { return };
        simd::apply(output, ln);
        for ((output, &point), &segment) in output.iter_mut().zip(&points).zip(segments) {
            let line =
                self.lines[segment as usize][usize::from(self.zones[usize::from(point) + 1])];
            *output = line.offset + line.power * *output;
        }
        simd::apply(output, exp);
    }

    pub fn write(&self, file: &mut Writer) {
        file.put::<f64, f64>("curve", &self.curve[..POINTS]);
        file.put::<f64, _>("rises", &self.rises[..POINTS]);
        file.put::<f64, _>("lines", &self.lines[1..]);
    }

    pub fn read(file: &Reader, segments: usize) -> Result<Self> {
        let (mut curve, mut rises) =
            (file.get::<f64, f64>("curve")?, file.get::<f64, [f64; 2]>("rises")?);
        file.require(
            "curve",
            curve.is_sorted()
                && curve.first() >= Some(&f64::MIN_POSITIVE)
                && curve.last() == Some(&1.0),
        )?;
        file.require(
            "rises",
            rises.iter().all(|[start, pace]| start.is_finite() && (0.0..=f64::MAX).contains(pace)),
        )?;
        curve.push(1.0);
        rises.push(EVEN);
        let (Ok(curve), Ok(rises)) = (curve.try_into(), rises.try_into()) else {
            return Err(file.invalid("curve"));
        };
        let mut steps = Self::of_curve(curve, rises);
        let lines = file.get::<f64, [Line; ZONES]>("lines")?;
        let is_valid =
            |line: &Line| line.offset.is_finite() && (0.0..=f64::MAX).contains(&line.power);
        file.require("lines", lines.len() == segments && lines.iter().flatten().all(is_valid))?;
        steps.lines.extend(lines);
        Ok(steps)
    }
}
