"""A plain dict: the floor for serving one row from Python."""

from itertools import product

from benches import fitted
from benches.data import FORMATS, Log
from benches.run import Run


def lookup(log: Log) -> Run:
    rates = fitted.predict_every_segment(log.training, fitted.ONE_SCORE).tolist()
    table = dict(zip(product(range(log.traits.media), range(FORMATS)), rates, strict=True))
    keys = list(zip(log.media.tolist(), log.format.tolist(), strict=True))
    return Run(lambda: [table[key] for key in keys])
