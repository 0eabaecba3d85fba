"""Publishes and refits under faults. A half-made model, or a count lost or doubled, ends the run.

Each fault strikes a forked child, in a folder of this program's own.
"""

import argparse
import errno
import io
import itertools
import logging
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import truerate as tr
from truerate.cli import run

Action = Callable[[], object]
ROWS, PAGE = 2000, 4096
SCORES = np.linspace(0, 1, 2000)
_STEPS = ("open", "os.mkdir", "os.rename", "os.chmod", "os.remove", "os.rmdir", "fcntl.flock")


def marked(mark: int) -> tr.Model:
    """A model whose every prediction tells which one it is."""
    return tr.Isotonic().fit(SCORES, mark + SCORES / 2).model_


def mark_of(model: tr.Model | tr.CalibratorStore) -> int:
    marks = model.predict(SCORES) - SCORES / 2
    assert np.allclose(marks, round(marks[0]), rtol=0, atol=1e-9), "the model is not whole"
    return round(marks[0])


def start(*actions: Action) -> int:
    """Runs actions in a child, which exits with 1 on an error of the disk and 2 on any other."""
    if child := os.fork():
        return child
    status = 2
    try:
        status = [action() for action in actions][-1] or 0
    except OSError:
        status = 1
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def finish(child: int) -> int:
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 1, -signal.SIGKILL), f"a child ended with {status}"
    return status


def at_step(step: int, fault: Action, reached: Path) -> None:
    """Calls `fault` just before this process's `step`th operation on a file."""
    steps, flag = itertools.count(), os.open(reached, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)

    def hook(event: str, _: object) -> None:
        if event in _STEPS and next(steps) == step:
            os.write(flag, b"1")
            fault()

    sys.addaudithook(hook)


def die() -> None:
    os.kill(os.getpid(), signal.SIGKILL)


def no_space() -> None:
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


class Publishing:
    """Two releases, to which the action adds a third, and from which it removes the first."""

    def __init__(self, scratch: Path) -> None:
        self.template, self.new = scratch / "two releases", marked(3)
        for mark in (1, 2):
            tr.ModelDirectory(self.template).publish(marked(mark))

    def act(self, folder: Path) -> None:
        tr.ModelDirectory(folder, keep=2).publish(self.new)

    def check(self, folder: Path) -> str:
        directory = tr.ModelDirectory(folder)
        live = directory.load()
        assert mark_of(live) == live.version in (2, 3)
        assert "damaged" not in directory.versions()["status"]
        assert directory.publish(self.new) == live.version + 1
        assert not list(folder.glob(".draft-*"))
        return "old" if live.version == 2 else "new"


class Refitting:
    """Four hours that have been counted, to which the action adds a fifth."""

    def __init__(self, scratch: Path) -> None:
        self.template, rng = scratch / "four hours", np.random.default_rng(0)
        self.logs = [scratch / f"{hour}.parquet" for hour in range(6)]
        for hour, path in enumerate(self.logs):
            score, seconds = rng.uniform(0.02, 0.3, ROWS), rng.uniform(0, 3600, ROWS)
            log = {"p": score, "y": rng.random(ROWS) < 0.8 * score, "m": rng.integers(0, 3, ROWS)}
            pq.write_table(pa.table(log | {"t": 1.7e9 + 3600 * hour + seconds}), path)
        for hours in range(1, 5):
            assert self.refit(self.template, self.logs[:hours]) == 0
        unharmed = shutil.copytree(self.template, scratch / "five hours")
        assert self.act(unharmed) == 0
        self.expected = {4: self.rates(self.template), 5: self.rates(unharmed)}

    def refit(self, folder: Path, logs: list[Path]) -> int:
        columns = ["--label", "y", "--raw-score", "p", "--time", "t", "--segment", "m"]
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            return run(["refit", str(folder), *map(str, logs), *columns, "--keep", "2"])

    def act(self, folder: Path) -> int:
        return self.refit(folder, self.logs[:5])

    def rates(self, folder: Path) -> list[float]:
        return tr.ModelDirectory(folder).load().predict([0.05, 0.1, 0.2], [0, 1, 2]).tolist()

    def rows(self, folder: Path) -> int:
        return tr.load(max(folder.glob("refit/run-*")) / "tally.truerate").rows_seen

    def check(self, folder: Path) -> str:
        version = tr.ModelDirectory(folder).load().version
        assert self.rates(folder) == self.expected[version]
        assert self.act(folder) == 0
        assert (self.rows(folder), tr.ModelDirectory(folder).load().version) == (5 * ROWS, 5)
        assert self.rates(folder) == self.expected[5]
        assert not list(folder.glob("**/.draft-*"))
        return "old" if version == 4 else "new"


Scene = Publishing | Refitting


def copies(scene: Scene, parent: Path, times: int) -> Iterator[Path]:
    for _ in range(times):
        folder = shutil.copytree(scene.template, parent / "trial")
        try:
            yield folder
        finally:
            shutil.rmtree(folder)


def at_each_step(scene: Scene, scratch: Path, fault: Action, stride: int) -> Iterator[str]:
    reached = scratch / "reached"
    for trial, folder in enumerate(copies(scene, scratch, sys.maxsize)):
        finish(start(partial(at_step, trial * stride, fault, reached), partial(scene.act, folder)))
        if not reached.read_bytes():
            return
        yield scene.check(folder)


