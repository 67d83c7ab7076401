"""Files that reach Ray's nodes through the object store: the user's code, and checkpoint folders."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from dartboard.errors import DartboardError
from dartboard.experiment.fingerprint import digest
from dartboard.tracking.provenance import dvc_hash

MAX_SHIPPED_BYTES = 20_000_000_000


@dataclass(frozen=True)
class SentFiles:
    """Files in the object store, which each node writes to its own disk once."""

    digest: str
    files: dict[str, Any]

    def local_folder(self) -> Path:
        import ray

        folder = Path("shipped", self.digest).absolute()
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                partial = folder.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                for name, reference in self.files.items():
                    (partial / name).parent.mkdir(parents=True, exist_ok=True)
                    (partial / name).write_bytes(ray.get(reference))
                partial.rename(folder)
        return folder


def send_path(ray: Any, path: Path) -> SentFiles:
    """A file or folder under its own name, less hidden files such as a clone's `.git`."""
    found = {Path(path.name, file.relative_to(path)): file for file in [path, *path.rglob("*")]}
    files = {
        name.as_posix(): file
        for name, file in sorted(found.items())
        if file.is_file() and not any(part.startswith(".") for part in name.parts[1:])
    }
    if sum(file.stat().st_size for file in files.values()) > MAX_SHIPPED_BYTES:
        raise DartboardError(f"{path} is over the {MAX_SHIPPED_BYTES // 10**9} GB that can be sent to nodes.")
    hashes = {name: dvc_hash(file) for name, file in files.items()}
    return SentFiles(digest(hashes), {name: ray.put(file.read_bytes()) for name, file in files.items()})
