"""No public callable that takes columns can be left out of the contract's tests."""

import pytest

import truerate as tr
from support.more_subjects import CONTRACTED
from support.public import arguments_for_rows, assert_covered, public_modules
from support.subjects import PCOC

# By module: patterns of the arguments that no subject feeds, and why.
EXEMPT = {
    "truerate": {
        r".*\.(predict_one|explain)\(key\)": "one key; test_keys.py compares it with a column",
        r"\w+\(bins\)": "edges are a setting, and pair with no rows; see kernels/test_bins.py",
        r"ab_test\(shares\)": "a setting",
        r"Table.__init__\(columns\)": "it holds results as they are; see test_table.py",
    },
    "truerate.bias": {r"pccem_labels\((classifier|signals)\)": "a user's model, and its input"},
    "truerate.datasets": {
        r"FeatureLog.true_rates.*": "a simulator's own ids, which broadcast as NumPy's do"
    },
    "truerate.plot": {r"curve\((calibrator|segments)\)|reliability\(bins\)": "results, not rows"},
    "truerate.sklearn": {".*": "it keeps scikit-learn's contract instead; see tests/drop_in"},
}
# These have no environment in `make test`.
ELSEWHERE = {
    "truerate.spark": "it takes only Spark's frames; see tests/spark",
    "truerate.torch": "tests/pytorch/test_torch_contract.py runs this check and the contract on it",
}


@pytest.mark.parametrize("name", [name for name in public_modules() if name not in ELSEWHERE])
def test_every_argument_for_rows_is_fed_or_exempt(name):
    module = pytest.importorskip(name, exc_type=ImportError)
    assert_covered(module, CONTRACTED, EXEMPT.get(name, {}))


def test_the_search_finds_modules_methods_and_arguments():
    assert {*EXEMPT, *ELSEWHERE, "truerate.auction", "truerate.prometheus"} <= {*public_modules()}
    assert {"Monitor.update(time)", "BayesSIR.fit(exposure)"} <= arguments_for_rows(tr)


def test_an_argument_that_no_subject_feeds_is_noticed():
    with pytest.raises(AssertionError, match=r"'pcoc\(exposure\)'") as failure:
        assert_covered(tr, [PCOC], {})
    assert "pcoc(y_true)" not in str(failure.value)