def killed_at_random(scene: Scene, scratch: Path, times: int) -> Iterator[str]:
    for folder in copies(scene, scratch, 1):
        began = time.perf_counter()
        finish(start(partial(scene.act, folder)))
        seconds = time.perf_counter() - began
    for folder in copies(scene, scratch, times):
        child = start(partial(scene.act, folder))
        time.sleep(random.uniform(0, 1.2 * seconds))
        os.kill(child, signal.SIGKILL)
        finish(child)
        yield scene.check(folder)


def size_of(scene: Scene) -> int:
    return max(path.stat().st_size for path in scene.template.glob("**/*.truerate"))


def with_small_files(scene: Scene, scratch: Path, times: int) -> Iterator[str]:
    for trial, folder in enumerate(copies(scene, scratch, times)):
        limit = 2 * size_of(scene) * trial // (times - 1)
        restrict = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (limit, limit))
        status, found = finish(start(restrict, partial(scene.act, folder))), scene.check(folder)
        assert found == ("old" if status else "new")
        yield found


def on_a_full_disk(scene: Scene, disk: Path, times: int) -> Iterator[str]:
    for trial, folder in enumerate(copies(scene, disk, times)):
        spare = (2 * size_of(scene) + 8 * PAGE) * trial // (times - 1)
        (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - spare))
        status = finish(start(partial(scene.act, folder)))
        (disk / "ballast").unlink()
        found = scene.check(folder)
        assert found == ("old" if status else "new")
        yield found


def damage(path: Path) -> None:
    content = bytearray(path.read_bytes())
    # Half of the blows fall on the header, which is a small part of the file.
    place = random.randrange(min(len(content), random.choice([300, len(content)])))
    if random.random() < 0.5:
        del content[place:]
    else:
        content[place] ^= 1 << random.randrange(8)
    path.write_bytes(content)


def damaged_release(scene: Publishing, scratch: Path, times: int) -> Iterator[str]:
    for folder in copies(scene, scratch, times):
        store = tr.CalibratorStore(marked(1))
        damage(folder / "version-000002" / "model.truerate")
        model = tr.ModelDirectory(folder).load()
        store.watch(folder)
        assert mark_of(model) == model.version == mark_of(store) == store.version
        assert (store.watch_error is None) == (store.version == 2)
        store.stop_watching()
        yield "old" if model.version == 1 else "unharmed"


def damaged_tally(scene: Refitting, scratch: Path, times: int) -> Iterator[str]:
    for folder in copies(scene, scratch, times):
        damage(random.choice(sorted(max(folder.glob("refit/run-*")).iterdir())))
        assert scene.act(folder) == 0
        assert scene.rows(folder) == 5 * ROWS
        yield "recounted"


def two_refits(scene: Refitting, scratch: Path, times: int) -> Iterator[str]:
    for trial, folder in enumerate(copies(scene, scratch, times)):
        hours = 5 + trial % 2
        children = [start(partial(scene.refit, folder, scene.logs[:n])) for n in (5, hours)]
        assert [finish(child) for child in children] == [0, 0]
        assert scene.rows(folder) == hours * ROWS
        yield "counted once"


def two_publishers(scene: Publishing, scratch: Path, times: int) -> Iterator[str]:
    """A reader loads all the while, as retention removes what it has just listed."""
    for folder in copies(scene, scratch, 1):
        directory, seen = tr.ModelDirectory(folder, keep=2), 2
        children = [start(*[partial(scene.act, folder)] * times) for _ in range(2)]
        while children:
            model = directory.load()
            assert mark_of(model) == min(model.version, 3) and model.version >= seen
            seen = model.version
            yield "whole"
            if (ended := os.waitpid(children[0], os.WNOHANG))[0]:
                assert ended == (children.pop(0), 0)
        assert directory.load().version == 2 + 2 * times


def trials(
    scratch: Path, times: int, stride: int, disk: Path | None
) -> Iterator[tuple[str, Iterator[str]]]:
    publish, refit = Publishing(scratch), Refitting(scratch)
    for name, scene in {"publish": publish, "refit": refit}.items():
        yield f"{name}, killed at each step", at_each_step(scene, scratch, die, stride)
        yield f"{name}, killed at random", killed_at_random(scene, scratch, times)
        yield f"{name}, no space at each step", at_each_step(scene, scratch, no_space, stride)
        yield f"{name}, limited file size", with_small_files(scene, scratch, times)
        if disk is not None:
            yield f"{name}, full disk", on_a_full_disk(scene, disk, times)
    yield "a damaged release", damaged_release(publish, scratch, 10 * times)
    yield "a damaged tally or ledger", damaged_tally(refit, scratch, times)
    yield "two refits at once", two_refits(refit, scratch, times)
    yield "loads beside two publishers", two_publishers(publish, scratch, 10 * times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=100, help="trials of each random fault")
    parser.add_argument("--stride", type=int, default=1, help="strike at every so many steps")
    parser.add_argument(
        "--small-disk", type=Path, help="an empty file system of about 4 MB to fill"
    )
    options = parser.parse_args()
    if options.small_disk and shutil.disk_usage(options.small_disk).total > 64 << 20:
        parser.error("--small-disk is filled to the brim, so it must be of at most 64 MB")
    random.seed(0)
    logging.getLogger("truerate").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as scratch:
        for name, found in trials(Path(scratch), options.times, options.stride, options.small_disk):
            outcomes = ", ".join(f"{n} {what}" for what, n in sorted(Counter(found).items()))
            print(f"{name}: {outcomes}", flush=True)


if __name__ == "__main__":
    main()
