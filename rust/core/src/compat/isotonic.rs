//! An isotonic fit as the fewest knots that describe it.

use crate::calibrators::Isotonic;
use crate::{Float, Result, Rows};

/// The scores and the values of the fit's knots, less the inner ones that are level with both
/// neighbours once rounded to `T`.
pub fn isotonic_knots<T: Float + PartialEq>(
    settings: &Isotonic,
    rows: &Rows,
) -> Result<(Vec<T>, Vec<T>)> {
    // A regression on a feature of 0s and 1s is no mistake here.
    let model = settings.fit(&rows.never_swapped())?;
    let (mut scores, mut values) = (Vec::new(), Vec::new());
    for [score, value] in model.knots() {
        let value = T::nearest(value);
        if values.ends_with(&[value; 2]) {
            scores.pop();
            values.pop();
        }
        scores.push(T::nearest(score));
        values.push(value);
    }
    Ok((scores, values))
}
