"""Field-aware calibrators that are networks. `SegmentCalibrator` is far quicker, and servable."""

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _native
from .._files import write_saved
from .._native import Codebook
from .._segmented import checked_segments
from .._settings import require_integer, require_number
from .._types import Column, Floats, Path, Segments
from ..calibrator import Calibrator
from ..curves import PriorCorrection
from ..errors import ModelFileError, not_fitted
from ._networks import FOLDS, AdaptiveNetwork, FieldNetwork, Rows
from ._training import Schedule, own_settings, predict_logits, train

# As for the other calibrators: rates that are neither 0 nor 1, even in float32.
_LEAST_RATE, _MOST_RATE = 2.0**-126, 1 - 2.0**-24
_LEAST_WEIGHT = 1e-30


class _Fitted(NamedTuple):
    codebook: Codebook
    network: FieldNetwork
    """Trained in single precision and held in double, so that batching hardly moves a rate."""
    steps: int


class _Network(Calibrator):
    """What the two share. `_fit` only counts the rows, and is blank once a parameter changes."""

    embedding_size: int
    hidden: Sequence[int]
    learning_rate: float
    max_steps: int
    seed: int
    _last_fitted: _Fitted

    def _blank_network(self, codebook: Codebook) -> FieldNetwork:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        require_integer("embedding_size", self.embedding_size, least=1)
        _require_sizes("hidden", self.hidden)
        require_number("learning_rate", self.learning_rate, positive=True)
        require_integer("max_steps", self.max_steps, least=1)
        require_integer("seed", self.seed, least=0)

    def fit(
        self,
        y_score: Column,
        y_true: Column,
        sample_weight: Column | None = None,
        *,
        segments: Segments,
    ) -> Self:
        """Fit these rows, in place of any before. Give raw scores, never calibrated ones.

        `segments` is a mapping or frame of key columns, or one column, which is the field
        "segment". Weights are sampling weights: scaling them all changes nothing.
        """
        self._check_parameters()
        scores, labels, weights = _native.read_rows(y_score, y_true, sample_weight)
        # Single precision could not hold a smaller share, and it would count for nothing.
        weights = weights / weights.max()
        kept = weights > _LEAST_WEIGHT
        codebook = Codebook(checked_segments(segments, y_score), kept)
        if not codebook.fields:
            raise ValueError("segments must have at least one field; without any, use ILPS")
        codes = _codes(codebook, segments, scores)
        generator = torch.Generator().manual_seed(int(self.seed))

        def start(rows: Rows) -> FieldNetwork:
            network = self._blank_network(codebook)
            network.start(rows, generator)
            return network

        with own_settings():
            rows = _rows(scores[kept], labels[kept], weights[kept], codes[kept], generator)
            schedule = Schedule(float(self.learning_rate), int(self.max_steps))
            network, steps = train(start, rows, schedule, generator)
            if steps:
                network.shift(_remaining_bias(network, rows))
        self._install(_Fitted(codebook, network.double(), steps), len(scores))
        return self

    def _install(self, fitted: _Fitted, rows: int) -> None:
        count = _native.Fit()
        count.restore_rows_seen(rows)
        vars(self).update(_fit=count, _last_fitted=fitted)

    def predict(self, y_score: Column, segments: Segments = None) -> Floats:
        """The calibrated rates: float32 for float32 scores, and otherwise float64.

        `segments` is as for `Model.predict`.
        """
        codebook, network, _ = self._fitted()
        # A correction by a rate of 1 changes nothing, but reads and checks any column of scores.
        scores = PriorCorrection(1.0).predict(y_score)
        codes = torch.from_numpy(_codes(codebook, segments, scores))
        with own_settings():
            rates = predict_logits(network, _logits(scores), codes).sigmoid()
        return rates.clamp(_LEAST_RATE, _MOST_RATE).numpy().astype(scores.dtype)

    def _fitted(self) -> _Fitted:
        if not self.rows_seen:
            raise not_fitted(self)
        return self._last_fitted

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the segment fields, in order."""
        return tuple(self._fitted().codebook.fields)

    @property
    def steps_(self) -> int:
        """How many steps it trained for. At 0, no network beat the one curve on held-out rows."""
        return self._fitted().steps

    @property
    def model_(self) -> NoReturn:
        """There is none, and so a store refuses a network."""
        raise TypeError(
            f"{type(self).__name__} is a network, not a Model, so only its own predict can serve "
            "it; for a store, a directory or the command, fit a SegmentCalibrator"
        )

    def __sklearn_is_fitted__(self) -> bool:
        return self.rows_seen > 0

    def save(self, path: Path, *, state: bool = False) -> None:
        """Write a file that `truerate.load` reads back as this calibrator, whatever `state` is."""
        write_saved(path, self._to_bytes())

    def _to_bytes(self) -> bytes:
        codebook, network, steps = self._fitted()
        settings = json.loads(self._settings()) | {"steps": steps}
        weights = {name: v.float().numpy().tobytes() for name, v in network.state_dict().items()}
        return codebook.to_bytes(json.dumps(settings), weights)

    @classmethod
    def _from_settings(cls, parameters: dict[str, Any]) -> Self:
        return cls(**{k: tuple(v) if isinstance(v, list) else v for k, v in parameters.items()})

    @staticmethod
    def _from_bytes(content: bytes) -> "_Network":
        codebook, text, weights = Codebook.from_bytes(content)
        try:
            settings = json.loads(text)
            calibrator: Any = Calibrator._of_settings(settings)
            calibrator._check_parameters()
            with own_settings():
                network = _filled(calibrator._blank_network(codebook), weights)
            fitted = _Fitted(codebook, network, int(settings["steps"]))
            calibrator._install(fitted, settings["rows_seen"])
        # PyTorch refuses sizes that it cannot allocate with a RuntimeError.
        except (
            LookupError,
            AttributeError,
            TypeError,
            ValueError,
            OverflowError,
            RuntimeError,
        ) as error:
            message = f"the file holds a network that this release cannot read: {text:.200}"
            raise ModelFileError(message) from error
        return calibrator

    def __getstate__(self) -> dict[str, Any]:
        state = {k: v for k, v in vars(self).items() if k != "_last_fitted"}
        return state | {"_fit": self._to_bytes() if self.rows_seen else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _fit=_native.Fit())
        if state["_fit"] is not None:
            stored = self._from_bytes(state["_fit"])
            self._install(stored._fitted(), stored.rows_seen)


class NeuralCalibration(_Network):
    """Neural Calibration (Pan et al. 2020): ILPS, plus a network on the keys, in log odds.

    Each field has embeddings of `embedding_size`, which feed ReLU layers as wide as `hidden`. It
    starts as `truerate.ILPS`, and trains with Adam for as long as that helps a held-out fifth of
    the rows, up to `max_steps`. Then it trains for that long on all rows.

    >>> segments = {"media": ["news"] * 400 + ["games"] * 400}
    >>> clicks = [1, 0, 0, 0, 0] * 80 + [1, 1, 1, 1, 0] * 80
    >>> calibrator = NeuralCalibration().fit([0.5] * 800, clicks, segments=segments)
    >>> calibrator.predict([0.5, 0.5], {"media": ["news", "games"]}).round(1).tolist()
    [0.2, 0.8]
    """

    def __init__(
        self,
        *,
        embedding_size: int = 8,
        hidden: Sequence[int] = (32, 32),
        learning_rate: float = 0.001,
        max_steps: int = 5000,
        seed: int = 0,
    ) -> None:
        super().__init__(
            embedding_size=embedding_size,
            hidden=hidden,
            learning_rate=learning_rate,
            max_steps=max_steps,
            seed=seed,
        )

    def _blank_network(self, codebook: Codebook) -> FieldNetwork:
        return FieldNetwork(codebook.sizes, self.embedding_size, self.hidden)


class AdaCalib(_Network):
    """Our reading of AdaCalib (Wei et al. 2022): a rising curve for each key of one `field`.

    That is by default the first. Each key's scores are cut into bins of equal weight, once for each
    count in `bins`. A small network turns the bins' rates and sizes into the heights of a curve,
    and another picks the count for each key. `NeuralCalibration`'s network on all fields is added,
    and the other parameters and the training are as there.

    >>> segments = {"media": ["news"] * 400 + ["games"] * 400}
    >>> clicks = [1, 0, 0, 0, 0] * 80 + [1, 1, 1, 1, 0] * 80
    >>> calibrator = AdaCalib(field="media").fit([0.5] * 800, clicks, segments=segments)
    >>> calibrator.predict([0.5, 0.5], {"media": ["news", "games"]}).round(1).tolist()
    [0.2, 0.8]
    """

    field: str | None
    bins: Sequence[int]

    def __init__(
        self,
        *,
        field: str | None = None,
        bins: Sequence[int] = (2, 4, 8),
        embedding_size: int = 8,
        hidden: Sequence[int] = (32, 32),
        learning_rate: float = 0.001,
        max_steps: int = 5000,
        seed: int = 0,
    ) -> None:
        super().__init__(
            field=field,
            bins=bins,
            embedding_size=embedding_size,
            hidden=hidden,
            learning_rate=learning_rate,
            max_steps=max_steps,
            seed=seed,
        )

    def _check_parameters(self) -> None:
        super()._check_parameters()
        _require_sizes("bins", self.bins)

    def _blank_network(self, codebook: Codebook) -> FieldNetwork:
        fields = codebook.fields
        if self.field is not None and self.field not in fields:
            raise ValueError(f"field must be one of the fields {fields}; got {self.field!r}")
        field = 0 if self.field is None else fields.index(self.field)
        return AdaptiveNetwork(codebook.sizes, self.embedding_size, self.hidden, field, self.bins)


def _require_sizes(name: str, sizes: object) -> None:
    if not isinstance(sizes, list | tuple) or not sizes:
        raise TypeError(f"{name} must be a list of one or more integers; got {sizes!r}")
    for size in sizes:
        require_integer(f"each of {name}", size, least=1)


def _codes(codebook: Codebook, segments: Segments, scores: Floats) -> NDArray[np.int64]:
    return codebook.encode(segments, scores).reshape(len(scores), len(codebook.fields))


def _logits(scores: Floats) -> Tensor:
    return torch.from_numpy(scores).double().clamp(_LEAST_RATE, 1 - 2.0**-53).logit()


def _rows(
    scores: Floats, labels: Floats, weights: Floats, codes: Any, generator: torch.Generator
) -> Rows:
    # In rows of evidence: the positives add up to as many equal ones as would vary as much.
    rare = weights * labels if labels.any() else weights
    weights = weights * (rare.sum() / max((rare * weights).sum(), _LEAST_RATE))
    positives, negatives = (torch.from_numpy(weights * y).float() for y in (labels, 1 - labels))
    # Dealing the rows out by label gives every fold its share of the positives.
    shuffled = torch.randperm(len(labels), generator=generator)
    by_label = shuffled[torch.from_numpy(labels)[shuffled].argsort(stable=True)]
    folds = by_label.argsort() % FOLDS
    return Rows(_logits(scores).float(), torch.from_numpy(codes), folds, positives, negatives)


def _remaining_bias(network: FieldNetwork, rows: Rows) -> float:
    """The shift in log odds that makes PCOC 1 on these rows. Noisy steps leave it a little off."""
    rates = predict_logits(network, rows.logits, rows.codes).double().sigmoid()
    return math.log(PriorCorrection().fit(rates, rows.labels, rows.weights).negative_rate_)


def _filled(blank: FieldNetwork, weights: dict[str, NDArray[np.float32]]) -> FieldNetwork:
    for name, tensor in blank.state_dict().items():
        tensor.copy_(torch.from_numpy(weights[name].reshape(tensor.shape)))
    return blank.requires_grad_(False).eval().double()
