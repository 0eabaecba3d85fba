//! Exact AUCs and quantile bins, from ranges of score that are put in order apart.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};

use super::super::cells::{self, Joined};
use super::{Draft, Guide, Ranked, Stretch, add_each, changed};
use crate::Result;
use crate::bins::Ranks;
use crate::columns::{Domain, Ordinal};
use crate::metrics::{RocStep, placements, term_factors};
use crate::model::file::{Reader, Writer};
use crate::report::figures::ece_of;
use crate::report::{ECE_BINS, Log, with_scores};
use crate::tally::{PackedRange, SampleSums, Sums, pack};
use crate::uncertainty::{Spread, Uncertain};

/// For a pass over the groups, scores are kept in stretches whose shares of the two classes come to
/// at most this.
const STRETCH_SHARE: f64 = 1.0 / 16_384.0;

/// The rows of a range of scores, and the weight of their pairs that are in order.
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
struct Pairs {
    step: RocStep,
    in_order: f64,
}

impl Pairs {
    fn tied(sums: &Sums) -> Self {
        let step = cells::step(sums, sums, false);
        Self { step, in_order: step[0] * step[1] / 2.0 }
    }

    fn append(&mut self, above: Self) {
        self.in_order += above.in_order + self.step[0] * above.step[1];
        self.step = from_fn(|class| self.step[class] + above.step[class]);
    }

    /// Their AUC, if they are all the rows that come to `whole`.
    fn auc(&self, whole: &Sums, exposed: bool) -> f64 {
        let [negatives, positives] = self.step;
        match cells::step(whole, whole, exposed)[0] > 0.0 {
            true => (self.in_order / positives / negatives).clamp(0.0, 1.0),
            false => f64::NAN,
        }
    }
}

#[derive(Clone, Copy, Debug, Zeroable, Pod)]
#[repr(C)]
struct Overall {
    rows: u64,
    /// For each class, Σ weight² × the powers 0, 1 and 2 of a placement less the tallies' AUC.
    powers: [[f64; 3]; 2],
    bins: [Joined; ECE_BINS],
}

/// What some adjacent ranges of score show.
#[derive(Clone, Debug)]
pub struct RangeSums {
    overall: Overall,
    /// Of all rows, and then of each segment.
    pairs: Vec<Pairs>,
    order: Vec<Stretch>,
}

impl Default for RangeSums {
    fn default() -> Self {
        Self { overall: Overall::zeroed(), pairs: vec![Pairs::default()], order: Vec::new() }
    }
}

impl RangeSums {
    /// Adds the ranges next above these.
    pub fn append(&mut self, above: &Self) {
        let (own, more) = (&mut self.overall, &above.overall);
        own.rows = own.rows.saturating_add(more.rows);
        let powers = own.powers.as_flattened_mut().iter_mut().zip(more.powers.as_flattened());
        powers.for_each(|(own, more)| *own += more);
        own.bins.iter_mut().zip(more.bins).for_each(|(own, more)| *own += more);
        add_each(&mut self.pairs, &above.pairs, Pairs::append);
        self.order.extend(&above.order);
    }

    /// The sums as bytes, for another machine.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = Writer::default();
        file.put::<u64, _>("overall", &[self.overall]);
        file.put::<f64, _>("pairs", &self.pairs);
        file.put::<u64, _>("order", &self.order);
        file.finish()
    }

    /// Reads such bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let file = Reader::open(bytes)?;
        let pairs = file.get::<f64, _>("pairs")?;
        file.require("pairs", !pairs.is_empty())?;
        Ok(Self { overall: file.get_one("overall")?, pairs, order: file.get::<u64, _>("order")? })
    }
}

impl Guide {
    /// A block of a part of the log for each range between `cuts`: of its base scores if it has
    /// them, and otherwise of its scores.
    pub fn pack(&self, log: &Log, cuts: &[f64]) -> Result<Vec<Vec<u8>>> {
        let segments = self.number(log)?;
        self.run(log, |rows| match log.base_score {
            None => pack::<SampleSums>(rows, &segments, cuts),
            Some(base_score) => {
                with_scores(rows, base_score)
                    .run(Domain::Label, Domain::Real, |rows| pack::<SampleSums>(rows, &[], cuts))
            }
        })
    }

