"""Users' columns as arrays for a network.

The core reads them, by way of models that change nothing, so every container, key and error is
just as it is for the other calibrators.
"""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._containers import column_names, named_columns
from .._types import Column, Floats, Segments
from ..curves import PriorCorrection
from ..isotonic import Isotonic
from ..model import Model
from ..per_segment import PerSegment

UNSEEN = 0
# No one piece could span the doubles and keep the digits of the small ones.
_IDENTITY_KNOTS = [0.0, 1.0, 2.0**500, float(np.finfo(np.float64).max)]
_BETWEEN_CODES = 1.5


def read_scores(y_score: Column) -> Floats:
    """Checked probabilities: float32 for float32, and otherwise float64."""
    return PriorCorrection(1.0).predict(y_score)


def read_amounts(column: Column) -> NDArray[np.float64]:
    """Labels or weights that a fit has already accepted."""
    identity = _native.model_of_knots(_IDENTITY_KNOTS, _IDENTITY_KNOTS, "clip")
    return identity.predict(column, None).astype(np.float64)


class Codebook:
    """Numbers each field's keys from 1, in order of first appearance. Others are `UNSEEN`.

    A field is a `Model` in which each key's curve is constant at its code. Unseen keys get the
    overall curve, which runs through all the codes, so a score between two codes tells them apart.
    In a field of just one key, which can have no effect of its own, every key is that one.
    """

    def __init__(self, models: Iterable[Model]) -> None:
        self.models = list(models)
        self.fields = tuple(field for model in self.models for field in model.fields)
        if not self.fields or len(self.fields) != len(self.models):
            raise ValueError("segments must have at least one field; without any, use ILPS")

    @classmethod
    def of_rows(cls, segments: Segments, has_weight: NDArray[np.bool_]) -> Self:
        """The codebook of the keys of the rows that have weight."""
        columns = {} if segments is None else named_columns(segments, None)
        fields = [segments] if columns is None else [{k: v} for k, v in columns.items()]
        return cls(_number_keys(field, has_weight) for field in fields)

    @property
    def sizes(self) -> list[int]:
        """How many codes each field has, with `UNSEEN`."""
        return [1 + model._core.segment_count for model in self.models]

    def codes(self, segments: Segments, rows: int) -> NDArray[np.int64]:
        """A row of codes for each of `rows` rows."""
        # A model of one field would take a bare column for its own.
        if len(self.fields) > 1:
            given = column_names(segments) or ()
            if lacking := [field for field in self.fields if field not in given]:
                fields = list(self.fields)
                raise ValueError(
                    f"segments lacks the field {lacking[0]!r}; the fields are {fields}"
                )
        probe = np.full(rows, _BETWEEN_CODES)
        found = np.column_stack([model.predict(probe, segments) for model in self.models])
        codes = found.round()
        return np.where(abs(found - codes) < 0.25, codes, UNSEEN).astype(np.int64)


def _number_keys(field: Segments, has_weight: NDArray[np.bool_]) -> Model:
    def identity_by_key(values: NDArray[Any]) -> Model:
        each = PerSegment(Isotonic(), min_positives=0)
        return each.fit(values, values, has_weight, segments=field).model_

    # Below all of its rows' numbers, a key's curve gives the first of them.
    rows = len(has_weight)
    first_rows = identity_by_key(np.arange(1.0, rows + 1)).predict(np.zeros(rows), field)
    return identity_by_key(1.0 + np.unique(first_rows.round(), return_inverse=True)[1])
