//! The quick correction: how far the latest rows lie from a fitted model, overall and by key.
//!
//! Each recent tally in turn, the slowest first, corrects what those before it left. The shifts are
//! shrunk like any other effect, so a tally with nothing new to say adds next to nothing.

use super::Evidence;
use super::basis::Basis;
use super::layout::{Crosses, Layout};
use super::likelihood::Observations;
use super::matrix::Vector;
use super::prior::{Families, Family};
use super::segments::levels;
use super::solver::{SETTLED, Solver};
use super::term::Term;
use crate::Result;
use crate::calibrators::segment_tally::SegmentTally;
use crate::model::Shifts;
use crate::tally::{by_segment, total};

const OVERALL: Family = Family::new(0.7, 0.15);
const OF_KEYS: Family = Family::new(0.7, 0.12);
/// The overall shift is fitted under this variance before any prior is learned.
const FIRST_VARIANCES: Vector = Vector([0.02, 0.0, 0.0, 0.0]);

fn only_level(family: Family) -> Families {
    [Some(family), None, None, None]
}

/// The shifts that the recent rows of `tally` call for, if it keeps any, from a model whose logit
/// `logit_of` gives for a segment's number and a score; and whether their fit converged.
pub(in crate::calibrators) fn recent_shifts(
    tally: &SegmentTally,
    logit_of: impl Fn(u32, f64) -> f64,
) -> Result<Option<(Shifts, bool)>> {
    if tally.recent.is_empty() {
        return Ok(None);
    }
    let dictionaries = tally.segments.fields.dictionaries.iter();
    let by_field = dictionaries.map(|keys| vec![0.0; keys.code_count()]).collect();
    let (mut shifts, mut converged) = (Shifts { overall: 0.0, by_field }, true);
    for position in (0..tally.recent.len()).filter(|&at| !tally.recent[at].is_empty()) {
        converged &= add_shifts(tally, position, &logit_of, &mut shifts)?;
    }
    Ok(Some((shifts, converged)))
}

fn add_shifts(
    tally: &SegmentTally,
    position: usize,
    logit_of: impl Fn(u32, f64) -> f64,
    shifts: &mut Shifts,
) -> Result<bool> {
    let recent = &tally.recent[position];
    let cells = recent.in_order();
    let (overall, sums) = (total(&cells), by_segment(&cells).map(total).collect::<Vec<_>>());
    let evidence = Evidence::new(tally.recent_sampling(position, &sums), &overall);
    let logits = cells.iter().map(|cell| {
        let so_far = shifts.total(tally.segments.tuples.codes(cell.segment));
        logit_of(cell.segment, recent.mean_score(cell)) + so_far
    });
    let observe = |cell| evidence.observe(0.0, cell);
    let observations = Observations::new(by_segment(&cells).map(|own| own.iter().map(observe)))
        .with_known(logits.collect());
    let (none, basis) = (Vector::default(), Basis::of_lines());
    let mut solver = Solver::new(observations, basis, none, FIRST_VARIANCES, only_level(OVERALL));

    let numbers: Vec<u32> = by_segment(&cells).map(|own| own[0].segment).collect();
    let layout = Layout::new(&tally.segments, &numbers, &Crosses::Listed(Vec::new()))?;
    let families = only_level(levels(OF_KEYS, overall.sums.rate()));
    let term = |groups| Term::new(groups, &sums, evidence, families, none);
    solver.terms = layout.groups.into_iter().map(term).collect();
    if !solver.terms.is_empty() {
        solver.chains = (0..solver.terms.len()).map(|term| vec![term]).collect();
    }
    let converged = solver.learn(SETTLED, |_, _| Ok(()))?;

    shifts.overall += solver.base()[0];
    for ((field, keys), term) in layout.keys.iter().zip(&solver.terms) {
        for (&code, group) in keys.all_codes().iter().zip(&term.groups) {
            shifts.by_field[field[0]][code as usize] += group.effect[0];
        }
    }
    Ok(converged)
}
