"""Train a click model on simulated logs; evaluate, calibrate and release it; and serve requests."""

import argparse
import tempfile
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

import truerate as tr
from truerate.bias import PositionBias
from truerate.datasets import FeatureLog, simulate_feature_log

from .features import FeatureStore, co_occurrence_vectors
from .funnel import CALIBRATED_BY, Funnel, Request
from .model import CROSSINGS, SIZE, ClickModel
from .samples import join
from .training import score, train

SLOTS = 4
#: The days before these are trained on.
CALIBRATION_DAY, TEST_DAY = 4, 5


@dataclass(frozen=True)
class Data:
    #: Beyond its logs and tables, only the judging reads this, for the truth.
    log: FeatureLog
    samples: pd.DataFrame
    features: FeatureStore

    def inputs(self, rows: pd.DataFrame) -> dict[str, torch.Tensor]:
        return self.features.batch(
            *(rows[key].to_numpy() for key in ("user", "ad", "media", "time"))
        )


def prepare(requests: int, seed: int) -> Data:
    log = simulate_feature_log(
        requests, days=TEST_DAY + 1, ads=2000, slots=SLOTS, shuffled_share=0.1, seed=seed
    )
    users, ads = log.users.to_pandas(), log.ads.to_pandas()
    samples = join(log.impressions.to_pandas(), log.clicks.to_pandas())
    samples = samples.merge(users, how="left", on="user").merge(ads, how="left", on="ad")
    print(f"Joined {len(samples):,} impressions and {samples['click'].sum():,} clicks")
    return Data(log, samples, FeatureStore(users, ads, samples))


def train_models(data: Data, crossing: str, epochs: int) -> tuple[ClickModel, ClickModel]:
    """The model, and the baseline that takes position as a feature."""
    rows = data.samples.query("day < @CALIBRATION_DAY")
    clicks, sizes = rows[rows["click"]], data.features.sizes
    vectors = co_occurrence_vectors(clicks["user"], clicks["creative"], sizes["creative"], SIZE)
    labels = {name: torch.tensor(rows[name].to_numpy()) for name in ("position", "click", "play")}
    batch = data.inputs(rows) | labels

    def trained(position_as_feature: bool) -> ClickModel:
        model = ClickModel(
            sizes,
            vectors,
            crossing=crossing,
            positions=SLOTS,
            base_rate=float(rows["click"].mean()),
            position_as_feature=position_as_feature,
        )
        train(model, batch, epochs)
        return model

    print(f"Training {crossing} and its baseline on {len(rows):,} of them", flush=True)
    return trained(False), trained(True)


def measure_positions(data: Data, model: ClickModel) -> PositionBias:
    """PAL credits the top with whatever the old ranker knew, so use the shuffled requests."""
    rows = data.samples.query("shuffled and day < @TEST_DAY")
    bias = PositionBias(method="randomized").fit(rows["click"], rows["position"])
    positions, truth = np.arange(1, SLOTS + 1), data.log.samples["true_seen"][:SLOTS]
    seen = {"PAL": model.pal.seen, "shuffled requests": bias.exposure(positions), "truth": truth}
    print("\nThe chance that a position is seen\n")
    print(tr.Table({"position": positions, **seen}))
    return bias


def calibrate(data: Data, model: ClickModel, bias: PositionBias) -> tr.SegmentCalibrator:
    """On a day that the model has not seen, with position taken out of the labels.

    The weights make the rows of every position count alike, although the top's are seen more.
    """
    rows = data.samples.query("day == @CALIBRATION_DAY")
    raw, seen = score(model, data.inputs(rows)), bias.exposure(rows["position"])
    frame = rows.assign(raw=raw, seen=seen, weight=1 / seen)
    names = {"label": "click", "score": "raw", "weight": "weight", "exposure": "seen"}
    print("\nThe raw scores on the next day\n")
    print(tr.evaluate(frame, **names, segments="media"))
    calibrator, segments = tr.SegmentCalibrator(), rows[list(CALIBRATED_BY)]
    return calibrator.fit(raw, rows["click"], frame["weight"], segments=segments, exposure=seen)


