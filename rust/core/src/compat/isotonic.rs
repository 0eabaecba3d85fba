//! An isotonic fit as the fewest knots that describe it.

use crate::calibrators::Isotonic;
use crate::{Column, Error, Float, Result, Rows};

/// The scores and the values of the fit's knots, less the inner ones that are level with both
/// neighbours once rounded to `T`.
pub fn isotonic_knots<T: Float + PartialEq>(
    settings: &Isotonic,
    rows: &Rows,
) -> Result<(Vec<T>, Vec<T>)> {
    let (model, shift) = match settings.fit(rows) {
        // A regression on a feature of 0s and 1s is no mistake here, so move it out of suspicion.
        Err(Error::Swapped { .. }) => {
            let shifted: Vec<_> = rows.score.to_doubles()?.iter().map(|x| x + 2.0).collect();
            let shifted = Column::new(rows.score.name(), &shifted[..]);
            (settings.fit(&Rows::new(rows.label, &shifted).with_weights(rows.weight))?, 2.0)
        }
        model => (model?, 0.0),
    };
    let (mut scores, mut values) = (Vec::new(), Vec::new());
    for [score, value] in model.knots() {
        let value = T::nearest(value);
        if values.ends_with(&[value; 2]) {
            scores.pop();
            values.pop();
        }
        scores.push(T::nearest(score - shift));
        values.push(value);
    }
    Ok((scores, values))
}
