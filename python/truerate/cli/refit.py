"""`truerate refit`: add new logs to the tally, and release the fit if the gate lets it pass."""

from collections import deque
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from .._export import as_json as to_json
from .._result import counted
from ..directory import ModelDirectory
from ..errors import ModelFileError
from ..gate import Gate, Verdict
from ..model import Model
from ..table import format_value
from .hold_out import hold_out
from .learning import Learner
from .logs import Batch, Key, gathered, roles
from .logs.keys import TEXT
from .logs.source import decoded
from .measuring import EXACT_ROWS
from .models import key_kinds
from .new_rows import NewRows, feed_roles
from .options import Feed, Reading, Refitting
from .screening import Screen
from .state import FAILED, NEEDS_A_LOOK, duration, kinds_in, require_same, runs_in
from .tallies import Hold, Shift, Tallies, is_fitted
from .terminal import note

_JUDGED_SHARE = "0.2"
# One key's silence does not stop the loop, so it can be waited out for longer than a shift.
_PATIENCE_WITH_A_KEY = 4
_HALF_LIVES_TO_GO_BACK = 3
_FORCE = "If the rows are right, run this again with --force."
_ADVICE = {
    "paused": "`truerate resume` lets refits release again.",
    "broken": f"A mended log will be counted. {_FORCE}",
    "over": f"It is released if it lasts for --patience. {_FORCE}",
    "under": f"It is released if it lasts for --patience. {_FORCE}",
    "worse": _FORCE,
    "waiting": "The rows are kept until a positive comes.",
}


@dataclass
class Result:
    outcome: str = "unchanged"
    """Or "released", "held" or "waiting"."""
    version: int | None = None
    kind: str | None = None
    reason: str | None = None
    comparison: str | None = None
    files: int = 0
    rows: int = 0
    left_out: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


def refit(score: str, feed: Feed, options: Refitting, *, as_json: bool, reading: Reading) -> int:
    learner = Learner(
        options.method,
        score=score,
        outcome=feed.outcome,
        segments=feed.fields,
        time=feed.time,
        half_life=options.half_life,
        fast_half_life=None if options.fast_half_life == "none" else options.fast_half_life,
        source=options.source,
    )
    job = _Refit(feed, learner, options)
    with job.runs.writing():
        result = job.run(reading)
    print(to_json(asdict(result), None) if as_json else _described(result))
    if result.unreadable:
        return FAILED
    return NEEDS_A_LOOK if result.outcome == "held" or result.left_out else 0


