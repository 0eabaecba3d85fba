"""What `refit` keeps beside the models: the tally, the rows held back from it, and the ledger."""

from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Self

from .._folders import writing
from .._runs import Run, Runs
from ..directory import ModelDirectory
from ..errors import ModelFileError
from .ledger import Ledger
from .state import latest_run, tidied
from .terminal import note, warn


@dataclass
class Hold:
    """The latest batches, which were all held back for one kind of reason."""

    kind: str
    reason: str
    oldest: float
    newest: float
    batches: int = 0
    digests: list[int] = field(default_factory=list)
    pcoc_low: float = 0
    """Over batches without positives, for which it adds up."""


@dataclass
class Shift:
    """A shift that was taken as lasting."""

    pcoc: float
    run: int
    """The last run whose tally is from before it."""
    until: float
    """When that tally becomes too old to go back to."""
    is_settling: bool = True


@dataclass
class Tallies:
    directory: ModelDirectory
    runs: Runs
    run: int = 0
    """The run that this was read from."""
    version: int = 0
    """The directory's newest version when this run began."""
    settings: dict[str, Any] = field(default_factory=dict)
    kinds: dict[str, str | None] = field(default_factory=dict)
    ledger: Ledger = field(default_factory=Ledger)
    tally: Any = None
    """The calibrator of every row that has been accepted."""
    held: Any = None
    """The calibrator of the rows of `hold`."""
    hold: Hold | None = None
    shift: Shift | None = None
    silent_since: dict[str, float] = field(default_factory=dict)
    owed: str | None = None
    """The note of a release that an earlier run decided on, and did not live to publish."""

    @classmethod
    def open(cls, directory: ModelDirectory, runs: Runs, restart: bool) -> Self:
        releases = directory._releases()
        self = cls(directory, runs, version=releases[-1].version if releases else 0)
        if restart or (run := latest_run(runs)) is None:
            return self
        record = run.record
        self.run, self.ledger = run.number, Ledger.from_record(record["ledger"])
        self._take_tally(run)
        self.held, self.silent_since = run.saved.get("held"), record["silent_since"]
        self.hold = record["hold"] and Hold(**record["hold"])
        self.shift = record["shift"] and Shift(**record["shift"])
        if record["version"] == self.version:
            self.owed = record["release"]
        if rollbacks := [r for r in releases if r.is_rollback and r.version > record["version"]]:
            # Whatever spoiled the withdrawn model is in the tally too.
            earlier = self.read(rollbacks[-1].record().get("run"))
            self.go_back_to(earlier)
            which = f"that of version {rollbacks[-1].origin}" if earlier else "empty"
            note(f"After the rollback, the tally is {which}.")
        return self

    @property
    def is_waiting(self) -> bool:
        """Whether the rows that are held back lack only a positive."""
        return self.hold is not None and self.hold.kind == "waiting"

    def read(self, number: int | None) -> Run | None:
        """An earlier run, if it has a tally."""
        if number is None or number not in self.runs.numbers():
            return None
        try:
            run = self.runs.read(number)
        except ModelFileError as error:
            warn(error)
            return None
        return run if "tally" in run.saved else None

    def go_back_to(self, run: Run | None) -> None:
        self.start_tally()
        self.ledger.count_only(Ledger.from_record(run.record["ledger"]).counted() if run else ())
        if run:
            self._take_tally(run)

    def start_tally(self) -> None:
        self.tally, self.shift, self.silent_since = None, None, {}
        self.drop_hold()

    def drop_hold(self) -> None:
        self.held = self.hold = None

    def _take_tally(self, run: Run) -> None:
        self.tally = run.saved.get("tally")
        self.settings, self.kinds = run.record["settings"], run.record["kinds"]

    def commit(self, release: str | None) -> None:
        """Save everything at once, with the note of the release that is to follow, if any."""
        record = {
            "version": self.version,
            "release": release,
            "settings": self.settings,
            "kinds": self.kinds,
            "hold": self.hold and asdict(self.hold),
            "shift": self.shift and asdict(self.shift),
            "silent_since": self.silent_since,
            "ledger": tidied(self.ledger),
        }
        kept = {"tally": self.tally, "held": self.held}
        savers = {name: partial(c.save, state=True) for name, c in kept.items() if is_fitted(c)}
        # Releases name their runs, even if someone has deleted those.
        self.run = self.runs.commit(record, savers, above=max(self._released_runs(), default=0))
        self.owed = release

    def publish(self) -> int | None:
        """Release the tally's model, unless a version has come since the candidate was judged."""
        record, self.owed = {"note": self.owed, "run": self.run}, None
        with writing(self.directory.path):
            if (
                max((each.version for each in self.directory._releases()), default=0)
                != self.version
            ):
                return None
            # The schema was checked with the rest.
            self.version = self.directory._publish(self.tally.model_, record, True)
        return self.version

    def prune(self) -> None:
        with writing(self.directory.path):
            self.runs.prune({*self._released_runs(), self.shift.run if self.shift else None})

    def _released_runs(self) -> list[int]:
        return [release.record().get("run", 0) for release in self.directory._releases()]


def is_fitted(calibrator: Any) -> bool:
    return calibrator is not None and bool(calibrator.__sklearn_is_fitted__())
