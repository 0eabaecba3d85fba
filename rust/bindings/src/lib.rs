//! `truerate._native`: columns in, errors out. The statistics are all in the `truerate` crate.

mod auction;
mod bias;
mod call;
mod comparison;
mod delay;
mod diagnostics;
mod drop_in;
mod errors;
mod evaluator;
mod files;
mod fit;
mod fork;
mod input;
mod metrics;
mod model;
mod monitor;
mod network;
mod output;
mod passes;
mod position;
mod report;
mod share;
mod shared;
mod single;
mod store;

type Any<'py> = pyo3::Bound<'py, pyo3::PyAny>;

#[pyo3::pymodule(gil_used = false)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        auction::{ecpm, replay, run_auction},
        bias::{
            epsilon_greedy_propensity, expected_labels, fake_negative_correction,
            fake_negative_weights, propensity_weights,
        },
        comparison::{ab_test, compare},
        delay::{DelayCurve, label_window},
        diagnostics::{
            cal_n, decompose, ecce, ece_noise_floor, field_ece, field_rce, gc_n,
            relative_improvement,
        },
        drop_in::{
            average_precision, calibration_curve, fit_sigmoid, isotonic_knots, model_of_knots,
            partial_auc, precision_recall_curve, roc_curve, split_by_label, two_classes,
        },
        evaluator::Evaluator,
        files::{file_len, header_end},
        fit::Fit,
        input::{
            array_of_builtins, contiguous, duration_in_microseconds, require_plausible,
            text_in_microseconds,
        },
        metrics::{
            auc, auc_by_group, brier, ece, gauc, log_loss, normalized_entropy, pava, pcoc,
            reliability,
        },
        model::Model,
        monitor::Monitor,
        network::{Codebook, read_rows, read_scores},
        passes::{Draft, Guide, gauc_spread, merge_group_sums, merge_range_sums},
        position::{PositionBias, examined},
        report::evaluate,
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

    /// What a file's contents hold, unless that is a calibrator's or they are damaged.
    #[pyfunction]
    #[pyo3(signature = (content, /))]
    fn stored_kind(content: &[u8]) -> Option<&'static str> {
        use truerate::bias::{DelayCurve, PositionBias};
        use truerate::calibrators::network::Codebook;
        use truerate::monitor::Monitor;
        let kinds =
            [DelayCurve::MANIFEST, PositionBias::MANIFEST, Monitor::MANIFEST, Codebook::MANIFEST];
        truerate::model::kind_among(content, &kinds)
    }

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        truerate::detect_instruction_set();
        crate::fork::watch();
        module.add("MAX_FIELDS", truerate::limits::MAX_FIELDS)?;
        module.add("PREFIX_BYTES", truerate::model::PREFIX_BYTES)?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
