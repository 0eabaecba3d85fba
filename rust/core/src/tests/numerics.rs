//! The vector logarithm and exponential, and the tally's cells.

use proptest::num::f64::{NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
use proptest::prelude::*;
use proptest::sample::select;

use super::{assert_within, config};
use crate::simd::math::{exp, ln, logit, sigmoid};
use crate::tally::Cells;

#[track_caller]
fn assert_ulps(found: f64, expected: f64, ulps: f64) {
    assert_within(found, expected, ulps * f64::EPSILON * expected.abs());
}

fn scores() -> impl Strategy<Value = f64> {
    let landmarks = select(&[0.0, 0.25, 0.5, 0.75, 1.0, 2.0, -0.5, -1.0, f64::MAX, f64::MIN]);
    let beside = (landmarks, 0..3u8).prop_map(|(x, side): (f64, _)| match side {
        0 => x,
        1 => x.next_up().min(f64::MAX),
        _ => x.next_down().max(f64::MIN),
    });
    let near_one = (0.0..54.0f64).prop_map(|bits| 1.0 - (-bits).exp2());
    prop_oneof![POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO, 0.0..1.0, near_one, beside]
}

fn cells() -> impl Strategy<Value = Cells> {
    select(&[3, 7, 13]).prop_map(|bits| Cells { bits })
}

proptest! {
    #![proptest_config(config(20_000))]

    #[test]
    fn ln_is_within_a_few_ulps(
        x in prop_oneof![POSITIVE | NORMAL, 0.5..2.0, 0.999_999..1.000_001],
    ) {
        assert_ulps(ln(x), x.ln(), 3.0);
    }

    #[test]
    fn exp_is_within_a_few_ulps(x in prop_oneof![-700.0..700.0, -1.0..1.0f64]) {
        assert_ulps(exp(x), x.exp(), 3.0);
    }

    #[test]
    fn sigmoid_undoes_logit(p in (-300.0..0.0f64).prop_map(|digits| 10f64.powf(digits))) {
        assert_ulps(sigmoid(logit(p)), p, 4.0 * (1.0 + p.ln().abs()));
    }

    #[test]
    fn cells_keep_order(cells in cells(), a in scores(), b in scores()) {
        assert!(cells.of(a.min(b)) <= cells.of(a.max(b)));
    }

    #[test]
    fn bounds_are_a_cells_least_and_greatest_score(cells in cells(), score in scores()) {
        let cell = cells.of(score);
        let (low, high) = cells.bounds(cell.try_into().unwrap());
        assert!(low <= score && score <= high, "{low:e} to {high:e}");
        assert_eq!((cells.of(low), cells.of(high)), (cell, cell));
        assert!(low == f64::MIN || cells.of(low.next_down()) < cell);
        assert!(high == f64::MAX || cells.of(high.next_up()) > cell);
    }

    #[test]
    fn cells_have_their_relative_width(cells in cells(), score in scores()) {
        let (low, high) = cells.bounds(cells.of(score) as u32);
        let size = if (0.5..=1.0).contains(&score) { 1.0 - score } else { score.abs() };
        let size = if size == 0.0 { 0.0 } else { size.max(f64::MIN_POSITIVE) };
        assert!(high - low <= size / f64::from(1 << cells.bits), "{low:e} to {high:e}");
    }
}

#[test]
fn the_ends_are_exact_or_finite() {
    assert_eq!([ln(1.0), exp(0.0), logit(0.5), sigmoid(0.0)], [0.0, 1.0, 0.0, 0.5]);
    assert_eq!([exp(1e9), exp(-1e9)], [exp(700.0), exp(-700.0)]);
    assert!(logit(0.0).is_finite() && logit(1.0).is_finite());
    assert!(logit(1f64.next_down()) < logit(1.0));
}
