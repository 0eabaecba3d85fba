//! A prediction taken apart: what each term adds, and how many rows are behind it.

use crate::calibrators::segment_tally::SegmentTally;
use crate::keys::TypedKey;
use crate::model::{Effect, Model};
use crate::simd::math::{exp, logit};
use crate::tally::{SampleSums, Sums, Tally, by_segment, total};
use crate::{Error, Result};

/// One step from a raw score to its prediction.
#[derive(Clone, Debug)]
pub struct Contribution {
    /// "overall", a field, or the fields of a cross; "slope floor"; or one of the first two after
    /// "recent".
    pub term: String,
    /// The weight of the rows that share the term's keys.
    pub rows: f64,
    /// The weight of their positives.
    pub positives: f64,
    /// What the term adds to the logit.
    pub shift: f64,
    /// The rate once it and the terms before it are added.
    pub rate: f64,
}

/// The sums of the segments of `cells` that have the given `codes` in each list of fields.
fn sums_sharing(
    tally: &SegmentTally,
    cells: &Tally<SampleSums>,
    codes: &[u32],
    terms: &[Vec<usize>],
) -> Vec<Sums> {
    let mut sums = vec![Sums::default(); terms.len()];
    for own in by_segment(&cells.in_order()) {
        let theirs = tally.segments.tuples.codes(own[0].segment);
        let shares = |fields: &[usize]| fields.iter().all(|&field| theirs[field] == codes[field]);
        let own = total(own).sums;
        sums.iter_mut()
            .zip(terms)
            .filter(|(_, term)| shares(term))
            .for_each(|(sums, _)| *sums += own);
    }
    sums
}

/// See [`crate::calibrators::Learner::explain`].
pub(in crate::calibrators) fn explain(
    tally: &SegmentTally,
    model: &Model,
    key: &[TypedKey],
    score: Option<f64>,
) -> Result<(f64, Vec<Contribution>)> {
    // This refuses a bad score or key.
    model.predict_one(score.unwrap_or(0.5), key)?;
    let (curve, effects) = model
        .effects()
        .ok_or_else(|| Error::Invalid("the model has no effects to explain".into()))?;
    let names = &effects.fields.names;
    if *names != tally.segments.fields.names {
        return Err(Error::Invalid("the model was not fitted on these rows".into()));
    }
    let (codes, tally_codes) = (effects.fields.codes(key)?, tally.segments.fields.codes(key)?);

    let mut terms = vec![(Vec::new(), effects.base)];
    let of_fields = effects.by_field.iter().enumerate();
    terms.extend(of_fields.map(|(field, own)| (vec![field], own[codes[field] as usize])));
    let of_crosses = effects.crosses.iter();
    terms.extend(of_crosses.map(|c| (c.fields.clone(), c.effects[c.number(&codes) as usize])));

    let mut fields: Vec<_> = terms.iter().map(|(fields, _)| fields.clone()).collect();
    fields.push((0..names.len()).collect());
    let mut sums = sums_sharing(tally, &tally.by_segment, &tally_codes, &fields);
    sums[0] = tally.by_score.total().sums;
    let own = sums[terms.len()];
    let score = score.unwrap_or(if own.weight > 0.0 { own } else { sums[0] }.mean_score().min(1.0));

    let value = curve.at(logit(score));
    let name = |fields: &[usize]| match fields {
        [] => "overall".into(),
        _ => fields.iter().map(|&field| &*names[field]).collect::<Vec<_>>().join(" × "),
    };
    let mut steps: Vec<(String, Sums, f64)> = (terms.iter().zip(&sums))
        .map(|((fields, effect), &sums)| (name(fields), sums, effect.at(effects.zones, value)))
        .collect();
    steps[0].2 -= logit(score);
    let floor = effects.logit(&codes, value) - effects.total(&codes).at(effects.zones, value);
    if floor != 0.0 {
        steps.push(("slope floor".into(), own, floor));
    }
    if let (Some(shifts), Some(recent)) = (&effects.recent, tally.recent.first()) {
        let of_fields = shifts.by_field.iter().zip(codes).map(|(own, code)| own[code as usize]);
        let sums = sums_sharing(tally, recent, &tally_codes, &fields[..=names.len()]);
        for (term, shift) in std::iter::once(shifts.overall).chain(of_fields).enumerate() {
            steps[term].2 -= shift;
            steps.push((format!("recent {}", name(&fields[term])), sums[term], shift));
        }
    }

    let (scale, mut so_far) = (tally.by_score.factors().weight, logit(score));
    let (mut last_rate, exact_logit) = (score, |rate: f64| (rate / (1.0 - rate)).ln());
    let contribution = |(term, sums, mut shift): (String, Sums, f64)| {
        so_far += shift;
        let rate = Effect::rate_at_odds_against(exp(-so_far));
        if score == 0.0 || score == 1.0 {
            // The terms are then far beyond the least or greatest rate, and may move nothing.
            shift = exact_logit(rate) - exact_logit(std::mem::replace(&mut last_rate, rate));
        }
        Contribution {
            term,
            rows: sums.weight / scale,
            positives: sums.positives / scale,
            shift,
            rate,
        }
    };
    Ok((score, steps.into_iter().map(contribution).collect()))
}