class _Refit:
    def __init__(self, feed: Feed, learner: Learner, options: Refitting) -> None:
        if options.source_column is not None and options.source is None:
            raise ValueError("--source-column needs --source, which says whose rows to keep")
        self.directory = ModelDirectory(feed.directory, keep=options.keep)
        self.runs = runs_in(self.directory.path, "refit")
        self.feed, self.learner, self.options, self.restart = feed, learner, options, feed.restart
        self.gate = Gate(
            **asdict(learner.outcome), score=learner.score, max_shift=options.max_shift
        )
        self.patience = duration("--patience", options.patience).total_seconds()
        self.half_life = duration("--half-life", options.half_life)
        fast = options.fast_half_life
        self.settings = {
            "--source": options.source,
            "--raw-score": learner.score,
            "--label": learner.outcome.label,
            "--segment": learner.segments,
            "--method": options.method,
            "--half-life": str(self.half_life),
            "--fast-half-life": fast if fast == "none" else str(duration("--fast-half-life", fast)),
        }
        self.result = Result()

    def run(self, reading: Reading) -> Result:
        self.state = state = Tallies.open(self.directory, self.runs, self.restart)
        if state.owed is not None:
            self._publish()
        is_new_base = self.options.source not in (None, state.settings.get("--source"))
        if state.settings and not is_new_base:
            require_same(state.settings, self.settings)
        live, stamps = self._live(), dict(state.ledger.stamps)
        log = self._new_rows(reading, live)
        self.result.unreadable = log.unreadable

        release = None
        if log.has_rows():
            if is_new_base and state.settings:
                note(f"The base model {self.options.source!r} starts a new tally.")
                state.start_tally()
            state.settings, state.kinds = self.settings, kinds_in(log.roles, self.learner.segments)
            release = self._consider(log, live)
            log.require_unchanged()
        elif self.options.force and is_fitted(state.held) and not is_new_base:
            release = self._accept(None, [], "forced", with_held=True)
        elif self.restart:
            raise ValueError("--restart: there are no rows to start from")
        else:
            state.ledger.count_only(
                state.ledger.counted() | {c.digest for c in log.chunks.values()}
            )
        if release is not None and live is not None and not self.options.allow_schema_change:
            _require_schema(state.tally.model_, live)
        if release is not None or log.files or state.ledger.stamps != stamps:
            state.commit(release)
        if release is not None:
            self._publish()
            if live is None:
                self.learner.text_keys.note_integers("--restart", "--allow-schema-change")
        state.prune()

        is_over = state.hold and state.hold.kind == "paused" and not self.directory.paused
        if state.hold and not is_over:
            self.result.outcome = "waiting" if state.hold.kind == "waiting" else "held"
            self.result.kind, self.result.reason = state.hold.kind, state.hold.reason
        self.result.version = state.version or None
        return self.result

    def _live(self) -> Model | None:
        try:
            return self.directory.load() if self.state.version else None
        except ModelFileError:
            # A new release is the cure.
            return None

    def _new_rows(self, reading: Reading, live: Model | None) -> NewRows:
        score, column, source = self.learner.score, self.options.source_column, self.options.source
        kinds = self.state.kinds or (key_kinds(live) if live else {})
        if self.restart and self.options.allow_schema_change:
            kinds = {}
        wanted = roles([*feed_roles(self.feed, score, kinds).items(), (column, Key(TEXT))])
        log = NewRows(self.feed, score, wanted, reading, self.state.ledger)
        if column is not None and log.has_rows():
            log.filters.append(
                lambda batch: np.asarray(
                    pc.equal(decoded(batch.columns[column]).cast("string"), source).fill_null(False)
                )
            )
            if not log.has_rows():
                raise ValueError(f"no new row has {source!r} in the column {column!r}")
        return log

    def _consider(self, log: NewRows, live: Model | None) -> str | None:
        """Accept the new rows and return the note of their release, or hold them back."""
        state, time = self.state, self.feed.time
        if state.hold and log.mended & set(state.hold.digests):
            state.drop_hold()
        self.oldest, self.newest = log.span
        self.result.files = len(log.files)
        if self.restart or (live and not set(live.fields) <= set(self.learner.segments)):
            live = None
        digests = [chunk.digest for chunk in log.chunks.values()]
        if self.options.force:
            self._learn(log, time)
            return self._accept(self._finish_learning(), digests, "forced", with_held=True)

        screen = Screen(self.gate, log, time)
        # Another base model's calibrator says nothing of what these scores should give.
        baseline = live if live and live.source == self.options.source else None
        verdict = screen.check(baseline, state.silent_since, _PATIENCE_WITH_A_KEY * self.patience)
        self.result.left_out = screen.left_out
        digests = [c.digest for path, c in log.chunks.items() if path not in screen.silent_files]
        verdict, kind, with_held = self._weigh(verdict, screen)
        self._learn(log, time)
        if kind is None and live is not None and not self._has_seen_them():
            compared, with_held = self._compare(live, with_held)
            if compared:
                self.result.comparison = compared.reason
            else:
                verdict, kind = compared, "worse"
        fresh = self._finish_learning()
        if kind is None:
            return self._accept(fresh, digests, verdict.reason, with_held)
        self._hold(fresh, digests, kind, verdict)
        return None

    def _weigh(self, verdict: Verdict, screen: Screen) -> tuple[Verdict, str | None, bool]:
        """In the light of earlier runs: why to hold the rows back, or whether to add those held."""
        state, hold = self.state, self.state.hold
        if self.directory.paused and not self.restart:
            return replace(verdict, reason="releases are paused after a rollback"), "paused", False
        if state.shift and self.newest > state.shift.until:
            state.shift = None
        shift = state.shift
        if verdict and verdict.positives:
            if shift:
                shift.is_settling = False
            return verdict, None, state.is_waiting
        if verdict:
            # Batches too small to show an outage one by one still show it together.
            earlier = hold.pcoc_low if hold and hold.kind in ("waiting", "broken") else 0
            if (hold and hold.kind == "broken") or earlier + verdict.pcoc_low > self.gate.max_shift:
                return replace(verdict, reason="no positive has come for too long"), "broken", False
            return verdict, "waiting", False

        before = state.read(shift.run) if shift else None
        if before and (again := screen.check_level(before.saved["tally"].model_)):
            state.go_back_to(before)
            return replace(again, reason=f"the shift is over: {again.reason}"), None, False
        if verdict.kind == "broken":
            return verdict, "broken", False
        if shift and shift.is_settling and _is_within(verdict, shift.pcoc):
            return verdict, None, state.is_waiting
        kind = "over" if verdict.pcoc > 1 else "under"
        # Six hourly logs span a little under six hours.
        if hold and hold.kind == kind and self.newest - hold.oldest >= 0.99 * self.patience:
            until = self.newest + _HALF_LIVES_TO_GO_BACK * self.half_life.total_seconds()
            state.shift = Shift(verdict.pcoc, state.run, until)
            reason = f"{verdict.reason}; it has lasted for {hold.batches + 1} batches"
            return replace(verdict, reason=reason), None, True
        return verdict, kind, False

    def _has_seen_them(self) -> bool:
        """Whether the live model is from a run that was lost, and whose rows are now read again."""
        newest = self.directory._releases()[-1]
        return bool(newest.record().get("run", 0) > self.state.run)

    def _learn(self, log: NewRows, time: str) -> None:
        """Learn all but the latest rows, and keep those to judge by."""
        self.recent: deque[Batch] = deque()
        if not log.has_rows():
            return
        latest, kept_rows = hold_out(log, _JUDGED_SHARE, time), 0
        assert latest is not None
        is_latest = latest.masks()
        with log.batches("Fitting") as batches:
            for batch in batches:
                self.result.rows += len(batch)
                if not (mask := is_latest(batch)).all():
                    self.learner.learn(batch.where(~mask))
                if mask.any():
                    self.recent.append(batch.where(mask))
                    kept_rows += len(self.recent[-1])
                while self.recent and kept_rows - len(self.recent[0]) >= EXACT_ROWS:
                    kept_rows -= len(self.recent[0])
                    self.learner.learn(self.recent.popleft())

    def _finish_learning(self) -> Any:
        while self.recent:
            self.learner.learn(self.recent.popleft())
        self.learner.text_keys.warn_of_lookalikes()
        return self.learner.fitted()

    def _compare(self, live: Model, with_held: bool) -> tuple[Verdict, bool]:
        """A young tally may be worse only for want of rows, so those held for that get a try."""
        state = self.state
        candidate = _merged(deepcopy(state.tally), self.learner.fitted())
        if with_held:
            candidate = _merged(candidate, state.held)
        if not (self.recent and is_fitted(candidate)):
            return Verdict("passed", "there are too few rows to judge the fit by"), with_held
        rows = gathered(self.recent)
        verdict = self.gate.compare(candidate, live, rows)
        may_help = not (verdict or with_held) and state.hold and state.hold.kind == "worse"
        if may_help and (again := self.gate.compare(_merged(candidate, state.held), live, rows)):
            return again, True
        return verdict, with_held

    def _accept(self, fresh: Any, digests: list[int], reason: str, with_held: bool) -> str:
        state = self.state
        if with_held and state.hold:
            state.tally, digests = _merged(state.tally, state.held), digests + state.hold.digests
        state.tally = _merged(state.tally, fresh)
        state.ledger.count_only(state.ledger.counted() | set(digests))
        state.drop_hold()
        return reason

    def _hold(self, fresh: Any, digests: list[int], kind: str, verdict: Verdict) -> None:
        state = self.state
        if state.hold is None or state.hold.kind != kind:
            # Rows that waited for a positive share the fate of the batch that brings one.
            waited = state.hold if state.is_waiting and kind != "broken" else None
            state.held = state.held if waited else None
            state.hold = Hold(kind, "", self.oldest, self.newest)
            state.hold.digests = waited.digests if waited else []
        hold = state.hold
        state.held = _merged(state.held, fresh)
        hold.reason, hold.newest = verdict.reason, max(hold.newest, self.newest)
        hold.batches, hold.digests = hold.batches + 1, hold.digests + digests
        if kind == "waiting":
            hold.pcoc_low += float(np.nan_to_num(verdict.pcoc_low))

    def _publish(self) -> None:
        self.result.reason = self.state.owed
        if self.state.publish() is None:
            self.result.outcome, self.result.kind = "held", "overtaken"
            self.result.reason = "another version came while this one was judged"
        else:
            self.result.outcome = "released"


