"""The thread that keeps a store on the live model of a directory."""

import os
import threading
import weakref

from . import _native
from .directory import LOG, ModelDirectory, Release, by_preference
from .model import Model

# A release that was refused is tried again after 1, 2, 4 and so on looks, up to this many.
_MOST_LOOKS_BETWEEN_TRIES = 32
_RUNNING: "set[Watcher]" = set()


class Watcher:
    def __init__(
        self, store: _native.Store, directory: ModelDirectory, seconds: float, any_schema: bool
    ) -> None:
        self._store, self._directory = store, directory
        self._seconds, self._any_schema = min(seconds, threading.TIMEOUT_MAX), any_schema
        self._version = 0
        """The last version that was adopted."""
        self._tried: Release | None = None
        self._looks_to_skip = self._last_skipped = 0
        self.error: str | None = None

    def start(self, owner: object, model: Model | None) -> None:
        """Adopt `model` or else look once, and then go on until `stop` or the end of `owner`."""
        if self._store.follow(True):
            raise ValueError("this store is watching already; call stop_watching first")
        try:
            if model is not None:
                self._adopt(model)
            else:
                self._refuse_to_fall()
                self._look()
            self._run_thread()
        except BaseException:
            self._store.follow(False)
            raise
        _RUNNING.add(self)
        self._finalizer = weakref.finalize(owner, self._signal_stop)

    def stop(self) -> None:
        self._finalizer()
        self._thread.join()
        self._store.follow(False)

    def _signal_stop(self) -> None:
        _RUNNING.discard(self)
        self._stopped.set()

    def _refuse_to_fall(self) -> None:
        newest = max((release.version for release in self._directory._releases()), default=1)
        if newest < self._store.version:
            raise ValueError(
                f"versions only rise, and this store's, {self._store.version}, is ahead of those "
                f"in {self._directory.path}; use CalibratorStore.from_directory"
            )

    def _run_thread(self) -> None:
        # In a forked child, the parent's event may be locked for ever.
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="truerate-watcher", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        while not self._stopped.wait(self._seconds):
            self._look()

    def _look(self) -> None:
        try:
            error = self._catch_up()
        except Exception as failure:  # The thread must outlive any fault of a disk or a file.
            error = f"{self._directory.path} cannot be read: {failure}"
        if error is not None and error != self.error:
            LOG.error("version %d keeps serving, since %s", self._store.version, error)
        self.error = error

    def _catch_up(self) -> str | None:
        """Adopt the best release that is newer, and say why if that is not the newest."""
        releases = self._directory._releases()
        if not releases:
            return f"{self._directory.path} holds no release"
        newest = releases[-1]
        if newest.version < self._version:
            fall = f"{self._directory.path} has gone back to version {newest.version}"
            return f"{fall}; to withdraw a release, roll it back instead of deleting it"
        if newest.version == self._version:
            return None
        if newest != self._tried:
            self._tried, self._last_skipped = newest, 0
        elif self._looks_to_skip:
            self._looks_to_skip -= 1
            return self.error
        self._looks_to_skip = min(2 * self._last_skipped or 1, _MOST_LOOKS_BETWEEN_TRIES)
        self._last_skipped = self._looks_to_skip

        error = None
        for release in by_preference(releases):
            if release.version == self._version:
                break
            try:
                if release.version > self._version:
                    self._adopt(release.model())
                    break
            except (ValueError, OSError) as refusal:
                # Retention may have removed it since it was listed, which is no fault.
                if os.path.isdir(release.folder):
                    error = error or f"version {release.version} is refused: {refusal}"
        return error

    def _adopt(self, model: Model) -> None:
        assert model.version is not None
        self._version = self._store.adopt(model._core, model.version, self._any_schema)
        LOG.info("serving version %d of %s", self._version, self._directory.path)


def _restart_in_child() -> None:
    for watcher in list(_RUNNING):
        watcher._run_thread()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_in_child)
