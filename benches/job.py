"""A job, and a case: one job at one size and type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from benches import checks, reading
from benches.containers import CONTAINERS, conversion, through
from benches.data import Log, Recipe, Traits, make_log
from benches.run import Adapter
from benches.text import format_rows

OURS = "truerate"
ONE_THREAD = "truerate_one_thread"
READ = "read"
SKLEARN = "sklearn"

SMALL_ROWS = 100_000
HEADLINE_ROWS = 10_000_000


def ours_in(container: str) -> str:
    return f"{OURS}_in_{container}"


def out_of(container: str) -> str:
    """The contender that only converts the columns, as a rival's caller must."""
    return f"out_of_{container}"


@dataclass(frozen=True, eq=False)
class Job:
    name: str
    ours: Adapter
    #: The first one's answer is the expected one, unless there is an `oracle`.
    rivals: Mapping[str, Adapter]
    #: Speed-ups over named rivals, due in float32 at `HEADLINE_ROWS`, or always if `rows` is set.
    targets: Mapping[str, float] = field(default_factory=dict)
    traits: Traits = field(default_factory=Traits)
    #: The columns that it reads, besides the weights of a weighted log.
    reads: tuple[str, ...] = ("label", "score")
    #: Rivals that can win only up to `SMALL_ROWS`, and take many seconds beyond.
    small_rivals: Mapping[str, Adapter] = field(default_factory=dict)
    #: Gives the expected answer from the same values in float64. It is not timed.
    oracle: Adapter | None = None
    check: checks.Check = checks.same
    #: For our answer. Rivals may sum in float32 or mishandle ties, and are allowed more.
    tolerance: float = 1e-9
    #: A single pass, which is also measured against reading its columns.
    memory_bound: bool = False
    #: A size of its own, whatever sizes the run asks for.
    rows: int | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.reads, "weight") if self.traits.weighted else self.reads


@dataclass(frozen=True)
class Case:
    job: Job
    rows: int
    dtype: str
    seed: int
    #: The containers, besides NumPy's, in which truerate is also given the columns.
    containers: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.job.name}-{format_rows(self.rows)}-{self.dtype}"

    @property
    def log(self) -> Log:
        return make_log(Recipe(self.rows, self.dtype, self.seed, self.job.traits))

    @property
    def rivals(self) -> dict[str, Adapter]:
        return {**self.job.rivals, **(self.job.small_rivals if self.rows <= SMALL_ROWS else {})}

    @property
    def contenders(self) -> dict[str, Adapter]:
        contenders = {OURS: self.job.ours, ONE_THREAD: self.job.ours, **self.rivals}
        if self.job.memory_bound and self.rows >= SMALL_ROWS:
            contenders[READ] = partial(reading.read, columns=self.job.columns)
        for name in self.containers:
            contenders[ours_in(name)] = partial(through, self.job.ours, CONTAINERS[name])
            contenders[out_of(name)] = partial(conversion, self.job.ours, CONTAINERS[name])
        return contenders
