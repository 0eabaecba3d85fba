//! The solver's two closed forms, against the sums and derivatives that define them.

use proptest::collection::vec;
use proptest::prelude::*;

use super::Evidence;
use super::basis::Basis;
use super::likelihood::{Observation, Observations};
use super::matrix::{PARTS, Vector};
use super::prior::{Family, Hint};
use super::solver::Solver;
use super::term::Term;
use crate::tally::{SampleSums, Sampling, Sums};
use crate::tests::{assert_within, config};

fn sums_of(rows: f64) -> SampleSums {
    let sums = Sums { weight: rows, positives: rows / 2.0, predicted: 0.0 };
    SampleSums { sums, positive_squares: rows / 2.0, negative_squares: rows / 2.0 }
}

proptest! {
    #![proptest_config(config(40))]

    /// Three keys by four, with a cross: moving any effect either way must not gain.
    #[test]
    fn with_fixed_priors_the_fit_is_the_optimum(
        cells in vec((-2.0..2.0f64, 1.0..500.0f64, 0.0..1.0f64), 12 * 5),
    ) {
        let observe = |&(value, rows, rate): &(f64, f64, f64)| {
            Observation { value, rows, positives: rows * rate }
        };
        let observations = Observations::new(cells.chunks(5).map(|own| own.iter().map(observe)))
            .with_known(vec![-0.5; cells.len()]);
        let basis = Basis::new(cells.iter().map(|&(value, rows, _)| (value, rows)));
        let variances = Vector([0.3, 0.05, 0.02, 0.1]);
        let mut solver = Solver::new(observations, basis, Vector::default(), variances, [None; 4]);
        let evidence = Evidence::new(Sampling::of(&[sums_of(10.0)]), &sums_of(120.0));
        for group_of in [|s: u32| s / 4, |s| s % 4, |s| s] {
            let groups = (0..12).map(group_of).collect();
            let term = Term::new(groups, &[sums_of(10.0); 12], evidence, [None; 4], variances);
            solver.terms.push(term);
        }
        solver.chains = vec![vec![0, 2], vec![1, 2]];
        prop_assert!(solver.settle(1e-7).unwrap());

        for term in &solver.terms {
            for (number, group) in (0..).zip(&term.groups) {
                for part in 0..PARTS {
                    let mut unit = Vector::default();
                    unit[part] = 1.0;
                    let is_own = |i: &usize| term.group_of_segment[i / 5] == number;
                    let own = cells.iter().enumerate().filter(|(i, _)| is_own(i));
                    let gradient = own.map(|(i, &(value, rows, rate))| {
                        let logit = basis.effect(solver.totals[i / 5]).at(basis.zones, value) - 0.5;
                        let height = basis.effect(unit).at(basis.zones, value);
                        rows * (rate - 1.0 / (1.0 + (-logit).exp())) * height
                    });
                    assert_within(gradient.sum(), group.effect[part] / variances[part], 1e-3);
                }
            }
        }
    }

    /// A group that the data say nothing of changes nothing, so both ways to a lone group agree.
    #[test]
    fn one_group_is_shrunk_alike_alone_and_among_silent_ones(
        z in -6.0..6.0f64,
        information in 1.0..1e4f64,
        silent in 1..200usize,
    ) {
        let family = Family::new(0.5, 0.2);
        let hint = Hint { score: z * information.sqrt(), information };
        let mut hints = vec![Hint::default(); silent];
        hints.insert(silent / 2, hint);
        let among = hint.effect(family.variances(&hints).unwrap()[silent / 2]);
        let alone = hint.effect(family.variances(&[hint]).unwrap()[0]);
        assert_within(among, alone, 0.03 * (z / information.sqrt()).abs());
    }
}

#[test]
fn many_groups_reveal_their_variance() {
    // The scores are spread evenly over a normal distribution, by the Box-Muller transform.
    for (variance, information) in [(0.0, 50.0), (0.01, 100.0), (0.25, 4.0)] {
        let spread = f64::sqrt(information * (1.0 + information * variance));
        let hint = |i: u32| {
            let (angle, rank) = (f64::from(i) * 2.399_963, (f64::from(i) + 0.5) / 4000.0);
            Hint { score: spread * (-2.0 * rank.ln()).sqrt() * angle.cos(), information }
        };
        let hints: Vec<Hint> = (0..4000).map(hint).collect();
        let found = Family::new(0.5, 0.2).variances(&hints).unwrap();
        assert_within(found.iter().sum::<f64>() / 4000.0, variance, 0.2 * variance + 3e-4);
    }
}
