//! The CORP decomposition of a proper score (Dimitriadis, Gneiting and Jordan 2021).

use super::{DEFAULT_EPS, base_entropy, brier, log_loss, on_probabilities};
use crate::Result;
use crate::columns::Rows;
use crate::pava::isotonic_pools;
use crate::ranking::Detail;

/// A proper score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// See [`brier`].
    Brier,
    /// See [`log_loss`], with [`DEFAULT_EPS`].
    Log,
}

impl Loss {
    /// The total loss of rows that are all given their own rate.
    fn of_own_rate(self, weight: f64, positives: f64) -> f64 {
        let rarer = positives.min(weight - positives) / weight;
        match self {
            _ if rarer <= 0.0 => 0.0,
            Self::Brier => weight * rarer * (1.0 - rarer),
            Self::Log => weight * base_entropy(rarer),
        }
    }
}

/// A mean loss as miscalibration − discrimination + uncertainty. None is negative.
#[derive(Clone, Copy, Debug)]
pub struct Decomposition {
    /// The mean loss of the scores.
    pub loss: f64,
    /// What the isotonic fit of the labels on the scores saves of that.
    pub miscalibration: f64,
    /// What that fit saves of the uncertainty.
    pub discrimination: f64,
    /// The mean loss of always predicting these rows' own rate.
    pub uncertainty: f64,
}

/// Splits the mean loss by way of the isotonic fit.
pub fn decompose(rows: &Rows, loss: Loss) -> Result<Decomposition> {
    on_probabilities(rows, |rows| {
        let given = match loss {
            Loss::Brier => brier(rows)?,
            Loss::Log => log_loss(rows, DEFAULT_EPS)?,
        };
        let (mut weight, mut positives, mut fitted) = (0.0, 0.0, 0.0);
        for pool in isotonic_pools(rows, Detail::Sums)? {
            weight += pool.weight;
            positives += pool.sum;
            fitted += loss.of_own_rate(pool.weight, pool.sum);
        }
        let (fitted, uncertainty) = (fitted / weight, loss.of_own_rate(weight, positives) / weight);
        Ok(Decomposition {
            loss: given,
            miscalibration: (given - fitted).max(0.0),
            discrimination: (uncertainty - fitted).max(0.0),
            uncertainty,
        })
    })
}
