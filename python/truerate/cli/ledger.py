"""Which rows earlier runs have read, whatever the files that hold them are called now.

The rows that one run took from one file are a chunk. Chunks are known by hashes of their converted
rows, so that a copy, a compressed or converted file, and several files joined are all recognised.
"""

import base64
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Hashes: TypeAlias = NDArray[np.uint64]

KEPT_DAYS = 30
_WORD = 1 << 64
_MARKS, _HEAD_ROWS = 32, 32
# By chance, at most 37% of a chunk's marks are found exactly once among other rows.
_MARKS_OF_A_REPEAT = 28
# A file at the same path needs fewer, since it may hold only the end of the chunk.
_SHARE_OF_A_REWRITE = 0.25


def hashed(columns: Iterable[NDArray[np.float64]], start: Hashes | None = None) -> Hashes:
    """A hash of each row, by SplitMix64's finaliser. Ledgers keep these, so it must not change."""
    state: Any = np.uint64(0) if start is None else start
    for column in columns:
        state = (state ^ column.view(np.uint64)) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            state ^= state >> np.uint64(shift)
            state *= np.uint64(factor)
    return np.asarray(state)


@dataclass(eq=False)
class Chunk:
    path: str
    rows: int = 0
    digest: int = 0
    """The sum of its rows' hashes, which their order does not change."""
    head: int = 0
    """The same for its first rows, by which a part-made copy is known."""
    marks: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    """The least hashes of its rows without their labels: a sample that any re-export holds too."""
    oldest: float = np.inf
    newest: float = -np.inf
    is_counted: bool = False
    """If not, it was held back, and a mended version of it is welcome."""

    def extend(self, times: NDArray[np.float64], unlabelled: Hashes, whole: Hashes) -> None:
        self.head = (self.head + int(whole[: max(_HEAD_ROWS - self.rows, 0)].sum())) % _WORD
        self.rows, self.digest = self.rows + len(whole), (self.digest + int(whole.sum())) % _WORD
        self.oldest = float(times.min(initial=self.oldest))
        self.newest = float(times.max(initial=self.newest))
        if len(self.marks) == _MARKS:
            unlabelled = unlabelled[unlabelled < self.marks[-1]]
        ordered = np.sort(np.concatenate([self.marks, unlabelled]))
        is_first = np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]
        self.marks = ordered[is_first][:_MARKS].copy()


@dataclass
class Ledger:
    chunks: list[Chunk] = field(default_factory=list)
    stamps: dict[str, list[int]] = field(default_factory=dict)
    """The size and time of each file that has been read to its end, which spares a second look."""
    forgotten_until: float = 0
    """The newest time in any chunk that is no longer listed."""

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        chunks = [
            Chunk(**chunk | {"marks": np.frombuffer(base64.b64decode(chunk["marks"]), "<u8")})
            for chunk in record["chunks"]
        ]
        return cls(chunks, record["stamps"], record["forgotten_until"])

    def to_record(self) -> dict[str, Any]:
        record = asdict(self)
        for chunk in record["chunks"]:
            chunk["marks"] = base64.b64encode(chunk["marks"].astype("<u8").tobytes()).decode()
        return record

    def counted(self) -> set[int]:
        return {chunk.digest for chunk in self.chunks if chunk.is_counted}

    def count_only(self, digests: Collection[int]) -> None:
        for chunk in self.chunks:
            chunk.is_counted = chunk.digest in digests

    def has_forgotten(self, time: float) -> bool:
        """Whether rows of that time may have been counted, in a chunk that has since gone."""
        return self.forgotten_until > 0 and time <= self.forgotten_until

    def forget_the_old(self) -> None:
        horizon = max((chunk.newest for chunk in self.chunks), default=0) - KEPT_DAYS * 86_400
        old = [chunk.newest for chunk in self.chunks if chunk.newest < horizon]
        self.forgotten_until = max([self.forgotten_until, *old])
        self.chunks = [chunk for chunk in self.chunks if chunk.newest >= horizon]


class Survey:
    """One file's rows, split into known chunks at its start and the `rest`."""

    def __init__(self, path: str, known: Sequence[Chunk]) -> None:
        self.rest = Chunk(path)
        self.known_through = 0
        """The place in the file of the last row of the known chunks."""
        self.sightings: dict[int, NDArray[np.int64]] = {}
        """For a known chunk, by its position, how often each of its marks is among the rest."""
        self._known = list(known)
        self._sizes = np.array([chunk.rows for chunk in known], np.int64)
        self._digests = np.array([chunk.digest for chunk in known], np.uint64)
        self._spans = np.array([(chunk.oldest, chunk.newest) for chunk in known]).reshape(-1, 2)

    def add(
        self, places: Any, times: NDArray[np.float64], unlabelled: Hashes, whole: Hashes
    ) -> None:
        sums, start = np.append(np.uint64(0), np.cumsum(whole)), 0
        while (end := self._end_of_known(sums, start)) is not None:
            self.rest, self.sightings = Chunk(self.rest.path), {}
            self.known_through, start = int(places[end - 1]), end
        if start < len(whole):
            self.rest.extend(times[start:], unlabelled[start:], whole[start:])
            self._look_for_marks(times[start:], unlabelled[start:])

    def _end_of_known(self, sums: Hashes, start: int) -> int | None:
        """The first row of a batch at which the rest would be exactly a known chunk."""
        ends = self._sizes - self.rest.rows + start
        is_near = (start < ends) & (ends < len(sums))
        ends = ends[is_near]
        ends = ends[
            sums[ends] - sums[start] + np.uint64(self.rest.digest) == self._digests[is_near]
        ]
        return int(ends.min()) if len(ends) else None

    def _look_for_marks(self, times: NDArray[np.float64], unlabelled: Hashes) -> None:
        oldest, newest = self._spans.T
        overlapping = np.flatnonzero((oldest <= times.max()) & (times.min() <= newest)).tolist()
        if not overlapping:
            return
        largest = max(self._known[position].marks[-1] for position in overlapping)
        ordered = np.sort(unlabelled[unlabelled <= largest])
        for position in overlapping:
            marks = self._known[position].marks
            counts = ordered.searchsorted(marks, "right") - ordered.searchsorted(marks)
            if counts.any():
                self.sightings[position] = self.sightings.get(position, 0) + counts


def repeats(surveys: Sequence[Survey], known: Sequence[Chunk]) -> list[list[Chunk]]:
    """For each survey, the chunks that its rest repeats in another form."""
    totals: dict[int, Any] = {}
    for survey in surveys:
        for position, counts in survey.sightings.items():
            totals[position] = totals.get(position, 0) + counts

    def is_repeat(rest: Chunk, position: int, counts: NDArray[np.int64]) -> bool:
        # A job that is run again may spread the same rows over other files.
        if (totals[position] == 1).sum() >= _MARKS_OF_A_REPEAT:
            return True
        return rest.path == known[position].path and (counts > 0).mean() >= _SHARE_OF_A_REWRITE

    def starts_alike(survey: Survey) -> list[int]:
        is_varied = len(survey.rest.marks) == _MARKS
        heads = enumerate(chunk.head for chunk in survey._known)
        return [position for position, head in heads if is_varied and head == survey.rest.head]

    return [
        [
            known[position]
            for position in {
                *(
                    at
                    for at, counts in survey.sightings.items()
                    if is_repeat(survey.rest, at, counts)
                ),
                *starts_alike(survey),
            }
        ]
        for survey in surveys
    ]
