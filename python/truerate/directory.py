"""A folder of numbered releases, which publishers and servers share.

Each release is a folder that appears by one rename and never changes. A rollback is a release too,
whose name says which model it restores, so names alone tell what is live and what was withdrawn.
"""

import logging
import operator
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from ._files import write_atomically
from ._folders import names_in, new_folder, read_record, remove_folder, writing
from ._types import Path
from .calibrator import Calibrator, load, model_of
from .errors import ModelFileError
from .model import Model
from .table import Table

LOG = logging.getLogger("truerate")

_RELEASE = re.compile(r"version-([0-9]{6,18})(?:-restores-([0-9]{1,18}))?")
_ISSUED = re.compile(r"\.issued-([0-9]{1,18})")
_MODEL, _RESUMED = "model.truerate", "resumed"
_COLUMNS = ("version", "status", "time", "restores", "source", "note")


class Release(NamedTuple):
    version: int
    origin: int
    """The version under which its model was first published."""
    folder: str

    @property
    def is_rollback(self) -> bool:
        return self.origin != self.version

    def model(self) -> Model:
        path = os.path.join(self.folder, _MODEL)
        if not isinstance(model := load(path), Model):
            raise ModelFileError(f"{path}: the file holds a {type(model).__name__}, not a model")
        return Model(model._core.as_version(self.version))

    def record(self) -> dict[str, Any]:
        """What is known about it besides its model, which can serve without that."""
        with suppress(ModelFileError, FileNotFoundError):
            return read_record(self.folder)
        return {}