    /// The sums of one range, from all its blocks.
    pub fn sum_range(&self, blocks: &[&[u8]], ranked: Ranked) -> Result<RangeSums> {
        let (range, whole) = (PackedRange::<SampleSums>::new(blocks)?, &self.whole);
        let (totals, centre) = (whole.step(&whole.sample.sums), whole.aucs[ranked as usize]);
        let ranks = Ranks::new(ECE_BINS, whole.sample.sums.weight);
        // Partly exposed rows have negatives of either sign, whose total says little of their
        // sizes.
        let negatives = if whole.exposed == 0 { totals[0] } else { whole.sample.sums.weight };
        let per_class = [negatives, totals[1]].map(|all| if all > 0.0 { 1.0 / all } else { 0.0 });
        let mut overall = Overall { rows: range.rows, ..Overall::zeroed() };
        let mut pairs = vec![Pairs::default(); self.catalogue.tuples.len() + 1];
        let (mut below, mut order, mut filled) = (range.below.sums, Vec::<Stretch>::new(), 0.0);
        range.for_each_score(|score, tied| {
            let mut sample = SampleSums::default();
            for &(segment, own) in tied {
                sample += own;
                if segment > 0 {
                    let pairs = pairs.get_mut(segment as usize).ok_or_else(changed)?;
                    pairs.append(Pairs::tied(&own.sums));
                }
            }
            pairs[0].append(Pairs::tied(&sample.sums));
            overall.bins[ranks.reached(below.weight)] += Joined::at(score, sample);

            let (step, upper) = (whole.step(&sample.sums), u64::of(score));
            let placed = placements(whole.step(&below), step, totals);
            let squares = [sample.negative_squares, sample.positive_squares];
            for ((powers, placed), square) in overall.powers.iter_mut().zip(placed).zip(squares) {
                let gap = placed - centre;
                let more = [square, square * gap, square * gap * gap];
                *powers = from_fn(|power| powers[power] + more[power]);
            }

            let share = step[0].abs() * per_class[0] + step[1] * per_class[1];
            filled += share;
            match order.last_mut() {
                Some(last) if filled <= STRETCH_SHARE => {
                    *last =
                        Stretch { upper, step: from_fn(|class| last.step[class] + step[class]) };
                }
                _ => {
                    order.push(Stretch { upper, step });
                    filled = share;
                }
            }
            below += sample.sums;
            Ok(())
        })?;
        Ok(RangeSums { overall, pairs, order })
    }
}

impl Draft {
    /// Makes exact what the sums of all ranges tell.
    pub fn add_ranges(&mut self, sums: RangeSums, ranked: Ranked) -> Result<()> {
        let RangeSums { overall, pairs, order } = sums;
        let mut total = Sums::default();
        overall.bins.iter().for_each(|bin| total += bin.sums());
        self.require_same(overall.rows, total, ranked)?;
        let auc = self.uncertain_auc(&overall, &pairs[0], ranked);
        self.orders[ranked as usize] = order;
        let findings = &mut self.findings;
        if ranked == Ranked::BaseScore {
            (findings.base_auc, findings.base_auc_bound) = (Some(auc), None);
            return Ok(());
        }
        findings.bins =
            cells::binned(overall.bins.into_iter().filter(|bin| bin.sums().weight > 0.0));
        findings.auc = auc;
        let ordered = &mut findings.whole.ordered;
        (ordered.auc, ordered.auc_bound) = (auc.value, None);
        ordered.ece = ece_of(findings.bins.iter().map(|bin| bin.sums.sample.sums));
        for (number, part) in &mut findings.segments {
            let pairs = pairs.get(*number as usize).ok_or_else(changed)?;
            let auc = pairs.auc(&part.totals.sample.sums, self.whole.exposed != 0);
            (part.ordered.auc, part.ordered.auc_bound) = (auc, None);
        }
        Ok(())
    }

    fn uncertain_auc(&self, overall: &Overall, pairs: &Pairs, ranked: Ranked) -> Uncertain {
        let whole = &self.whole;
        let auc = pairs.auc(&whole.sample.sums, whole.exposed != 0);
        let shift = auc - whole.aucs[ranked as usize];
        let factors = term_factors(whole.step(&whole.sample.sums), &whole.sample);
        // Rows that all had the root mean square of their class's terms would vary as much.
        let typical_term = |class: usize| {
            let [squares, first, second] = overall.powers[class];
            let mean_square = (second - 2.0 * shift * first) / squares + shift * shift;
            mean_square.max(0.0).sqrt() * factors[class]
        };
        let mut spread = Spread::default();
        spread.add_rows(&whole.sample, from_fn(typical_term));
        spread.around(auc)
    }
}
