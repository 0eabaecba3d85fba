"""Seeded click-like logs: normal logits, Zipf media and shuffled users."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit

Array = NDArray[Any]

FORMATS = 8
ROWS_PER_GROUP = 20
BATCH_ROWS = 100_000
TRAINING_ROWS = 1_000_000
HOLDOUT_ROWS = 100_000
SCORE_BIAS = 0.2  # in logits
SEGMENT_SPREAD = 0.3  # in logits


@dataclass(frozen=True)
class Traits:
    """What a job asks of its log."""

    base_rate: float = 0.04
    weighted: bool = False
    label: Literal["int8", "float", "soft", "real"] = "int8"
    ordered: bool = False  # by score
    media: int = 0  # 0 is a log without segments
    string_keys: bool = False


@dataclass(frozen=True)
class Recipe:
    """Everything that determines a log. The days of one seed share their segment effects."""

    rows: int
    dtype: str
    seed: int
    traits: Traits
    day: int = 0


class Log:
    """The columns of one log. `weight`, `media` and `format` are None unless asked for."""

    #: The columns that `with_columns` has set.
    replaced: frozenset[str] = frozenset()

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.rows, self.traits = recipe.rows, recipe.traits
        rng = np.random.default_rng([recipe.seed, recipe.day, 0])
        logits = rng.standard_normal(self.rows, dtype=recipe.dtype)
        logits += _mean_logit(self.traits.base_rate)
        if self.traits.ordered:
            logits.sort()
        self.score: Any = expit(logits + SCORE_BIAS)
        if self.traits.ordered:
            self.score.sort()  # expit is monotone only up to rounding

        self.media: Any = None
        self.format: Any = None
        if self.traits.media:
            self.media, self.format = _segments(rng, self.rows, self.traits.media)
            logits += _effects(recipe.seed, self.traits.media)[self.media, self.format]

        self.label: Any = _labels(rng, expit(logits), self.traits.label)
        self.weight: Any = None
        if self.traits.weighted:
            self.weight = 0.5 + rng.random(self.rows, dtype=recipe.dtype)

    @cached_property
    def group(self) -> Any:
        """Shuffled user ids: int64, or Arrow strings."""
        rng = np.random.default_rng([self.recipe.seed, self.recipe.day, 1])
        ids = rng.integers(max(self.rows // ROWS_PER_GROUP, 1), size=self.rows)
        return as_strings("user", ids) if self.traits.string_keys else ids

    @cached_property
    def challenger(self) -> Array:
        """A second score, which is the first with a little noise."""
        rng = np.random.default_rng([self.recipe.seed, self.recipe.day, 3])
        return self.score ** rng.uniform(0.9, 1.1, self.rows).astype(self.score.dtype)

    @cached_property
    def arm(self) -> Array:
        """A split by user."""
        return self.group % 2

    @cached_property
    def time(self) -> Array:
        """Rising datetimes over one day."""
        ticks = np.linspace(0, 86_400e6, self.rows).astype("timedelta64[us]")
        return np.datetime64("2024-01-01", "us") + ticks

    @property
    def plain(self) -> "Log":
        """This log in NumPy arrays; see `containers.HeldLog`."""
        return self

    def hold(self, values: Any) -> Any:
        """A column, or a dict of them, in this log's container."""
        return values

    @property
    def fields(self) -> dict[str, Any]:
        return {"media": self.media, "format": self.format}

    @property
    def segments(self) -> Any:
        return self.hold(self.fields)

    @property
    def probes(self) -> Array:
        """A sample of the scores, at which fitted curves are compared."""
        return self.plain.score[:: max(self.rows // 10_000, 1)]

    @property
    def training(self) -> "Log":
        """The log that a served model is fitted on: this one, if it is large enough."""
        if self.rows >= TRAINING_ROWS:
            return self.plain
        return make_log(replace(self.recipe, rows=TRAINING_ROWS, day=1))

    @property
    def holdout(self) -> "Log":
        return make_log(replace(self.recipe, rows=HOLDOUT_ROWS, day=2))

    def batches(self) -> list[tuple[Any, Any]]:
        """Scores and labels, `BATCH_ROWS` at a time."""
        cuts = [slice(start, start + BATCH_ROWS) for start in range(0, self.rows, BATCH_ROWS)]
        return [
            (self.hold(self.plain.score[cut]), self.hold(self.plain.label[cut])) for cut in cuts
        ]

    def frames(self) -> list[dict[str, Any]]:
        """Labels, scores and segments, `BATCH_ROWS` at a time."""
        columns = {"label": self.plain.label, "score": self.plain.score, **self.plain.fields}
        return [
            self.hold(
                {name: column[start : start + BATCH_ROWS] for name, column in columns.items()}
            )
            for start in range(0, self.rows, BATCH_ROWS)
        ]

    def with_columns(self, **columns: Any) -> "Log":
        other = object.__new__(Log)
        vars(other).update(vars(self), **columns, replaced=self.replaced.union(columns))
        return other

    def widened(self) -> "Log":
        """The same values in float64."""
        floats = {
            name: column.astype(np.float64)
            for name in ("score", "label", "weight")
            if (column := getattr(self, name)) is not None and column.dtype.kind == "f"
        }
        return self.with_columns(**floats)


@lru_cache(maxsize=4)
def make_log(recipe: Recipe) -> Log:
    return Log(recipe)


def as_strings(prefix: str, ids: Array) -> Any:
    """Integer ids as an Arrow column of names, such as "user-17"."""
    return pc.binary_join_element_wise(prefix, pa.array(ids).cast(pa.string()), "-")


def string_segments(log: Log) -> dict[str, Any]:
    return {field: as_strings(field, ids) for field, ids in log.plain.fields.items()}


def every_segment(media: int) -> dict[str, Array]:
    """Each combination of the two fields once, in the order of `media * FORMATS + format`."""
    return dict(
        zip(("media", "format"), np.divmod(np.arange(media * FORMATS), FORMATS), strict=True)
    )


def zipf_ids(rng: np.random.Generator, rows: int, count: int) -> Array:
    """Ids below `count`, id k with a chance of about 1 / (k + 1)."""
    return ((count + 1.0) ** rng.random(rows)).astype(np.int64) - 1


def _mean_logit(base_rate: float) -> float:
    """The mean of unit-variance normal logits whose rates average `base_rate`."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    return brentq(
        lambda mean: np.average(expit(mean + nodes), weights=weights) - base_rate, -20, 20
    )


def _segments(rng: np.random.Generator, rows: int, media: int) -> tuple[Array, Array]:
    """Zipf media and uniform formats, with every combination present if there is room."""
    columns = zipf_ids(rng, rows, media), rng.integers(FORMATS, size=rows)
    if rows >= media * FORMATS:
        places = rng.choice(rows, media * FORMATS, replace=False)
        for column, keys in zip(columns, every_segment(media).values(), strict=True):
            column[places] = keys
    return columns


def _effects(seed: int, media: int) -> Array:
    """The true logit offset of each segment: one part per field and one for their cross."""
    rng = np.random.default_rng([seed, 0, 2])
    parts = [rng.standard_normal(shape) for shape in ((media, 1), (1, FORMATS), (media, FORMATS))]
    effects = sum(parts) * SEGMENT_SPREAD / np.sqrt(len(parts))
    return effects - effects.mean()


def _labels(rng: np.random.Generator, rate: Array, kind: str) -> Array:
    if kind == "real":
        return rate + 0.2 * rng.standard_normal(len(rate), dtype=rate.dtype)
    noise = rng.random(len(rate), dtype=rate.dtype)
    if kind == "soft":
        return np.minimum(2 * noise * rate, 1)
    return (noise < rate).astype(np.int8 if kind == "int8" else rate.dtype)
