"""What a patch reaches, what it leaves alone, and how it is undone."""

import pickle
import subprocess
import sys
from functools import partial

import joblib
import numpy as np
import pytest
import sklearn
from matplotlib.figure import Figure
from sklearn import calibration, metrics
from sklearn.calibration import CalibratedClassifierCV, CalibrationDisplay
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score

import truerate.sklearn
from support.kernel_calls import PREDICT, counting
from support.parity import click_log
from support.process import HANG_SECONDS
from truerate.sklearn import UntestedVersionWarning, patch, patched, unpatch

Y, SCORES = click_log(600, rate=0.3)
X = np.log(SCORES)[:, None]


@pytest.fixture(autouse=True)
def patch_off_afterwards():
    yield
    unpatch()


def assert_reached(use, kernels, tolerance=1e-10):
    """`use` gives the same with the patch on, and only then calls `kernels`."""
    with counting() as answers:
        expected = use()
        assert not answers
        with patched():
            np.testing.assert_allclose(use(), expected, atol=tolerance)
    assert set(answers) == kernels


@pytest.mark.parametrize("ensemble", [True, False])
@pytest.mark.parametrize(
    ("method", "kernels"), [("isotonic", {"isotonic_knots", PREDICT}), ("sigmoid", {"fit_sigmoid"})]
)
def test_calibrated_classifier(method, kernels, ensemble):
    model = CalibratedClassifierCV(LogisticRegression(), method=method, ensemble=ensemble)
    assert_reached(lambda: model.fit(X, Y).predict_proba(X), kernels, tolerance=1e-6)


@pytest.mark.parametrize(
    ("scoring", "kernel"),
    [
        ("roc_auc", "auc"),
        ("average_precision", "average_precision"),
        ("neg_log_loss", "log_loss"),
        ("neg_brier_score", "brier"),
    ],
)
def test_string_scorers(scoring, kernel):
    assert_reached(lambda: cross_val_score(LogisticRegression(), X, Y, scoring=scoring), {kernel})


@pytest.mark.parametrize(
    ("display", "options", "kernels"),
    [
        (metrics.RocCurveDisplay, {}, {"roc_curve"}),
        (metrics.PrecisionRecallDisplay, {}, {"precision_recall_curve", "average_precision"}),
        (CalibrationDisplay, {"n_bins": 5, "strategy": "uniform"}, {"calibration_curve"}),
    ],
)
def test_displays(display, options, kernels):
    plot = partial(display.from_predictions, Y, SCORES, ax=Figure().subplots(), **options)
    assert_reached(lambda: plot().line_.get_xydata(), kernels)


def test_the_class_is_reached_though_it_was_imported_first():
    use = lambda: IsotonicRegression().fit_transform(SCORES, Y)  # noqa: E731
    assert_reached(use, {"isotonic_knots", PREDICT})


def test_a_subclass_keeps_its_own_steps():
    class Halved(IsotonicRegression):
        def _build_f(self, X, y):
            super()._build_f(X, y / 2)

    assert_reached(lambda: Halved().fit_transform(SCORES, Y), {"pava"})


def bindings():
    """Everything that scikit-learn's modules, its scorers and its isotonic class refer to."""
    owners = [module for name, module in sys.modules.items() if name.split(".")[0] == "sklearn"]
    owners += [*metrics._scorer._SCORERS.values(), IsotonicRegression]
    return {(id(owner), name): id(value) for owner in owners for name, value in vars(owner).items()}


def test_unpatch_restores_everything_however_often_it_was_patched():
    before = bindings()
    patch()
    patch()
    assert bindings() != before
    unpatch()
    assert bindings() == before


def test_blocks_nest_and_end_on_an_error():
    with pytest.raises(KeyError), patched():
        with patched():
            pass
        assert metrics.log_loss is truerate.sklearn.log_loss
        raise KeyError
    assert metrics.log_loss is not truerate.sklearn.log_loss


def test_an_untested_version_keeps_its_private_names(monkeypatch):
    monkeypatch.setattr(sklearn, "__version__", "1.90.0")
    monkeypatch.setattr("truerate.sklearn._patch.SERIES", (1, 90))
    sigmoid_fit = calibration._sigmoid_calibration
    with pytest.warns(UntestedVersionWarning, match=r"1\.90\.0"):
        patch()
    assert metrics.roc_curve is truerate.sklearn.roc_curve
    assert calibration._sigmoid_calibration is sigmoid_fit
    with counting() as answers:
        cross_val_score(LogisticRegression(), X, Y, scoring="roc_auc")
        metrics.RocCurveDisplay.from_predictions(Y, SCORES, ax=Figure().subplots())
    assert not answers


def test_what_is_fitted_under_a_patch_loads_without_truerate():
    calibrated = CalibratedClassifierCV(LogisticRegression(), method="isotonic")
    with patched():
        search = GridSearchCV(calibrated, {"cv": [2]}, scoring="roc_auc", cv=2).fit(X, Y)
        expected = search.predict_proba(X)
        during = pickle.dumps((search, metrics.make_scorer(metrics.log_loss)))
    assert b"truerate" not in during + pickle.dumps(search)
    np.testing.assert_allclose(pickle.loads(during)[0].predict_proba(X), expected, atol=1e-12)


def test_an_imported_metric_is_pickled_as_itself():
    assert pickle.loads(pickle.dumps(truerate.sklearn.log_loss)) is truerate.sklearn.log_loss


def test_a_metric_given_as_a_scorer_gets_scikit_learns_advice():
    with pytest.raises(ValueError, match="make_scorer"):
        metrics.check_scoring(LogisticRegression(), scoring=truerate.sklearn.roc_auc_score)


@pytest.mark.parametrize(
    ("settings", "reached"),
    [
        ({"backend": "threading"}, True),
        ({"backend": "loky"}, False),
        ({"backend": "loky", "initializer": patch}, True),
    ],
)
def test_workers(settings, reached):
    def describe():
        return repr(__import__("sklearn.metrics").metrics.roc_auc_score)

    with patched(), joblib.parallel_config(**settings):
        (description,) = joblib.Parallel(n_jobs=2)([joblib.delayed(describe)()])
    assert ("truerate" in description) is reached


def run_python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS)


def test_a_script_runs_patched_as_the_main_program(tmp_path):
    (tmp_path / "neighbour.py").write_text("STATUS = 3")
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, neighbour\n"
        "from sklearn.metrics import roc_auc_score\n"
        "print(__name__, sys.argv, roc_auc_score)\n"
        "sys.exit(neighbour.STATUS)\n"
    )
    arguments = [str(script), "--help", "--", "-x"]
    finished = run_python("-m", "truerate.sklearn", *arguments)
    assert finished.stdout == f"__main__ {arguments} <function truerate.sklearn.roc_auc_score>\n"
    assert finished.returncode == 3


def test_a_script_stays_the_main_module_after_its_body(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import atexit, pickle\n"
        "class Result: pass\n"
        "atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Result())))))\n"
    )
    assert run_python("-m", "truerate.sklearn", str(script)).stdout == "<class '__main__.Result'>\n"


def test_without_scikit_learn_the_error_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import truerate.sklearn"
    assert "its `sklearn` extra" in run_python("-c", code).stderr