class ModelDirectory:
    """Versioned models in the folder `path`, for any number of publishers and servers.

    A release is on disk before it shows, and shows whole or not at all. Each `publish` removes all
    but the newest `keep` releases and the `keep` models that rollbacks would go through.

    >>> from truerate import Isotonic
    >>> directory = ModelDirectory("models")
    >>> [directory.publish(Isotonic().fit([0, 1], [0.0, top])) for top in (0.5, 0.25)]
    [1, 2]
    >>> directory.rollback(), directory.load().predict_one(1)
    (3, 0.5)
    """

    def __init__(self, path: Path, *, keep: int = 48) -> None:
        if operator.index(keep) < 2:
            raise ValueError(f"keep must be at least 2, so that a rollback can work; got {keep}")
        # A server may change its working folder.
        self.path, self.keep = os.path.abspath(path), keep

    def publish(
        self, model: Model | Calibrator, *, note: str = "", allow_schema_change: bool = False
    ) -> int:
        """Make `model` live, and return its version.

        Its fields, their order and the types of their keys must be the live model's, unless
        `allow_schema_change`. `versions` shows the `note`.
        """
        if not isinstance(note, str):
            raise TypeError(f"note must be a string; got {note!r:.80}")
        model = model_of(model)
        with writing(self.path):
            return self._publish(model, {"note": note}, allow_schema_change)

    def _publish(self, model: Model, record: dict[str, Any], allow_schema_change: bool) -> int:
        if not allow_schema_change and (live := _first_whole(by_preference(self._releases()))):
            model._core.require_schema_of(live._core)
        version = self._add(model, record, None)
        releases = self._releases()
        kept = {*releases[-self.keep :], *_lineage(releases)[-self.keep :]}
        # A rollback must outlast what it withdrew, so the oldest go first and none is passed over.
        for release in releases:
            if release not in kept and not remove_folder(release.folder):
                break
        return version

    def load(self, version: int | None = None) -> Model:
        """The live model, or that of an earlier `version`. It knows its `version`.

        If the newest release is damaged, that is logged, and the live model is the latest whole one
        that has not been withdrawn.
        """
        if version is not None:
            return self._find(version).model()
        releases = self._releases()
        while (model := _first_whole(by_preference(releases))) is None:
            # A reader takes no lock, so retention may have removed all that it had listed.
            if releases == (releases := self._releases()):
                if releases:
                    raise ModelFileError(f"{self.path}: no release that could be live is whole")
                raise FileNotFoundError(f"{self.path}: no model has been published there")
        return model

    def rollback(self, to: int | None = None, *, note: str = "") -> int:
        """Release again the model before the live one, or that of version `to`; return the version.

        Doing it twice goes two models back. A model for other fields, or for another base model's
        scores, is restored only if `to` names it. The directory is then `paused`.
        """
        self._require_releases()
        with writing(self.path):
            releases = self._releases()
            model = self._previous(releases) if to is None else self._find(to).model()
            restored = next(each for each in releases if each.version == model.version)
            return self._add(model, restored.record() | {"note": str(note)}, restored.origin)

    def _previous(self, releases: Sequence[Release]) -> Model:
        newest = releases[-1]
        preferred = by_preference(releases)
        model = _first_whole([each for each in preferred if each.origin < newest.origin])
        if model is None:
            raise ValueError(f"{self.path}: there is no earlier model to roll back to")
        if live := _first_whole([each for each in preferred if each.origin == newest.origin]):
            advice = f"if the servers are ready for that, roll back to version {model.version}"
            if model.source != live.source:
                raise ValueError(
                    f"the previous model is for the base model {model.source!r}, and the live one "
                    f"for {live.source!r}; {advice} by number"
                )
            try:
                model._core.require_schema_of(live._core)
            except ValueError:
                cause = "the previous model has other fields or types of key than the live one"
                raise ValueError(f"{cause}; {advice} by number") from None
        return model

    @property
    def paused(self) -> bool:
        """Whether the last release was a rollback, which an automatic refit must not undo yet."""
        return any(
            newest.is_rollback and not os.path.exists(os.path.join(newest.folder, _RESUMED))
            for newest in self._releases()[-1:]
        )

    def resume(self) -> None:
        """End the pause that a rollback began. A `publish` ends it too."""
        self._require_releases()
        with writing(self.path):
            if self.paused:
                write_atomically(os.path.join(self._releases()[-1].folder, _RESUMED), b"")

    def versions(self) -> Table:
        """A row for each release that is kept, oldest first.

        The columns are `version`; `status`, which is "live", "earlier", "withdrawn" or "damaged";
        `time`, in UTC; the version that a rollback `restores`; the model's `source`; and `note`.
        """
        releases, rows = self._releases(), {}
        standing = {release.origin for release in _lineage(releases)}
        for release in releases:
            status, source = "earlier" if release.origin in standing else "withdrawn", None
            try:
                source = release.model().source
            except (ModelFileError, FileNotFoundError):
                if not os.path.isdir(release.folder):
                    continue
                status = "damaged"
            record = release.record()
            restores = release.origin if release.is_rollback else None
            facts = release.version, status, record.get("time"), restores, source
            rows[release] = dict(zip(_COLUMNS, (*facts, record.get("note")), strict=True))
        for release in by_preference(releases):
            if release in rows and rows[release]["status"] != "damaged":
                rows[release]["status"] = "live"
                break
        types = {"version": "int64", "time": "datetime64[ms]"}
        columns = {name: [row[name] for row in rows.values()] for name in _COLUMNS}
        return Table({name: np.array(columns[name], types.get(name, "O")) for name in _COLUMNS})

    def _releases(self) -> list[Release]:
        found = filter(None, map(_RELEASE.fullmatch, names_in(self.path)))
        return sorted(
            Release(int(name[1]), int(name[2] or name[1]), os.path.join(self.path, name[0]))
            for name in found
        )

    def _require_releases(self) -> None:
        if not self._releases():
            raise FileNotFoundError(f"{self.path}: no model has been published there")

    def _find(self, version: int) -> Release:
        releases = {release.version: release for release in self._releases()}
        if operator.index(version) not in releases:
            raise ValueError(f"{self.path}: there is no version {version}; it has {list(releases)}")
        return releases[version]

    def _add(self, model: Model, record: dict[str, Any], restores: int | None) -> int:
        # Servers would ignore a number that was used again, after its release was deleted by hand.
        marks = list(filter(None, map(_ISSUED.fullmatch, names_in(self.path))))
        issued = [int(mark[1]) for mark in marks] + [each.version for each in self._releases()]
        version = max(issued, default=0) + 1
        name = f"version-{version:06}" + ("" if restores is None else f"-restores-{restores}")
        record = record | {"time": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}"}
        with new_folder(os.path.join(self.path, name), record) as folder:
            model.save(os.path.join(folder, _MODEL))
        with suppress(OSError):
            open(os.path.join(self.path, f".issued-{version}"), "wb").close()
            for mark in marks:
                os.unlink(os.path.join(self.path, mark[0]))
        return version

    def __fspath__(self) -> str:
        return self.path

    def __repr__(self) -> str:
        return f"ModelDirectory({self.path!r}, keep={self.keep})"


def _lineage(releases: Sequence[Release]) -> list[Release]:
    """The newest release, last, after those that one rollback after another would restore."""
    lineage: list[Release] = []
    for release in releases:
        while lineage and lineage[-1].origin >= release.origin:
            lineage.pop()
        lineage.append(release)
    return lineage


def by_preference(releases: Sequence[Release]) -> list[Release]:
    """The newest release, and then what may stand in for it: never a model that was withdrawn."""
    standing = {release.origin for release in _lineage(releases)}
    candidates = (release for release in releases if release.origin in standing)
    return sorted(candidates, key=lambda each: (each.origin, each.version), reverse=True)


def _first_whole(releases: Sequence[Release]) -> Model | None:
    for release in releases:
        try:
            return release.model()
        except (ModelFileError, FileNotFoundError) as error:
            if os.path.isdir(release.folder):
                LOG.error("version %d is passed over: %s", release.version, error)
    return None
