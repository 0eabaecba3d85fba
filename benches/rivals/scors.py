"""scors, a Rust extension for ranking metrics."""

from functools import partial

import scors

from benches.data import Log
from benches.run import Run


def auc(log: Log) -> Run:
    return Run(partial(scors.roc_auc, log.label, log.score, weights=log.weight))