def _merged(calibrator: Any, other: Any) -> Any:
    """`calibrator` with `other` added. Either may be `None`."""
    if other is None or calibrator is None:
        return calibrator or deepcopy(other)
    try:
        return calibrator.merge(other)
    except (ValueError, TypeError) as error:
        cause = str(error).partition(";")[0]
        raise ValueError(
            f"the new rows cannot join the tally ({cause}); to start a new one, pass --restart"
        ) from None


def _is_within(verdict: Verdict, pcoc: float) -> bool:
    """Whether a shift is in the direction of `pcoc`, and may be no larger."""
    return 1 < verdict.pcoc_low <= pcoc or pcoc <= verdict.pcoc_high < 1


def _require_schema(model: Model, live: Model) -> None:
    try:
        model._core.require_schema_of(live._core)
    except ValueError as error:
        option = str(error).replace("allow_schema_change=True", "--allow-schema-change")
        raise ValueError(option) from None


def _described(result: Result) -> str:
    live = f"Version {result.version} stays live." if result.version else "Nothing is released yet."
    read = f"Read {counted(result.rows, 'new row')} from {counted(result.files, 'file')}."
    lines = [read if result.files or result.unreadable else "There are no new rows."]
    lines += [f"Left out, since its positives have all but stopped: {p}." for p in result.left_out]
    if result.outcome == "released":
        lines.append(f"Released version {result.version}: {result.reason}.")
        lines += [f"Compared: {result.comparison}."] if result.comparison else []
    elif result.outcome == "unchanged":
        lines.append(live)
    else:
        lines += [f"Held back: {result.reason}.", f"{live} {_ADVICE.get(result.kind or '', '')}"]
    return "\n".join(format_value(line.strip()) for line in lines)
