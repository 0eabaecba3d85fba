"""Judging rates against the truth, and summing up over seeds."""

from collections.abc import Sequence

import numpy as np
from scipy import stats
from torch import Tensor

import truerate as tr
from benches.data import Array
from benches.text import markdown

#: For each method, its figures by name.
Run = dict[str, dict[str, float]]


def excess_loss(truth: Tensor, rates: Tensor | Array) -> float:
    """The log loss beyond the true rates' own, as a percentage of the base rate's entropy."""
    return 100 * (tr.normalized_entropy(truth, rates) - tr.normalized_entropy(truth, truth))


def margin(values: Array) -> Array:
    """Half the width of Student's 95% interval for the mean along the first axis."""
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    return stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)


def interval(values: Sequence[float] | Array, digits: int, sign: str = "") -> str:
    values = np.asarray(values)
    return f"{values.mean():{sign}.{digits}f} ± {margin(values):.{digits}f}"


def print_runs(title: str, runs: list[Run], digits: dict[str, int], paired: Sequence[str]) -> None:
    """The `paired` figures are also given less the first method's on the same seed."""

    def of(method: str, figure: str) -> Array:
        return np.array([run[method][figure] for run in runs])

    first, rows = next(iter(runs[0])), []
    for method in runs[0]:
        rows.append([method])
        for figure, places in digits.items():
            rows[-1].append(interval(of(method, figure), places))
            if figure in paired:
                gaps = of(method, figure) - of(first, figure)
                rows[-1].append("" if method == first else interval(gaps, places, "+"))
    header = [cell for name in digits for cell in [name, "Change"][: 1 + (name in paired)]]
    print(markdown([title, *header], rows), end="\n\n", flush=True)
