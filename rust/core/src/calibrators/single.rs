//! The calibrators that fit one function of the score, with no segments.

use super::{Isotonic, Learner, Method, beta, ilps, prior, sigmoid, sir};
use crate::model::Part;
use crate::{Model, Result, Rows};

/// A calibrator and its settings.
#[derive(Clone, Debug)]
pub enum Single {
    /// Exact isotonic regression.
    Isotonic(Isotonic),
    /// What a [`Learner`] makes of the rows as one batch.
    Learned(Method),
    /// Platt scaling of a probability's logit.
    Platt,
    /// Platt scaling of any finite score.
    PlattOnScore,
    /// Beta calibration.
    Beta,
    /// The correction for this share of negatives kept in training, or for an estimate of it.
    PriorCorrection(Option<f64>),
    /// Smoothed isotonic regression.
    Sir {
        /// The weight of a bin.
        bin_size: f64,
    },
    /// Isotonic line-plot scaling.
    Ilps,
}

impl Single {
    /// The model of `rows`.
    pub fn fit(&self, rows: &Rows) -> Result<Model> {
        let (part, converged) = self.fit_part(rows)?;
        Ok(Model::of_part(part)?.with_converged(converged))
    }

    /// The fit, and whether it converged.
    pub(super) fn fit_part(&self, rows: &Rows) -> Result<(Part, bool)> {
        match self {
            Self::Isotonic(settings) => Ok((settings.fit_part(rows)?, true)),
            Self::Learned(method) => {
                let (_, model) = Learner::fit(method.clone(), rows, &[], None)?;
                let converged = model.converged();
                Ok((model.into_part(), converged))
            }
            Self::Platt => sigmoid::fit_logits(rows),
            Self::PlattOnScore => sigmoid::fit_scores(rows),
            Self::Beta => beta::fit(rows),
            Self::PriorCorrection(given) => Ok((prior::fit(*given, rows)?, true)),
            Self::Sir { bin_size } => Ok((sir::fit(*bin_size, rows)?, true)),
            Self::Ilps => ilps::fit(rows),
        }
    }
}
