"""The input contract's own tests, on the calibrators that are networks.

test_torch_calibrators.py has the containers.
"""

from functools import partial

import pytest
from contract import test_containers, test_errors, test_keys, test_updates

import truerate.torch
from support.public import assert_covered
from support.subjects import calibrator, each, predictor

pytestmark = pytest.mark.filterwarnings("ignore::truerate.ConvergenceWarning")

FITS = [
    calibrator(kind.__name__, partial(kind, max_steps=2, hidden=(4,)), segmented=True, shrinks=True)
    for kind in (truerate.torch.NeuralCalibration, truerate.torch.AdaCalib)
]
PREDICTORS = [predictor(fit) for fit in FITS]
EXEMPT = {
    r"(?!NeuralCalibration|AdaCalib).*": "a part of a model's graph, which takes only tensors; "
    "see test_torch_losses.py, test_torch_heads.py and test_torch_online.py"
}
ON_ANY = [
    test_containers.test_any_numeric_type,
    test_errors.test_unequal_lengths,
    partial(test_containers.test_inputs_are_not_modified, rows=50),
    partial(test_keys.test_a_float_that_is_no_exact_integer_is_refused, dtype="f8", value=0.5),
]
ON_FITS = [
    test_errors.test_a_zero_weight_does_not_excuse_a_bad_score,
    test_errors.test_labels_of_minus_one_are_refused_with_the_fix,
    test_errors.test_swapped_arguments,
    partial(test_errors.test_empty_input, log=test_errors.LOG[:0]),
    test_updates.test_fit_starts_afresh,
    test_updates.test_a_fit_does_not_keep_the_callers_arrays,
    partial(test_updates.test_a_failed_fit_leaves_the_old_one, bad=test_updates.LATE[:0]),
    test_updates.test_parameters_rebuild_the_calibrator,
]


def each_test(tests):
    return pytest.mark.parametrize("test", tests, ids=lambda t: getattr(t, "func", t).__name__)


def test_every_argument_for_rows_is_fed_or_exempt():
    assert_covered(truerate.torch, [*FITS, *PREDICTORS], EXEMPT)


@each([*FITS, *PREDICTORS])
@each_test(ON_ANY)
def test_any_call(subject, test):
    test(subject)


@each(FITS)
@each_test(ON_FITS)
def test_a_fit(subject, test):
    test(subject)


@each([*FITS, *PREDICTORS])
def test_each_numeric_argument(subject):
    for role in subject.arguments.keys() - {"key"}:
        test_errors.test_a_bad_value(subject, role)
        test_errors.test_a_missing_value(subject, role)
        test_errors.test_the_wrong_kind_of_thing(subject, role)


@each(PREDICTORS)
def test_a_prediction(subject):
    test_errors.test_no_rows_give_no_rows(subject)
    for given, returned in [("f2", "f8"), ("f4", "f4"), ("f8", "f8")]:
        test_containers.test_predictions_are_float32_for_float32_scores_only(
            subject, given, returned
        )
