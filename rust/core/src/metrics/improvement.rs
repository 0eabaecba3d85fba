//! One AUC against another.

use crate::{Error, Result};

/// RelaImpr (Zhou et al. 2018): (`auc` − ½) / (`base_auc` − ½) − 1, so 0.06 is a gain of 6%.
/// NaN unless the base is better than chance, since below that the sign would be reversed.
pub fn relative_improvement(auc: f64, base_auc: f64) -> Result<f64> {
    for (name, value) in [("auc", auc), ("base_auc", base_auc)] {
        if !value.is_nan() && !(0.0..=1.0).contains(&value) {
            return Err(Error::Invalid(format!("{name} must lie in [0, 1]; got {value:?}")));
        }
    }
    Ok(if base_auc > 0.5 { (auc - base_auc) / (base_auc - 0.5) } else { f64::NAN })
}
