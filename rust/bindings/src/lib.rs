//! `truerate._native`: columns in, errors out. The statistics are all in the `truerate` crate.

mod call;
mod comparison;
mod diagnostics;
mod drop_in;
mod errors;
mod evaluator;
mod fit;
mod fork;
mod input;
mod metrics;
mod model;
mod output;
mod passes;
mod report;
mod schema;
mod share;
mod single;
mod store;

type Any<'py> = pyo3::Bound<'py, pyo3::PyAny>;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        comparison::{ab_test, compare},
        diagnostics::{
            cal_n, decompose, ecce, ece_noise_floor, field_ece, field_rce, gc_n,
            relative_improvement,
        },
        drop_in::{
            average_precision, calibration_curve, fit_sigmoid, isotonic_knots, model_of_knots,
            partial_auc, precision_recall_curve, roc_curve, split_by_label, two_classes,
        },
        evaluator::Evaluator,
        fit::Fit,
        input::duration_in_microseconds,
        metrics::{
            auc, auc_by_group, brier, ece, gauc, log_loss, normalized_entropy, pava, pcoc,
            reliability,
        },
        model::Model,
        passes::{Draft, Guide, gauc_spread, merge_group_sums, merge_range_sums},
        report::evaluate,
        schema::key_kinds,
        share::{Share, pack_targets},
        single::{fit_per_segment, fit_single, prior_correction},
        store::Store,
    };

    #[pyfunction]
    fn set_num_threads(threads: usize) {
        truerate::threads::set_num_threads(threads);
    }

    #[pyfunction]
    fn get_num_threads() -> usize {
        truerate::threads::num_threads()
    }

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        truerate::detect_instruction_set();
        crate::fork::watch();
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
