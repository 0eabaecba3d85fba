"""Position bias: a click is being seen times being worth a click."""

import warnings
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._names import apart_from
from .._stored import Stored
from .._types import Column, Floats, Segments
from ..errors import UndefinedMetricWarning
from ..table import Table

_LISTED_POSITIONS = 10
_SHARED_ITEMS = "no shared items link {} with the top one by clicks on both sides"
_UNLINKED = {
    "em": _SHARED_ITEMS,
    "harvesting": _SHARED_ITEMS,
    "randomized": "there are no clicks at {}, or none at the top one",
    "cascade": "no session got as far as {}",
}


class PositionBias(Stored):
    """Each position's chance to be seen, relative to the top one's.

    `method` says how that is told apart from the quality of what is shown there:

    - "em": the position-based model. An item has one relevance wherever it is shown.
    - "randomized": the rows are from traffic that was placed at random.
    - "harvesting": each pair of positions is compared on the items that were shown at both, all
      counting alike (Agarwal et al. 2019).
    - "cascade": users read down the list and stop at their first click. It needs `sessions`.

    >>> clicks, shown = [50, 25, 20, 10], [1000] * 4
    >>> bias = PositionBias().fit(clicks, [1, 2, 1, 2], ["a", "a", "b", "b"], impressions=shown)
    >>> bias.exposure([1, 2]).round(6).tolist(), bias.items_["relevance"].round(6).tolist()
    ([1.0, 0.5], [0.05, 0.02])
    """

    _core_type = _native.PositionBias

    def __init__(
        self, *, method: Literal["em", "randomized", "harvesting", "cascade"] = "em"
    ) -> None:
        self.method = method

    @classmethod
    def _of_core(cls, core: Any) -> Self:
        return cls(method=core.method)

    def fit(
        self,
        clicks: Column,
        positions: Column,
        items: Segments = None,
        sample_weight: Column | None = None,
        *,
        sessions: Segments = None,
        impressions: Column | None = None,
    ) -> Self:
        """Fit these rows. Positions are whole numbers up to 1000, and the least is the top.

        `items` is a key column, or a frame of several, such as the query and the ad. It must hold
        whatever the ranker knew that bears on a click. With `impressions`, each row stands for that
        many, and `clicks` counts them. A position that the rows cannot compare with the top one
        gets NaN, with a warning.
        """
        columns = clicks, positions, items, sample_weight, sessions, impressions
        self._core = core = _native.PositionBias(self.method, *columns)
        if unlinked := core.unlinked():
            names = ", ".join(map(str, unlinked[:_LISTED_POSITIONS]))
            names += ", ..." if len(unlinked) > _LISTED_POSITIONS else ""
            where = f"position{'s' if len(unlinked) > 1 else ''} {names}"
            _warn_undefined(_UNLINKED[core.method].format(where))
        return self

    def exposure(self, positions: Column) -> Floats:
        """The exposure of each row: 1 at the top, and NaN with a warning where it is not known."""
        core: _native.PositionBias = self._fitted()
        exposures, unknown = core.exposure(positions)
        if unknown is not None:
            _warn_undefined(f"the fit could not compare position {unknown} with the top one")
        return exposures

    @property
    def positions_(self) -> Table:
        """Each `position`'s `rows`, `clicks` and `exposure`, with that one's 95% interval."""
        columns = self._fitted().positions()
        return Table(columns | {"position": columns["position"].astype(np.int64)})

    @property
    def items_(self) -> Table:
        """Each item's keys; the exposure of its rows in all, `seen`; their `clicks`; and the ratio
        of those, `relevance`, which is its click rate at the top and is not shrunk."""
        keys, figures = self._fitted().items()
        return Table._adopt(apart_from(figures, keys) | figures)

    def __repr__(self) -> str:
        return f"PositionBias(method={self.method!r})"


def _warn_undefined(reason: str) -> None:
    warnings.warn(f"exposure is undefined, so NaN: {reason}", UndefinedMetricWarning, stacklevel=3)


def examined(clicks: Column, positions: Column, sessions: Segments) -> NDArray[np.bool_]:
    """Whether each row was seen under the cascade model: its session has no click above it.

    As a `sample_weight`, this is that model's exact correction.

    >>> examined([0, 1, 0, 0], [1, 2, 3, 1], ["a", "a", "a", "b"]).tolist()
    [True, True, False, True]
    """
    return _native.examined(clicks, positions, sessions)
