"""LightGBM as a segment calibrator: trees on the logit and the fields, boosted from the logit."""

import lightgbm
import numpy as np
from scipy.special import expit, logit

from benches.data import Array, Log
from benches.run import Run

#: Half the default number of trees at twice the default rate, which fits as well here.
TREES = 50
PARAMETERS = {"objective": "binary", "learning_rate": 0.2, "force_row_wise": True, "verbose": -1}


def _features(log: Log) -> Array:
    return np.column_stack((logit(log.score), log.media, log.format)).astype(np.float32)


def segment_fit(log: Log) -> Run:
    features, label = _features(log), log.label.astype(np.float32)
    start = features[:, 0].astype(np.float64)

    def fit() -> lightgbm.Booster:
        data = lightgbm.Dataset(features, label, init_score=start, categorical_feature=[1, 2])
        return lightgbm.train(PARAMETERS, data, TREES)

    def answer(booster: lightgbm.Booster) -> Array:
        holdout = _features(log.holdout)
        return expit(holdout[:, 0] + booster.predict(holdout, raw_score=True))

    return Run(fit, answer)
