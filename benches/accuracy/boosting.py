"""LightGBM with a search, and MCGrad: trees that start from the score's logit."""

import itertools
import logging

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from benches.accuracy.task import Rows, Task
from benches.data import Array

#: Rows this close in logit and in time, with equal keys, become one weighted row. LightGBM bins
#: them as finely itself, and the search then takes seconds on five million rows.
LOGIT_STEP = 1 / 16
TIME_STEP = 3600
VALIDATION_SHARE = 0.25
FIXED = {
    "objective": "cross_entropy",
    "learning_rate": 0.1,
    # Merged rows cannot be counted, so leaves and keys are limited by expected clicks.
    "min_data_in_leaf": 1,
    "min_data_per_group": 1,
    "min_sum_hessian_in_leaf": 1,
    "cat_smooth": 1,
    "force_row_wise": True,
    "verbose": -1,
}
SEARCH = [
    {"num_leaves": leaves, "lambda_l2": ridge, "max_cat_to_onehot": one_hot}
    for leaves, ridge, one_hot in itertools.product([3, 12], [10, 100], [4, 100_000])
]
MOST_TREES, PATIENCE = 1500, 30


def _frame(rows: Rows) -> pd.DataFrame:
    frame = pd.DataFrame(rows.fields | {"logit": logit(rows.score.astype(float))})
    return frame if rows.time is None else frame.assign(time=rows.time // TIME_STEP)


def _merged(rows: Rows) -> pd.DataFrame:
    frame = _frame(rows)
    same = [frame[name] for name in frame if name != "logit"] + [frame["logit"] // LOGIT_STEP]
    groups = frame[["logit"]].assign(label=rows.label).groupby(same, sort=False)
    return groups.mean().assign(weight=groups.size()).droplevel(-1).reset_index()


def searched_lightgbm(task: Task) -> Array:
    """Boosted from Platt's line. A random quarter picks the settings and the number of trees."""
    everything, test = _merged(task.fit), _frame(task.test)
    positives = everything["label"] * everything["weight"]
    line = LogisticRegression(C=1e6, tol=1e-8).fit(
        pd.concat([everything[["logit"]]] * 2),
        np.repeat([1, 0], len(everything)),
        np.append(positives, everything["weight"] - positives),
    )

    def dataset(rows: pd.DataFrame, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
        return lightgbm.Dataset(
            rows[list(test)],
            rows["label"],
            weight=rows["weight"],
            init_score=line.decision_function(rows[["logit"]]),
            categorical_feature=list(task.fit.fields),
            reference=reference,
            params={"min_data_in_bin": 1, "feature_pre_filter": False, "verbose": -1},
        )

    is_held = np.random.default_rng(0).random(len(task.fit.score)) < VALIDATION_SHARE
    train = dataset(_merged(task.fit.take(~is_held)))
    held = [dataset(_merged(task.fit.take(is_held)), train)]

    def trial(settings: dict[str, int]) -> tuple[float, int, dict[str, int]]:
        stop = [lightgbm.early_stopping(PATIENCE, verbose=False)]
        booster = lightgbm.train(FIXED | settings, train, MOST_TREES, held, callbacks=stop)
        return booster.best_score["valid_0"]["cross_entropy"], booster.best_iteration, settings

    _, trees, settings = min(map(trial, SEARCH), key=lambda result: result[0])
    booster = lightgbm.train(FIXED | settings, dataset(everything), trees)
    return expit(line.decision_function(test[["logit"]]) + booster.predict(test, raw_score=True))


def default_mcgrad(task: Task) -> Array:
    from mcgrad.methods import MCGrad

    logging.getLogger("mcgrad").setLevel(logging.ERROR)
    fit, test = (
        _frame(rows).assign(score=rows.score.astype(float)) for rows in (task.fit, task.test)
    )
    features = {
        "categorical_feature_column_names": list(task.fit.fields),
        "numerical_feature_column_names": [] if task.fit.time is None else ["time"],
    }
    model = MCGrad().fit(fit.assign(label=task.fit.label), "score", "label", **features)
    return np.asarray(model.predict(test, "score", **features))
