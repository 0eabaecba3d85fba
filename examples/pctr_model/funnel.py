"""Serving a request: recall, pre-rank, the model, the calibrator and the auction."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import truerate as tr
from truerate.auction import ecpm, run_auction

from .features import FeatureStore
from .model import ClickModel
from .training import score

RECALLED, CANDIDATES = 1000, 300
CALIBRATED_BY = ("media", "category", "ad")
#: A count's ratio is shrunk towards 1 as if this many more clicks had been expected and seen.
PRIOR_CLICKS = 10


class Request(NamedTuple):
    user: int
    media: int
    time: np.datetime64


class Funnel:
    """`samples`, with their users' and ads' columns, give the two cheap stages their counts."""

    def __init__(
        self,
        features: FeatureStore,
        samples: pd.DataFrame,
        model: ClickModel,
        store: tr.CalibratorStore,
        slots: int,
    ) -> None:
        self.features, self.model, self.store, self.slots = features, model, store, slots
        expected = samples.groupby("position")["click"].transform("mean")
        self.ad_lift = self._lift(samples, ["ad"], expected)
        expected *= self.ad_lift[samples["ad"]]
        self.category_lifts = {
            name: self._lift(samples, [name, "category"], expected)
            for name in ("media", "age", "interest")
        }

    def _lift(
        self, samples: pd.DataFrame, fields: list[str], expected: pd.Series
    ) -> NDArray[np.float64]:
        """Clicks over expected clicks, for each combination of keys."""
        keys = tuple(samples[name].to_numpy() for name in fields)
        sums = np.full((2, *(self.features.sizes[name] for name in fields)), float(PRIOR_CLICKS))
        np.add.at(sums[0], keys, samples["click"].to_numpy())
        np.add.at(sums[1], keys, expected.to_numpy())
        return sums[0] / sums[1]

    def live_ads(self, request: Request) -> NDArray[np.int64]:
        return np.flatnonzero(self.features.ads["start"] <= request.time)

    def recall(self, request: Request) -> NDArray[np.int64]:
        """By each ad's own record and bid, whoever is asking."""
        ads = self.live_ads(request)
        return _best(ads, self.ad_lift[ads] * self.features.ads["bid"][ads], RECALLED)

    def pre_rank(self, request: Request, ads: NDArray[np.int64]) -> NDArray[np.int64]:
        """Also by how the ad's category does on this medium and with such users."""
        keys = {name: self.features.users[name][request.user] for name in ("age", "interest")}
        worth = self.ad_lift[ads] * self.features.ads["bid"][ads]
        for name, key in (keys | {"media": request.media}).items():
            worth *= self.category_lifts[name][key, self.features.ads["category"][ads]]
        return _best(ads, worth, CANDIDATES)

    def serve(self, request: Request) -> pd.DataFrame:
        """The winners by position, with their `raw` and served `pctr` and `charge` for a click."""
        ads = self.pre_rank(request, self.recall(request))
        raw = score(self.model, self.features.batch(request.user, ads, request.media, request.time))
        segments = {
            "media": request.media,
            "category": self.features.ads["category"][ads],
            "ad": ads,
        }
        pctr, bid = self.store.predict(raw, segments), self.features.ads["bid"][ads]
        auction = run_auction(ecpm(bid, pctr), bid=bid, slots=self.slots)
        candidates = pd.DataFrame({"ad": ads, "bid": bid, "raw": raw, "pctr": pctr, **auction})
        return candidates[candidates["won"]].sort_values("position")


def _best(ads: NDArray[np.int64], worth: NDArray[np.float64], count: int) -> NDArray[np.int64]:
    return ads[np.argsort(-worth, kind="stable")[:count]]