def judge_scores(
    data: Data, model: ClickModel, baseline: ClickModel, store: tr.CalibratorStore
) -> None:
    rows = data.samples.query("day == @TEST_DAY")
    inputs, truth = data.inputs(rows), data.log.samples["true_ctr"][rows.index]
    raw = score(model, inputs)
    scores = {
        "position as a feature": score(baseline, inputs),
        "PAL": raw,
        "PAL, calibrated": store.predict(raw, rows),
        "the truth": truth,
    }
    metrics = tr.auc, tr.normalized_entropy, tr.pcoc
    figures = {m.__name__: [m(truth, rates) for rates in scores.values()] for m in metrics}
    print("\nAgainst the true rate at the top, on the last day\n")
    print(tr.Table({"scores": list(scores), **figures}))


def serve(data: Data, funnel: Funnel, count: int) -> None:
    requests = data.samples.query("day == @TEST_DAY and position == 1")
    requests = requests.sample(min(count, len(requests)), random_state=0)
    seen, bid = data.log.samples["true_seen"][:SLOTS], data.features.ads["bid"]
    worth, shown = [], []
    for user, media, time in zip(
        *(requests[key].to_numpy() for key in Request._fields), strict=True
    ):
        request = Request(user, media, time)
        winners, live = funnel.serve(request), funnel.live_ads(request)
        truth = data.log.true_rates(user, np.arange(len(bid)), media, time).ctr
        value, candidates = 1000 * truth * bid, funnel.pre_rank(request, funnel.recall(request))
        best = [np.sort(value[ads])[::-1][:SLOTS] for ads in (candidates, live)]
        pages = [
            np.full(SLOTS, value[live].mean()),
            value[candidates[:SLOTS]],
            value[winners["ad"]],
        ]
        worth.append([seen @ page for page in pages + best])
        shown.append(winners.assign(truth=truth[winners["ad"]]))
    print(f"\nThe last of {len(requests)} requests\n")
    print(tr.Table(winners[["position", "ad", "bid", "raw", "pctr", "charge"]]))
    choosers = [
        "chance",
        "the pre-rank",
        "the auction",
        "the truth, of the candidates",
        "the truth",
    ]
    print("\nWhat the winners are truly worth, in bids for clicks per thousand requests\n")
    print(tr.Table({"chosen by": choosers, "worth": np.mean(worth, 0)}))
    won = pd.concat(shown)
    raw, served = (tr.pcoc(won["truth"], won[name]) for name in ("raw", "pctr"))
    print(f"\nPCOC of the winners against the truth: {raw:.2f} raw, {served:.2f} calibrated")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m examples.pctr_model", description=__doc__)
    parser.add_argument("--crossing", choices=list(CROSSINGS), default="dcnv2")
    parser.add_argument("--requests", type=int, default=240_000, help="in the logs of six days")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--serve", type=int, default=500, help="how many requests to serve")
    parser.add_argument("--directory", help="where to release; by default a temporary folder")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    if options.requests < 1000 or min(options.epochs, options.serve) < 1:
        parser.error("--requests must be at least 1000, and --epochs and --serve at least 1")
    torch.manual_seed(options.seed)

    data = prepare(options.requests, options.seed)
    model, baseline = train_models(data, options.crossing, options.epochs)
    calibrator = calibrate(data, model, measure_positions(data, model))
    with tempfile.TemporaryDirectory() as scratch:
        directory = tr.ModelDirectory(options.directory or scratch)
        version = directory.publish(calibrator, note=f"for {options.crossing}")
        print(f"\nReleased the calibrator as version {version}")
        store = tr.CalibratorStore(directory.load(version))
    judge_scores(data, model, baseline, store)
    known = data.samples.query("day < @TEST_DAY")
    serve(data, Funnel(data.features, known, model, store, SLOTS), options.serve)


if __name__ == "__main__":
    main()
