"""A simulated week of ads, served by a model that is refitted every hour and by a frozen one.

    python examples/week.py --plot week.png

Both start from a fit on the day before the week. Rates drift throughout. On the second day the
clicks of three hours never reach the log, on the third a large medium's rate falls to 0.7 times,
and on the fifth the base model is replaced. It needs truerate's `cli` extra.
"""

import argparse
import contextlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from matplotlib.figure import Figure

import truerate as tr
from truerate.cli import run

MEDIA, FORMATS, BASE_RATE = 250, 8, 0.005
START = np.datetime64("2024-01-01", "s")
# In hours from the start of the week.
OUTAGE, FALL, NEW_BASE_MODEL = range(36, 39), 60, 108
COLUMNS = ["--label", "click", "--time", "time", "--segment", "media", "--segment", "format"]


class World:
    """True rates and a base model's errors, in log odds, with the spreads of `simulate_ad_log`.

    Here the true rate is a function of the score, the segment and the hour, so a perfect
    calibrator has no excess loss.
    """

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        sizes = np.outer(1 / np.arange(1, MEDIA + 1), 1 / np.arange(1, FORMATS + 1)).ravel()
        self.shares = sizes / sizes.sum()
        self.levels = self.by_segment(self.rng.normal(0, 0.4, MEDIA), 0.3, 0.15)
        self.levels += np.log(BASE_RATE / (self.shares @ np.exp(self.levels.ravel() + 0.7**2 / 2)))
        self.drift = np.zeros(MEDIA)
        self.train_base_model("base-1")

    def by_segment(self, of_media, format_spread, cross_spread):
        of_crosses = self.rng.normal(0, cross_spread, (MEDIA, FORMATS))
        return of_media[:, None] + self.rng.normal(0, format_spread, FORMATS) + of_crosses

    def train_base_model(self, source):
        self.source = source
        self.bias = 0.2 + self.by_segment(0.25 * self.rng.standard_t(4, MEDIA), 0.2, 0.15)
        self.stretch = self.rng.lognormal(0.1, 0.15, MEDIA)

    def hour(self, hour, rows):
        """An hour's log, and its true rates."""
        rng = self.rng
        self.drift += rng.normal(0, 0.07 / np.sqrt(24), MEDIA)
        if hour == FALL:
            self.drift[1] += np.log(0.7)
        if hour == NEW_BASE_MODEL:
            self.train_base_model("base-2")
        segment = np.repeat(np.arange(MEDIA * FORMATS), rng.multinomial(rows, self.shares))
        media, ad_format = np.divmod(segment, FORMATS)
        appeal, level = rng.normal(0, 0.7, rows), self.levels.ravel()[segment]
        rate = sigmoid(level + appeal + self.drift[media] + 0.1 * np.sin(2 * np.pi * hour / 24))
        score = sigmoid(level + self.bias.ravel()[segment] + self.stretch[media] * appeal)
        return rate, {
            "time": START + 3600 * hour + rng.integers(0, 3600, rows),
            "media": media,
            "format": ad_format,
            "raw": score.astype(np.float32),
            "click": (rng.random(rows) < rate) & (hour not in OUTAGE),
        }


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def command(*arguments):
    """What cron would run, without a new process each time."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = run([*map(str, arguments), *COLUMNS, "--json"])
    if status not in (0, 3):
        raise SystemExit(status)
    return json.loads(output.getvalue())


def simulate(directory, logs, *, days, rows_per_day, every, seed):
    """A row for each hour: both models' excess log loss and true PCOC, and what the loop did."""
    world, hours = World(seed), []

    def refit():
        return command("refit", directory, logs, "--raw-score", "raw", "--source", world.source)

    for hour in range(-24, 0):
        pq.write_table(pa.table(world.hour(hour, rows_per_day // 24)[1]), logs / f"{hour}.parquet")
    refit()
    frozen = tr.ModelDirectory(directory).load()

    for hour in range(24 * days):
        if hour % every == 0:
            for path in logs.iterdir():
                path.unlink()
            live = tr.ModelDirectory(directory).load()
        rate, log = world.hour(hour, rows_per_day // 24)
        served = {"frozen": frozen.predict(log["raw"], log), "loop": live.predict(log["raw"], log)}
        pq.write_table(pa.table(log | {"served": served["loop"]}), logs / f"{hour}.parquet")
        row, least = {"hour": hour, "held": False, "alerts": 0}, tr.log_loss(rate, rate)
        for name, scores in served.items():
            row |= {name: tr.log_loss(rate, scores) / least - 1}
            row |= {f"{name}_pcoc": tr.pcoc(rate, scores)}
        if (hour + 1) % every == 0:
            alerts = command("monitor", directory, logs, "--served-score", "served")["alerts"]
            row["alerts"] = len(alerts)
            if alerts:
                first = f"{alerts[0]['segment'] or 'overall'}, {alerts[0]['direction']}"
                print(f"hour {hour}: new alerts: {len(alerts)}, the first for {first}")
            found = refit()
            if found["outcome"] == "held":
                row["held"] = True
                print(f"hour {hour}: held back: {found['reason']}")
        hours.append(row)
    return tr.Table({name: [row[name] for row in hours] for name in hours[0]})


def plot(week, path):
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    loss, pcoc = figure.subplots(2, sharex=True)
    days = (week["hour"] + 0.5) / 24
    for name, label in {"frozen": "Frozen model", "loop": "Refitted"}.items():
        loss.plot(days, 100 * week[name], label=label)
        pcoc.plot(days, week[f"{name}_pcoc"])
    marks = {"Held back": (week["held"], "kx"), "Alert": (week["alerts"] > 0, "r.")}
    for label, (is_marked, style) in marks.items():
        loss.plot(days[is_marked], 100 * week["loop"][is_marked], style, label=label)
    events = {"clicks lost": OUTAGE[0], "a medium falls": FALL, "new base model": NEW_BASE_MODEL}
    for text, hour in events.items():
        if hour < week.num_rows:
            loss.annotate(f" {text}", (hour / 24, 0.92), xycoords=("data", "axes fraction"))
            for axes in (loss, pcoc):
                axes.axvline(hour / 24, color="grey", linewidth=0.7)
    pcoc.axhline(1, color="grey", linewidth=0.7)
    loss.set(ylabel="Excess log loss, %", ylim=(0, 115 * max(*week["frozen"], *week["loop"])))
    pcoc.set(ylabel="Predicted / true rate", xlabel="Days")
    loss.legend(loc="upper left")
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--plot", help="where to save the plot")
    parser.add_argument("--directory", help="an empty folder in which to keep the releases")
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--rows-per-day", type=int, default=5_000_000)
    parser.add_argument("--every", type=int, default=1, choices=(1, 2, 3, 4, 6, 12), help="hours")
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    path, directory = options.pop("plot"), options.pop("directory")
    if directory and Path(directory).exists() and any(Path(directory).iterdir()):
        parser.error(f"{directory} is not empty, and simulated models must not reach real servers")
    with tempfile.TemporaryDirectory() as models, tempfile.TemporaryDirectory() as logs:
        week = simulate(directory or models, Path(logs), **options)

    spans = {"before the new base model": slice(NEW_BASE_MODEL), "in all": slice(None)}
    for name, hours in spans.items():
        frozen, loop = week["frozen"][hours].mean(), week["loop"][hours].mean()
        losses = f"{frozen:.3%} frozen and {loop:.3%} refitted"
        print(f"Excess log loss {name}: {losses}, a ratio of {loop / frozen:.2f}")
    if path:
        plot(week, path)


if __name__ == "__main__":
    main()
