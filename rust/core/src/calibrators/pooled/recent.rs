//! The quick correction: how far the latest rows lie from a fitted model, overall and by key.

use super::basis::Basis;
use super::layout::{Crosses, Layout};
use super::likelihood::{Observation, Observations};
use super::matrix::Vector;
use super::prior::Family;
use super::segments::levels;
use super::solver::{SETTLED, Solver};
use super::term::Term;
use super::{Evidence, by_segment, knob, total};
use crate::Result;
use crate::calibrators::segment_tally::SegmentTally;
use crate::model::Shifts;
use crate::tally::SampleSums;

/// The shifts that the recent rows of `tally` call for, if it keeps any, from a model whose logit
/// `logit_of` gives for a segment's number and a score. They are shrunk like any other effect.
pub(in crate::calibrators) fn recent_shifts(
    tally: &SegmentTally,
    logit_of: impl Fn(u32, f64) -> f64,
) -> Result<Option<Shifts>> {
    let Some(recent) = tally.recent.as_ref().filter(|recent| !recent.is_empty()) else {
        return Ok(None);
    };
    let cells = recent.in_order();
    let (overall, sums) =
        (total(&cells), by_segment(&cells).map(total).collect::<Vec<SampleSums>>());
    let mut evidence = Evidence::new(&overall, &sums);
    let rho = knob("RHO", 1.0);
    let plain = evidence;
    evidence.unit *= rho;
    let observations = Observations::new(by_segment(&cells).map(|own| {
        own.iter().map(|cell| Observation {
            known: logit_of(cell.segment, recent.mean_score(cell)),
            ..evidence.observe(0.0, cell)
        })
    }));
    let level = |family| [Some(family), None, None, None];
    let (none, variances) = (Vector::default(), Vector([0.02, 0.0, 0.0, 0.0]));
    let overall_family = Family::new(knob("RP0", 0.7), knob("RS0", 0.15));
    let mut solver =
        Solver::new(observations, Basis::of_lines(), none, variances, level(overall_family));

    let numbers: Vec<u32> = by_segment(&cells).map(|own| own[0].segment).collect();
    let layout = Layout::new(&tally.segments, &numbers, &Crosses::Listed(Vec::new()))?;
    let family = levels(Family::new(knob("RP", 0.6), knob("RS", 0.12)), overall.sums.observed());
    let term = |groups| Term::new(groups, &sums, plain, level(family), none);
    solver.terms = layout.groups.into_iter().map(term).collect();
    if !solver.terms.is_empty() {
        solver.chains = (0..solver.terms.len()).map(|term| vec![term]).collect();
    }
    solver.learn(SETTLED, |_, _| Ok(()))?;

    let dictionaries = &tally.segments.fields.dictionaries;
    let mut by_field: Vec<_> =
        dictionaries.iter().map(|keys| vec![0.0; keys.code_count()]).collect();
    for ((field, keys), term) in layout.keys.iter().zip(&solver.terms) {
        for (&code, group) in keys.all_codes().iter().zip(&term.groups) {
            by_field[field[0]][code as usize] = group.effect[0];
        }
    }
    Ok(Some(Shifts { overall: solver.base()[0], by_field }))
}
