"""The six metrics, as objects that scikit-learn takes for its own."""

from collections.abc import Callable
from functools import update_wrapper
from pkgutil import resolve_name
from typing import Any, Generic, Self

from sklearn import metrics

from . import _losses, _ranking
from ._handover import Arguments, Result


class Metric(Generic[Arguments, Result]):
    """A function that gives scikit-learn's module as its own.

    That is how `scoring=` knows a metric from a scorer, and explains the mistake. A plain function
    could not do so and still be pickled, since pickle looks a function up in its module.
    """

    __name__: str

    def __init__(self, function: Callable[Arguments, Result], *, stands_in: bool = False) -> None:
        update_wrapper(self, function)
        self.__module__ = getattr(metrics, self.__name__).__module__
        self._function, self._stands_in = function, stands_in

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return self._function(*args, **kwargs)

    def stand_in(self) -> "Metric[Arguments, Result]":
        """A copy that is pickled as scikit-learn's function even after the patch is off."""
        return Metric(self._function, stands_in=True)

    def __reduce__(self) -> tuple[Any, ...]:
        # What a program pickles under a patch must load where truerate is not installed.
        stands_in = self._stands_in or getattr(metrics, self.__name__) is self
        module = "sklearn.metrics" if stands_in else "truerate.sklearn"
        return resolve_name, (f"{module}:{self.__name__}",)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<function truerate.sklearn.{self.__name__}>"


average_precision_score = Metric(_ranking.average_precision_score)
brier_score_loss = Metric(_losses.brier_score_loss)
log_loss = Metric(_losses.log_loss)
precision_recall_curve = Metric(_ranking.precision_recall_curve)
roc_auc_score = Metric(_ranking.roc_auc_score)
roc_curve = Metric(_ranking.roc_curve)

METRICS: dict[str, Metric[..., Any]] = {
    name: value for name, value in dict(globals()).items() if isinstance(value, Metric)
}
