"""Finished fits that the store could not take wait in files, until a later command tracks them."""

from __future__ import annotations

import hashlib
import pickle
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from dartboard.errors import DartboardError
from dartboard.outputs import Outputs
from dartboard.storage import atomic, state_folder, workspace_folder
from dartboard.tracking.outages import StoreDown
from dartboard.tracking.provenance import Input


@dataclass(frozen=True)
class Unlogged:
    """All that a run is made of."""

    name: str
    params: dict[str, Any]
    outputs: Outputs
    inputs: Sequence[Input] = ()
    experiment: str | None = None

    @contextmanager
    def kept_on_failure(self) -> Iterator[None]:
        """Keep the run if the store fails within the block, or the user tires of waiting for it."""
        try:
            yield
        except StoreDown as error:
            folder = self.keep()
            fate = f"is kept in {folder}, and will be tracked then" if folder else "could not be kept"
            raise StoreDown(f"{error} The finished fit {fate}.") from error
        except KeyboardInterrupt:
            self.keep()
            raise

    def keep(self) -> Path | None:
        """Write it, as plain values, to the first folder that has room, and return that folder."""
        params = {key: str(value) for key, value in self.params.items()}
        values = self.name, params, vars(self.outputs), [vars(item) for item in self.inputs], self.experiment
        for folder in _folders():
            with suppress(OSError):
                with atomic(folder / f"{uuid.uuid4().hex}.pickle") as partial, partial.open("wb") as file:
                    pickle.dump(values, file, protocol=5)
                return folder
        return None


def kept_runs() -> Iterator[Unlogged]:
    """Each kept run, for one process at a time. Its file is deleted when the caller asks for the next."""
    if not _files():
        return
    with FileLock(state_folder() / "kept.lock"):
        for file in _files():
            try:
                name, params, outputs, inputs, experiment = pickle.loads(file.read_bytes())
            except (pickle.UnpicklingError, EOFError, ValueError):
                raise DartboardError(f"{file} is damaged. Delete it, and run its cell again.") from None
            yield Unlogged(name, params, Outputs(**outputs), [Input(**item) for item in inputs], experiment)
            file.unlink()


def _files() -> list[Path]:
    return [file for folder in _folders() for file in sorted(folder.glob("*.pickle"))]


def _folders() -> list[Path]:
    """The second serves if the workspace's disk is full and the home folder is on another."""
    workspace = workspace_folder()
    folders = [workspace / ".dartboard" / "kept"]
    with suppress(RuntimeError):  # There is no home folder.
        folders.append(
            Path.home() / ".dartboard" / "kept" / hashlib.sha256(bytes(workspace)).hexdigest()[:16]
        )
    return folders
