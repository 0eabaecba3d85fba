"""Real logs, read from the folder TRUERATE_DATA. They are not distributed with the project."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benches.accuracy.task import Rows, Task


def _task(name: str, log: pd.DataFrame, label: str, score: str, fields: list[str]) -> Task:
    """Without a `split` column, the first half is fitted and the second judged."""
    keys = {field: pd.factorize(log[field], use_na_sentinel=False)[0] for field in fields}
    rows = Rows(log[score].to_numpy(), log[label].to_numpy(), keys)
    if "split" in log:
        parts = [(log["split"] == part).to_numpy() for part in ("fit", "test")]
    else:
        parts = [slice(len(log) // 2), slice(len(log) // 2, None)]
    return Task(f"{name} ({', '.join(fields)})", 0, *map(rows.take, parts))


def tasks(folder: Path) -> Iterator[Task]:
    kuairand = pd.read_parquet(folder / "kuairand.parquet")
    for fields in (["user_id", "hour"], ["user_id", "video_id", "hour"]):
        yield _task("KuaiRand", kuairand, "is_click", "score", fields)
    talkingdata = pd.read_parquet(folder / "talkingdata.parquet")
    for fields in (["app", "channel"], ["app", "channel", "device", "os"]):
        yield _task("TalkingData", talkingdata, "is_attributed", "score", fields)
    ipinyou = pd.read_csv(folder / "ipinyou_segments.csv", dtype={"slotid": str})
    yield _task("iPinYou", ipinyou, "click", "pctr", ["slotid", "region", "useragent"])
