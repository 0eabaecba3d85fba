from typing import Any, Self, TypeAlias, final

from numpy.typing import NDArray

from ._names import Picked
from ._types import Column, Floats, Segments

_Columns: TypeAlias = dict[str, NDArray[Any]]
_Curve: TypeAlias = tuple[Floats, Floats, Floats] | None

__all__ = [
    "Evaluator",
    "Fit",
    "Model",
    "Store",
    "__version__",
    "ab_test",
    "auc",
    "auc_by_group",
    "average_precision",
    "brier",
    "cal_n",
    "calibration_curve",
    "compare",
    "decompose",
    "duration_in_microseconds",
    "ecce",
    "ece",
    "ece_noise_floor",
    "evaluate",
    "field_ece",
    "field_rce",
    "fit_per_segment",
    "fit_sigmoid",
    "fit_single",
    "gauc",
    "gc_n",
    "get_num_threads",
    "isotonic_knots",
    "key_kinds",
    "log_loss",
    "model_of_knots",
    "normalized_entropy",
    "partial_auc",
    "pava",
    "pcoc",
    "precision_recall_curve",
    "prior_correction",
    "relative_improvement",
    "reliability",
    "roc_curve",
    "set_num_threads",
    "split_by_label",
    "two_classes",
]
__version__: str

def set_num_threads(threads: int) -> None: ...
def get_num_threads() -> int: ...
def key_kinds(model: Model, /) -> list[str | None]: ...
def auc(y_true: Column, y_score: Column, weight: Column, /) -> float: ...
def pcoc(y_true: Column, y_score: Column, weight: Column, exposure: Column, /) -> float: ...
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
    exposure: Column,
    /,
) -> _Columns: ...
def duration_in_microseconds(argument: str, given: Any, /) -> int: ...
def cal_n(y_true: Column, y_score: Column, weight: Column, bins: int, /) -> float: ...
def gc_n(
    y_true: Column, y_score: Column, weight: Column, groups: Column, bins: int, /
) -> tuple[float, int]: ...
def field_ece(y_true: Column, y_score: Column, weight: Column, segments: Segments, /) -> float: ...
def field_rce(
    y_true: Column, y_score: Column, weight: Column, segments: Segments, eps: float, /
) -> float: ...
def ece_noise_floor(
    y_true: Column,
    y_score: Column,
    weight: Column,
    bins: int | Column,
    strategy: str,
    impressions: Column,
    log_negative_rate: float | None,
    /,
) -> float: ...
def ecce(y_true: Column, y_score: Column, weight: Column, /) -> tuple[float, float, float]: ...
def decompose(
    y_true: Column, y_score: Column, weight: Column, loss: str, /
) -> tuple[float, float, float, float]: ...
def relative_improvement(auc: float, base_auc: float, /) -> float: ...
def pava(y: Column, weight: Column, increasing: bool, /) -> Floats: ...
def fit_single(
    fit: Fit,
    kind: str,
    parameters: dict[str, Any],
    y_score: Column,
    y_true: Column,
    weight: Column,
    /,
) -> None: ...
def fit_per_segment(
    fit: Fit,
    kind: str,
    parameters: dict[str, Any],
    min_positives: float,
    y_score: Column,
    y_true: Column,
    weight: Column,
    segments: Segments,
    /,
) -> None: ...
def prior_correction(negative_rate: float, inverse: bool, /) -> Model: ...
def evaluate(log: Picked, /) -> list[dict[str, Any]]: ...
def compare(
    log: Picked, challengers: list[Column], /
) -> tuple[list[dict[str, float]], list[tuple[int, str]], _Columns]: ...
def ab_test(
    log: Picked, control: object, shares: list[tuple[Any, float]] | None, /
) -> tuple[NDArray[Any], _Columns, _Columns, list[bool], _Columns, _Columns, float, bool]: ...

@final
class Evaluator:
    def __new__(cls, keep_rows: bool, /) -> Self: ...
    def update(self, log: Picked, /) -> None: ...
    def merge(self, other: Evaluator, /) -> None: ...
    def report(self) -> list[dict[str, Any]]: ...
    @property
    def rows_seen(self) -> int: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(content: bytes, /) -> Evaluator: ...

# The kernels of truerate.sklearn.
def two_classes(y_true: Column, /) -> tuple[int, int] | None: ...
def split_by_label(y_true: Column, pairs: Column, tolerance: float, /) -> tuple[Floats, Floats]: ...
def partial_auc(y_true: Column, y_score: Column, weight: Column, max_fpr: float, /) -> float: ...
def average_precision(y_true: Column, y_score: Column, weight: Column, /) -> float: ...
def roc_curve(y_true: Column, y_score: Column, weight: Column, corners_only: bool, /) -> _Curve: ...
def precision_recall_curve(
    y_true: Column, y_score: Column, weight: Column, corners_only: bool, /
) -> _Curve: ...
def calibration_curve(
    y_true: Column, y_score: Column, cuts: Column, by_rank: bool, /
) -> tuple[Floats, Floats]: ...
def isotonic_knots(
    y_score: Column, y_true: Column, weight: Column, increasing: bool, y_min: float, y_max: float, /
) -> tuple[Floats, Floats]: ...
def model_of_knots(scores: Column, values: Column, out_of_bounds: str, /) -> Model: ...
def fit_sigmoid(
    y_score: Column, y_true: Column, weight: Column, /
) -> tuple[float, float, bool]: ...

@final
class Model:
    @property
    def fields(self) -> tuple[str, ...]: ...
    @property
    def source(self) -> str | None: ...
    @property
    def knot_count(self) -> int: ...
    @property
    def segment_count(self) -> int: ...
    @property
    def odds_factor(self) -> float | None: ...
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
        settings: Any,
        afresh: bool,
        y_score: Column,
        y_true: Column,
        weight: Column,
        /,
        segments: Segments = None,
        impressions: Column = None,
        log_negative_rate: float | None = None,
        exposure: Column = None,
        source: str | None = None,
        time: Any = None,
    ) -> None: ...
    def merge(self, other: Fit, /) -> None: ...
    def model(self) -> Model | None: ...
    def explain(
        self, model: Model, key: object, score: float | None, /
    ) -> tuple[float, list[tuple[str, float, float, float, float]]]: ...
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
