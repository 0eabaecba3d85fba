//! Properties checked against naive oracles. `tuned` lowers every threshold here, so a few hundred
//! rows reach the paths meant for millions. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` widen a run.

mod by_segment;
mod calibration;
mod curves;
mod diagnostics;
mod files;
mod isotonic;
mod key_columns;
mod laws;
mod logs;
mod numerics;
mod oracle;
mod pooled;
mod ranking;
mod refusals;
mod reports;
mod store;
mod tallies;

use proptest::test_runner::{Config, RngSeed};

use crate::report::{self, Report};
use crate::{Column, Keys, Model, Result, Rows};

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Asserts that two numbers differ by at most `allowed`, or are the same infinity, or both NaN.
#[track_caller]
fn assert_within(found: f64, expected: f64, allowed: f64) {
    let same = found == expected || (found.is_nan() && expected.is_nan());
    let near = expected.is_finite() && (found - expected).abs() <= allowed;
    assert!(same || near, "found {found:e}, expected {expected:e}");
}

/// Asserts that two numbers agree to the rounding of a few hundred terms.
#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert_within(found, expected, 1e-12 * expected.abs());
}

fn evaluate(rows: &Rows, group: Option<&Keys>, segments: &[Keys]) -> Result<Report> {
    let groups = group.map_or(&[][..], std::slice::from_ref);
    report::evaluate(&report::Log { groups, segments, ..report::Log::new(rows) })
}

fn predict(model: &Model, scores: &[f64], segments: &[Keys]) -> Vec<f64> {
    let mut output = vec![0.0; scores.len()];
    model.predict(&Column::new("score", scores), segments, &mut output).unwrap();
    output
}
