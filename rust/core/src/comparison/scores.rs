//! Several scores on the same rows. Their errors largely cancel, so differences are paired: the
//! error of a difference is found from the differences of the rows' terms.

use crate::Result;
use crate::columns::{BLOCK, Block, Column, Domain, Exposed, Rows};
use crate::error::same_length;
use crate::keys::{GroupIds, Keys};
use crate::metrics::class_losses;
use crate::report::{Log, Rankings, Report, measure_whole, with_scores};
use crate::uncertainty::{Errors, Influence, Spread, Uncertain, correct_for_number};

/// A figure whose difference is tested.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each is the metric of its name")]
pub enum Figure {
    Auc,
    Gauc,
    LogLoss,
    NormalizedEntropy,
    Brier,
    Pcoc,
}

/// One figure of one challenger, less the baseline's.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    /// The challenger's position among the reports, where the baseline's is 0.
    pub score: usize,
    /// What is compared.
    pub figure: Figure,
    /// The difference and its standard error.
    pub difference: Uncertain,
    /// Of the test that there is none, with Holm's correction for the number of challengers.
    pub p_value: f64,
}

/// Some scores, each against the first.
pub struct Comparison {
    /// The report on each score.
    pub reports: Vec<Report>,
    /// By challenger, and then by figure.
    pub differences: Vec<Difference>,
}

/// Compares each of `challengers` with the scores of `rows`. The columns in `groups` together name
/// each row's group, whose rows need not be independent.
pub fn compare(rows: &Rows, challengers: &[Column], groups: &[Keys]) -> Result<Comparison> {
    for challenger in challengers {
        same_length(challenger.extent(), rows.score.extent())?;
    }
    let ids = Log { groups, ..Log::new(rows) }.group_ids()?;
    rows.exposed(Exposed::Once).run(Domain::Label, Domain::Probability, |rows| {
        let (report, baseline) = measure_whole(rows, ids.as_ref())?;
        let (mut reports, mut differences) = (vec![report], Vec::new());
        for (score, challenger) in (1..).zip(challengers) {
            let (report, ranked) = measure_whole(&with_scores(rows, challenger), ids.as_ref())?;
            let found = differences_of(rows, ids.as_ref(), &baseline, (challenger, &ranked))?;
            differences.extend(found.into_iter().map(|(figure, difference)| Difference {
                score,
                figure,
                difference,
                p_value: difference.p_value(),
            }));
            reports.push(report);
        }
        let figures = differences.len() / challengers.len().max(1);
        for figure in 0..figures {
            let tests = differences.iter_mut().skip(figure).step_by(figures);
            correct_for_number(tests.map(|difference| &mut difference.p_value));
        }
        Ok(Comparison { reports, differences })
    })
}

fn differences_of(
    rows: &Rows,
    ids: Option<&GroupIds>,
    old: &Rankings,
    (scores, new): (&Column, &Rankings),
) -> Result<Vec<(Figure, Uncertain)>> {
    let (sums, entropy) = (old.totals.sample.sums, old.totals.base_entropy());
    let (rate, per_weight, per_positive) =
        (sums.observed(), 1.0 / sums.weight, 1.0 / sums.positives);
    let loss = new.totals.log_loss() - old.totals.log_loss();
    let brier = new.totals.brier() - old.totals.brier();
    let pcoc = new.totals.sample.sums.pcoc() - sums.pcoc();
    // The entropy that divides the loss moves with the rate, at this relative slope.
    let (entropy_slope, per_entropy) = (((1.0 - rate) / rate).ln() / entropy, 1.0 / entropy);

    let describe = |block: &Block, influences: &mut [Influence<0, 5>]| {
        let (old_scores, new_scores) = (block.scores(), &mut [0.0; BLOCK][..block.len]);
        scores.read(block.start, new_scores, Domain::Probability)?;
        let mut losses = [[[0.0; BLOCK]; 2]; 2];
        for (losses, scores) in losses.iter_mut().zip([old_scores, new_scores]) {
            class_losses(scores, false, &mut losses[0]);
            class_losses(scores, true, &mut losses[1]);
        }
        let placed = old.placements.terms(block.start).zip(new.placements.terms(block.start));
        for (i, (influence, (old_auc, new_auc))) in influences.iter_mut().zip(placed).enumerate() {
            let (change, total) = (new_scores[i] - old_scores[i], new_scores[i] + old_scores[i]);
            for (class, label) in [0.0, 1.0].into_iter().enumerate() {
                let loss_term = (losses[1][class][i] - losses[0][class][i] - loss) * per_weight;
                let terms = [
                    new_auc[class] - old_auc[class],
                    loss_term,
                    (loss_term - loss * entropy_slope * (label - rate) * per_weight) * per_entropy,
                    (change * (total - 2.0 * label) - brier) * per_weight,
                    (change - pcoc * label) * per_positive,
                ];
                influence.terms.iter_mut().zip(terms).for_each(|(both, term)| both[class] = term);
            }
        }
        Ok(())
    };
    let spreads = Errors::measure(rows, (ids, sums.weight), [], describe)?.figures;
    let values = [
        (Figure::Auc, new.placements.auc - old.placements.auc),
        (Figure::LogLoss, loss),
        (Figure::NormalizedEntropy, loss / entropy),
        (Figure::Brier, brier),
        (Figure::Pcoc, pcoc),
    ];
    let mut differences: Vec<_> = (values.into_iter().zip(spreads))
        .map(|((figure, value), spread)| (figure, spread.around(value)))
        .collect();
    if ids.is_some() {
        let gains =
            old.groups.iter().zip(&new.groups).map(|(old, new)| (old.weight, new.auc - old.auc));
        differences.insert(1, (Figure::Gauc, Spread::mean(gains)));
    }
    Ok(differences)
}
