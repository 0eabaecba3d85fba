//! `compare` and `ab_test`, on columns that Python has picked from a frame.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use truerate::comparison::{self, Experiment, Figure};
use truerate::uncertainty::Uncertain;

use crate::Any;
use crate::call::run;
use crate::input::{Numbers, Picked, Scalar};
use crate::output::{Columns, key_array, put_array, table};
use crate::report::overall;

/// Each score's overall figures; what each difference is of; and the differences.
#[pyfunction]
#[pyo3(signature = (log, challengers, /))]
#[allow(clippy::type_complexity)]
pub fn compare<'py>(
    py: Python<'py>,
    log: Picked<'py>,
    challengers: Vec<Any<'py>>,
) -> PyResult<(Vec<Columns<'py>>, Vec<(usize, &'static str)>, Columns<'py>)> {
    let numbers = challengers.iter().map(|scores| Numbers::new("scores", scores));
    let numbers = numbers.collect::<PyResult<Vec<_>>>()?;
    let names: Vec<_> = (1..=numbers.len()).map(|position| format!("scores[{position}]")).collect();
    let challengers: Vec<_> =
        numbers.iter().zip(&names).map(|(numbers, name)| numbers.column().named(name)).collect();
    let found = log.with_log("scores[0]", |log| {
        run(py, log.rows.len(), || comparison::compare(&log.rows, &challengers, log.groups))
    })?;
    let name = |figure| match figure {
        Figure::Auc => "auc",
        Figure::Gauc => "gauc",
        Figure::LogLoss => "log_loss",
        Figure::NormalizedEntropy => "normalized_entropy",
        Figure::Brier => "brier",
        Figure::Pcoc => "pcoc",
    };
    let differences = table(
        py,
        found.differences.iter(),
        &[
            ("difference", |row| row.difference.value),
            ("low", |row| row.difference.interval().0),
            ("high", |row| row.difference.interval().1),
            ("z", |row| row.difference.z()),
            ("p_value", |row| row.p_value),
        ],
    )?;
    Ok((
        found.reports.iter().map(|report| overall(py, report)).collect::<PyResult<_>>()?,
        found.differences.iter().map(|row| (row.score, name(row.figure))).collect(),
        differences,
    ))
}

/// The relative change that the logarithm of a ratio stands for, and its interval.
fn lift(log_ratio: &Uncertain) -> [f64; 3] {
    let (low, high) = log_ratio.interval();
    [log_ratio.value, low, high].map(f64::exp_m1)
}

/// The arms' keys, the arms, the lifts, which of those are paradoxes, the cells' keys, the cells,
/// the sample ratio's p-value, and whether that is a mismatch.
type Tested<'py> =
    (Any<'py>, Columns<'py>, Columns<'py>, Vec<bool>, Columns<'py>, Columns<'py>, f64, bool);

/// The log's first field holds the arms.
#[pyfunction]
#[pyo3(signature = (log, control, shares, /))]
pub fn ab_test<'py>(
    py: Python<'py>,
    log: Picked<'py>,
    control: Option<Any<'py>>,
    shares: Option<Vec<(Any<'py>, Any<'py>)>>,
) -> PyResult<Tested<'py>> {
    let control = control.map(Scalar::new).transpose()?;
    let control = control.as_ref().map(|arm| arm.key("control", 0)).transpose()?.map(|arm| arm.key);
    let read = |(arm, share): &(Any<'py>, Any<'py>)| {
        Ok((Scalar::new(arm.clone())?, Scalar::number("each of shares", share)?))
    };
    let given = shares.iter().flatten().map(read).collect::<PyResult<Vec<_>>>()?;
    let keyed = given.iter().map(|(arm, share)| Ok((arm.key("shares", 0)?.key, *share)));
    let keyed = keyed.collect::<PyResult<Vec<_>>>()?;
    let (shares, cell_keys) = (shares.is_some().then_some(&keyed[..]), PyDict::new(py));

    let outcome = log.with_log("label", |log| {
        let (rows, keys, groups) = (log.rows, log.segments, log.groups);
        let outcome =
            run(py, rows.len(), || Experiment { rows, keys, groups, control, shares }.test())?;
        for (field, column) in keys.iter().enumerate() {
            let values = outcome.cells.iter().map(|cell| outcome.cell_key(cell, field));
            let values = key_array(py, outcome.kind(field), values)?;
            put_array(&cell_keys, &PyString::new(py, column.name), &values)?;
        }
        Ok(outcome)
    })?;
    let arms = table(
        py,
        outcome.arms.iter(),
        &[
            ("rows", |arm| arm.estimate.weight),
            ("positives", |arm| arm.estimate.positives),
            ("rate", |arm| arm.estimate.observed),
            ("rate_low", |arm| arm.estimate.interval.0),
            ("rate_high", |arm| arm.estimate.interval.1),
            ("share", |arm| arm.share),
            ("planned_share", |arm| arm.planned_share),
        ],
    )?;
    let lifts = table(
        py,
        outcome.lifts.iter(),
        &[
            ("lift", |row| lift(&row.log_ratio)[0]),
            ("lift_low", |row| lift(&row.log_ratio)[1]),
            ("lift_high", |row| lift(&row.log_ratio)[2]),
            ("p_value", |row| row.p_value),
            ("difference", |row| row.difference.value),
            ("difference_low", |row| row.difference.interval().0),
            ("difference_high", |row| row.difference.interval().1),
            ("adjusted_lift", |row| lift(&row.adjusted_log_ratio)[0]),
            ("adjusted_lift_low", |row| lift(&row.adjusted_log_ratio)[1]),
            ("adjusted_lift_high", |row| lift(&row.adjusted_log_ratio)[2]),
        ],
    )?;
    let cells = table(
        py,
        outcome.cells.iter(),
        &[
            ("rows", |cell| cell.estimate.weight),
            ("positives", |cell| cell.estimate.positives),
            ("rate", |cell| cell.estimate.observed),
            ("rate_low", |cell| cell.estimate.interval.0),
            ("rate_high", |cell| cell.estimate.interval.1),
            ("lift", |cell| cell.lift),
        ],
    )?;
    Ok((
        key_array(py, outcome.kind(0), outcome.arms.iter().map(|arm| outcome.arm_key(arm)))?,
        arms,
        lifts,
        outcome.lifts.iter().map(|lift| lift.is_paradox).collect(),
        cell_keys,
        cells,
        outcome.sample_ratio_p_value,
        outcome.has_sample_ratio_mismatch(),
    ))
}
