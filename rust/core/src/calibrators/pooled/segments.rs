//! The fit of the curve together with the effects of fields and crosses.
//!
//! The curve is first fitted to all rows alike, and so takes on bends that come only from which
//! segments have which scores. Once the effects are roughly known it is fitted again, net of them.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::curve::{self, Shape};
use super::layout::{Crosses, Layout, chains};
use super::likelihood::Observations;
use super::matrix::Vector;
use super::prior::{Families, Family};
use super::solver::{ROUGH, SETTLED, Solver};
use super::term::Term;
use super::{Evidence, solver_on};
use crate::Result;
use crate::calibrators::segment_tally::{SEGMENT_CELLS, SegmentTally};
use crate::keys::{Fields, Tuples};
use crate::model::{Cross, Effect, Effects};
use crate::simd::math::sigmoid;
use crate::tally::{SampleSums, Tallied, by_segment, total};

/// A cross is dropped as soon as its effects are worth less log likelihood than this.
const LEAST_WORTH: f64 = 0.02;
/// The fields' levels are fitted under this variance before any prior is learned.
const FIRST_VARIANCES: Vector = Vector([0.04, 0.0, 0.0, 0.0]);

/// Each term's fields, and the combinations of their keys that are its groups.
type TermKeys = Vec<(Vec<usize>, Tuples)>;

/// The family of the level of a field's keys, in a log with this rate.
pub(super) fn levels(family: Family, rate: f64) -> Family {
    let skew = 1.0 - 2.0 * rate;
    family.of_counts(skew, 0.15 * skew * skew)
}

/// What is believed of a field's level, tilt, bend and wave; or of one of `crosses` crosses'.
fn families(rate: f64, crosses: Option<usize>) -> Families {
    const LEVEL: Family = Family::new(0.6, 0.22);
    let shape = |chance, spread| Family::new(chance, spread).of_counts(0.0, 0.75);
    let [tilt, bend, wave] = [shape(0.5, 0.08), shape(0.3, 0.1), shape(0.2, 0.1)];
    let Some(count) = crosses else { return [levels(LEVEL, rate), tilt, bend, wave].map(Some) };
    // The few rows of a combination are often one visit, whose likeness will not last.
    // Near a rate of one half, a wide prior also leaves unseen combinations overconfident.
    let level = LEVEL.of_counts(1.0 - 2.0 * rate, 0.25 + 2.0 * rate * (1.0 - rate));
    // The more crosses there are, the more will look real by chance.
    [level, tilt, bend, wave].map(|family| Some(family.lessened(0.6 / (count as f64).sqrt(), 0.8)))
}

pub(super) fn fit(tally: &SegmentTally, crosses: &Crosses) -> Result<(Shape, Effects)> {
    let (score_cells, cells) = (tally.by_score.in_order(), tally.by_segment.in_order());
    let (overall, sums) = (total(&score_cells), by_segment(&cells).map(total).collect::<Vec<_>>());
    let evidence = Evidence::new(tally.sampling(&sums), &overall);
    let place_cells = |solver: &mut Solver, shape: &Shape| {
        let value = shape.for_wider_cells(&tally.by_score, &score_cells, SEGMENT_CELLS);
        for (observation, cell) in solver.observations.cells.iter_mut().zip(&*cells) {
            observation.value = value(cell.cell, tally.by_segment.mean_score(cell));
        }
    };

    let shape = curve::fit(&tally.by_score, &score_cells, evidence, |_| 0.0)?;
    let observe = |cell| evidence.observe(0.0, cell);
    let observations = Observations::new(by_segment(&cells).map(|own| own.iter().map(observe)));
    let mut solver = solver_on(&shape, observations);
    place_cells(&mut solver, &shape);

    let numbers: Vec<u32> = by_segment(&cells).map(|own| own[0].segment).collect();
    let Layout { mut keys, groups } = Layout::new(&tally.segments, &numbers, crosses)?;
    let (field_count, rate) = (tally.segments.fields.len(), overall.sums.rate());
    for (term, groups) in groups.into_iter().enumerate() {
        let (crosses, variances) = match term < field_count {
            true => (None, FIRST_VARIANCES),
            false => (Some(keys.len() - field_count), Vector::default()),
        };
        solver.terms.push(Term::new(groups, &sums, evidence, families(rate, crosses), variances));
    }
    drop(sums);
    solver.chains = chains_of(&keys[..field_count]);
    solver.settle(ROUGH)?;
    solver.chains = chains_of(&keys);
    solver.learn(ROUGH / 2.0, |solver, worth| drop_idle_crosses(solver, &mut keys, worth))?;

    let known = added_by_effects(&solver, &cells);
    let mut shape = curve::fit(&tally.by_score, &score_cells, evidence, known)?;
    place_cells(&mut solver, &shape);
    solver.recentre(shape.centre);
    shape.converged &= solver
        .learn(SETTLED, |solver, worth| drop_idle_crosses(solver, &mut keys, worth))?
        & solver.hold_floor()?;
    Ok((shape, effects(&solver, tally.segments.fields.clone(), keys)))
}

