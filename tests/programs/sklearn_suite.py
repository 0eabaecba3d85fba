"""Runs scikit-learn's installed tests with the patch on, and checks that they reached Rust."""

import sys
import tempfile
from pathlib import Path

import pytest
import sklearn

import truerate.sklearn
from support.kernel_calls import counting

FILES = (
    "tests/test_isotonic.py",
    "tests/test_calibration.py",
    "metrics/tests/test_ranking.py",
    "metrics/tests/test_classification.py",
    "metrics/tests/test_common.py",
    "metrics/tests/test_score_objects.py",
    "metrics/_plot/tests/test_roc_curve_display.py",
    "metrics/_plot/tests/test_precision_recall_display.py",
)
LEFT_OUT = (
    # Demands the very bits of a curve that it builds through two private methods.
    "tests/test_isotonic.py::test_fast_predict",
)
# About four fifths of the answers that each kernel gives with 1.9.1 or 1.10.0, whichever is fewer.
LEAST_ANSWERS = {
    "auc": 250,
    "average_precision": 260,
    "brier": 120,
    "calibration_curve": 22,
    "fit_sigmoid": 260,
    "isotonic_knots": 220,
    "log_loss": 70,
    "partial_auc": 39,
    "pava": 16,
    "precision_recall_curve": 150,
    "predict": 210,
    "roc_curve": 410,
}


def main():
    root = Path(sklearn.__file__).parent
    # The tests bind scikit-learn's names as they are collected, so the patch comes first.
    with truerate.sklearn.patched(), counting() as answers, tempfile.TemporaryDirectory() as folder:
        # This project's settings, such as warnings as errors, are not those that the tests expect.
        settings = Path(folder, "pytest.ini")
        settings.write_text("[pytest]\n")
        options = ["-q", "-c", settings, "--rootdir", root, "-p", "no:cacheprovider"]
        options += ["--disable-warnings", *(f"--deselect={test}" for test in LEFT_OUT)]
        status = pytest.main(
            [*map(str, [*options, *(root / name for name in FILES)]), *sys.argv[1:]]
        )
    print("Calls answered in Rust:", dict(sorted(answers.items())))
    if too_few := [name for name, least in LEAST_ANSWERS.items() if answers[name] < least]:
        sys.exit(f"too few calls reached these kernels: {too_few}")
    sys.exit(status)


if __name__ == "__main__":
    main()
