from typing import Any, Self, TypeAlias, final

from numpy.typing import NDArray

from ._types import Column, Floats, Segments

_Columns: TypeAlias = dict[str, NDArray[Any]]

__all__ = [
    "Fit",
    "Model",
    "Store",
    "__version__",
    "auc",
    "auc_by_group",
    "brier",
    "ece",
    "evaluate",
    "gauc",
    "get_num_threads",
    "log_loss",
    "normalized_entropy",
    "pava",
    "pcoc",
    "reliability",
    "set_num_threads",
]
__version__: str

def set_num_threads(threads: int) -> None: ...
def get_num_threads() -> int: ...
def auc(y_true: Column, y_score: Column, weight: Column, /) -> float: ...
def pcoc(y_true: Column, y_score: Column, weight: Column, /) -> float: ...
def brier(y_true: Column, y_score: Column, weight: Column, /) -> float: ...
def log_loss(y_true: Column, y_score: Column, weight: Column, eps: float, /) -> float: ...
def normalized_entropy(y_true: Column, y_score: Column, weight: Column, eps: float, /) -> float: ...
def gauc(
    y_true: Column, y_score: Column, weight: Column, groups: Column, weighting: str, /
) -> tuple[float, int]: ...
def auc_by_group(
    y_true: Column, y_score: Column, weight: Column, groups: Column, /
) -> tuple[_Columns, bool, int]: ...
def ece(
    y_true: Column, y_score: Column, weight: Column, bins: int | Column, strategy: str, /
) -> float: ...
def reliability(
    y_true: Column,
    y_score: Column,
    weight: Column,
    bins: int | Column,
    strategy: str,
    impressions: Column,
    log_negative_rate: float | None,
    /,
) -> _Columns: ...
def pava(y: Column, weight: Column, increasing: bool, /) -> Floats: ...
def evaluate(
    label: Column,
    score: Column,
    weight: Column,
    group: Column,
    segments: Segments,
    impressions: Column,
    log_negative_rate: float | None,
    /,
) -> tuple[dict[str, float], _Columns, _Columns]: ...

@final
class Model:
    @property
    def fields(self) -> tuple[str, ...]: ...
    @property
    def source(self) -> str | None: ...
    @property
    def knot_count(self) -> int: ...
    @property
    def version(self) -> int | None: ...
    def predict(self, y_score: Column, segments: Segments, /) -> Floats: ...
    def predict_one(self, score: float, key: Any, /) -> float: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(content: bytes, /) -> Model: ...

@final
class Fit:
    def __new__(cls) -> Self: ...
    @property
    def rows_seen(self) -> int: ...
    def fit_isotonic(
        self,
        y_score: Column,
        y_true: Column,
        weight: Column,
        increasing: bool,
        y_min: float | None,
        y_max: float | None,
        out_of_bounds: str,
        /,
    ) -> None: ...
    def learn(
        self,
        method: str | list[tuple[str, ...]],
        afresh: bool,
        y_score: Column,
        y_true: Column,
        weight: Column,
        segments: Segments = None,
        impressions: Column = None,
        log_negative_rate: float | None = None,
        source: str | None = None,
        /,
    ) -> None: ...
    def merge(self, other: Fit, /) -> None: ...
    def model(self) -> Model | None: ...
    def to_bytes(self, settings: str, /) -> bytes: ...
    @staticmethod
    def from_bytes(content: bytes, /) -> tuple[Fit, str | None]: ...
    def restore_rows_seen(self, rows_seen: int, /) -> None: ...

@final
class Store:
    def __new__(cls, model: Model, history: int, /) -> Self: ...
    @property
    def version(self) -> int: ...
    def predict(self, y_score: Column, segments: Segments, /) -> Floats: ...
    def predict_one(self, score: float, key: Any, /) -> float: ...
    def publish(self, model: Model, allow_schema_change: bool, /) -> int: ...
    def rollback(self) -> int: ...
    def snapshot(self) -> Model: ...