fn chains_of(keys: &[(Vec<usize>, Tuples)]) -> Vec<Vec<usize>> {
    chains(&keys.iter().map(|(fields, _)| &fields[..]).collect::<Vec<_>>())
}

/// Leaving out the crosses that do nothing makes both the fit and its predictions quicker.
fn drop_idle_crosses(solver: &mut Solver, keys: &mut TermKeys, worth: &[f64]) -> Result<()> {
    let count = keys.len();
    for term in (0..count).rev() {
        if keys[term].0.len() > 1 && worth[term] < LEAST_WORTH {
            keys.remove(term);
            solver.terms.remove(term);
        }
    }
    if keys.len() < count {
        solver.chains = chains_of(keys);
        solver.refresh()?;
    }
    Ok(())
}

/// For a score, how far the segments' own effects move the logit of all the rows in its cell.
fn added_by_effects(solver: &Solver, cells: &[Tallied<SampleSums>]) -> impl Fn(f64) -> f64 + use<> {
    let (basis, base) = (solver.basis, solver.basis.effect(solver.base()));
    // The positives and the negatives that are expected with those effects, and without.
    let mut expected: HashMap<u32, [f64; 4], FixedState> = HashMap::default();
    for (segment, &total) in solver.totals.iter().enumerate() {
        let effect = basis.effect(total);
        for i in solver.observations.of_segment(segment) {
            let observation = solver.observations.cells[i];
            let [with, without] = [effect, base].map(|one| one.at(basis.zones, observation.value));
            let sums = expected.entry(cells[i].cell).or_default();
            for (sum, logit) in sums.iter_mut().zip([with, -with, without, -without]) {
                *sum += observation.rows * sigmoid(logit);
            }
        }
    }
    move |score| {
        let sums = expected.get(&(SEGMENT_CELLS.of(score) as u32));
        let added = sums.map(|[a, b, c, d]| (a.ln() - b.ln()) - (c.ln() - d.ln()));
        added.filter(|added| added.is_finite()).unwrap_or(0.0)
    }
}

fn effects(solver: &Solver, fields: Fields, keys: TermKeys) -> Effects {
    let (basis, mut crosses) = (solver.basis, Vec::new());
    let mut by_field: Vec<_> =
        fields.dictionaries.iter().map(|keys| vec![Effect::default(); keys.code_count()]).collect();
    for ((crossed, tuples), term) in keys.into_iter().zip(&solver.terms) {
        let effects = term.groups.iter().map(|group| basis.effect(group.effect));
        if let [field] = crossed[..] {
            for (&code, effect) in tuples.all_codes().iter().zip(effects) {
                by_field[field][code as usize] = effect;
            }
        } else {
            let effects = std::iter::once(Effect::default()).chain(effects).collect();
            crosses.push(Cross { fields: crossed, tuples, effects });
        }
    }
    let base = basis.effect(solver.base());
    Effects { fields, zones: basis.zones, base, by_field, crosses, recent: None }
}
