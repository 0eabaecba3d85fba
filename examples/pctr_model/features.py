"""The model's inputs, computed by the same code in training and in serving."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn.functional import logsigmoid

Batch = dict[str, Tensor]

#: Each has a key and a weight. A number has one key, and its value is the weight.
FIELDS = ("ad", "creative", "category", "media", "hour", "age", "interest", "spend")
SEQUENCES = ("creative", "category")
HISTORY_LENGTH = 10
#: More than the milliseconds since 1970, so that a user and a time sort as one integer.
_USER_STRIDE = 1 << 42


def compress(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Tames a skewed number. It has no fitted statistics, so one big spender moves no one else."""
    return np.sign(values) * np.log1p(np.abs(values))


class FeatureStore:
    """Users' and ads' attributes, and what each user had clicked by any moment."""

    def __init__(self, users: pd.DataFrame, ads: pd.DataFrame, samples: pd.DataFrame) -> None:
        self.users = {name: users[name].to_numpy() for name in users}
        self.ads = {name: ads[name].to_numpy() for name in ads}
        self.sizes = {
            **{name: int(ads[name].max()) + 1 for name in ("ad", "creative", "category")},
            **{name: int(users[name].max()) + 1 for name in ("age", "interest")},
            "media": int(samples["media"].max()) + 1,
            "hour": 24,
            "spend": 1,
        }
        clicks = samples[samples["click"]].sort_values(["user", "click_time"])
        self._moments = _moments(clicks["user"].to_numpy(), clicks["click_time"].to_numpy())
        self._clicked_ads = clicks["ad"].to_numpy()

    def batch(self, user: ArrayLike, ad: ArrayLike, media: ArrayLike, time: ArrayLike) -> Batch:
        """A row for each ad. A scalar stands for every row."""
        user, ad, media, time = np.broadcast_arrays(user, ad, media, time)
        keys = {
            **{name: self.ads[name][ad] for name in ("ad", "creative", "category")},
            **{name: self.users[name][user] for name in ("age", "interest")},
            "media": media,
            "hour": time.astype("datetime64[h]").astype(np.int64) % 24,
            "spend": np.zeros_like(ad),
        }
        weights = np.ones((len(ad), len(FIELDS)), np.float32)
        weights[:, FIELDS.index("interest")] = self.users["interest_weight"][user]
        weights[:, FIELDS.index("spend")] = compress(self.users["spend"][user])
        clicked, is_click = self._history(user, time)
        columns = {
            "keys": np.column_stack([keys[name] for name in FIELDS]),
            "weights": weights,
            "is_click": is_click,
            **{f"clicked_{name}": self.ads[name][clicked] for name in SEQUENCES},
        }
        return {name: torch.from_numpy(values) for name, values in columns.items()}

    def _history(
        self, user: NDArray[np.int64], time: NDArray[np.datetime64]
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """The ads last clicked strictly before `time`, newest first, and which are not padding."""
        first = np.searchsorted(self._moments, user * _USER_STRIDE)
        end = np.searchsorted(self._moments, _moments(user, time))
        places = end[:, None] - 1 - np.arange(HISTORY_LENGTH)
        return self._clicked_ads[places.clip(0)], places >= first[:, None]


def _moments(user: NDArray[np.int64], time: NDArray[np.datetime64]) -> NDArray[np.int64]:
    return user * _USER_STRIDE + time.astype("datetime64[ms]").astype(np.int64)


def co_occurrence_vectors(user: ArrayLike, creative: ArrayLike, count: int, size: int) -> Tensor:
    """Word2vec for `count` creatives, where those that one user clicked make a sentence.

    The catalogue is small, so the loss of negative sampling is summed exactly over all pairs.
    """
    user, creative = torch.tensor(np.asarray(user)), torch.tensor(np.asarray(creative))
    clicked = torch.zeros(int(user.max()) + 1, count).index_put_((user, creative), torch.ones(()))
    # Without this, the few users who click most would make most of the pairs.
    together = (clicked.T / clicked.sum(1).clamp(min=1) @ clicked).fill_diagonal_(0)
    by_chance = together.sum(0).outer(together.sum(0)) / together.sum()
    vectors = (0.1 * torch.randn(count, size)).requires_grad_()
    optimiser = torch.optim.Adam([vectors], 0.03)
    for _ in range(100):
        likeness = vectors @ vectors.T
        gains = together * logsigmoid(likeness) + by_chance.fill_diagonal_(0) * logsigmoid(
            -likeness
        )
        optimiser.zero_grad()
        (0.5 * vectors.square().sum() - gains.sum()).backward()
        optimiser.step()
    return vectors.detach()
