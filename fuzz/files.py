"""The fuzzers of saved files. An input is the name of a kind, a line end, and a file's contents."""

import os
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from support import exchange
from support.loaded import NETWORK, check
from support.saved import CALIBRATORS, EVALUATORS, KINDS, TWO, batch
from truerate import _native

from . import mutations


def models() -> Iterator[tuple[str, bytes]]:
    for name, kind in CALIBRATORS.items():
        yield name, kind.fitted().model_.__getstate__()


def states() -> Iterator[tuple[str, bytes]]:
    for name, kind in KINDS.items():
        for thing in (kind.new(), kind.fitted()):
            state = thing.__getstate__()
            content = state[-1] if name in EVALUATORS else state.get("_fit") or state["_core"]
            if content:
                yield name, content
    for name, job in exchange.JOBS.items():
        for message, content in exchange.messages(job).items():
            yield f"{name}/{message}", content
    log = batch(0)
    codebook = _native.Codebook({name: log[name] for name in TWO}, log["weight"])
    yield NETWORK, codebook.to_bytes("{}", {"bias": np.ones(3, np.float32).tobytes()})


class Files:
    def __init__(self, examples: Iterator[tuple[str, bytes]]) -> None:
        self.seeds = [name.encode() + b"\n" + content for name, content in examples]
        self.path = Path(f"/proc/self/fd/{os.memfd_create('input')}")

    def run(self, data: bytes) -> None:
        name, _, content = data.partition(b"\n")
        if content:
            check(name.decode(), content, self.path)

    def mutate(self, data: bytes, seed: int) -> bytes:
        rng = random.Random(seed)
        # Damage piles up in the corpus, and most of it is refused at once.
        name, _, content = (
            data if data and rng.random() < 0.7 else rng.choice(self.seeds)
        ).partition(b"\n")
        donor = rng.choice(self.seeds).partition(b"\n")[2]
        return name + b"\n" + mutations.mutate(content, donor, rng)
