//! Conversions that come late: which clicks have one by now, and what share is still to come.

mod clicks;
mod curve;
mod exponential;
mod gathered;
mod grid;
mod nonparametric;

pub use clicks::{Clicks, WindowLabels};
pub use curve::{DelayCurve, DelayMethod};

/// How far some groups' parameters vary around a common value, by the method of moments. Each group
/// gives its likelihood's slope there, that slope's variance by chance, and its curvature.
fn spread(groups: impl Iterator<Item = [f64; 3]> + Clone) -> f64 {
    /// A few groups that happen to agree must still be free to differ a little.
    const LEAST: f64 = 1e-3;
    const MOST: f64 = 100.0;
    (0..5).fold(1.0, |variance, _| {
        let (mut excess, mut gain) = (0.0, 0.0);
        for [slope, noise, curvature] in groups.clone() {
            let weight = (1.0 + variance * curvature).powi(-2);
            excess += weight * (slope * slope - noise);
            gain += weight * curvature * curvature;
        }
        if gain > 0.0 { (excess / gain).clamp(LEAST, MOST) } else { LEAST }
    })
}
