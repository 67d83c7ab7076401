"""Where a result came from: the code's git state, and the DVC hashes of its inputs."""

import hashlib
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from dartboard.outputs import Outputs

MAX_DIFF_BYTES = 1_000_000
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)


@dataclass(frozen=True)
class Input:
    name: str
    source: str
    digest: str


def dvc_hash(path: Path) -> str:
    """The hash that DVC gives this file or folder in `dvc.lock`, whether or not DVC tracks it."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "md5").hexdigest()
    files = sorted((file.relative_to(path).as_posix(), file) for file in path.rglob("*") if file.is_file())
    listing = json.dumps([{"md5": dvc_hash(file), "relpath": name} for name, file in files], sort_keys=True)
    return hashlib.md5(listing.encode()).hexdigest() + ".dir"


def git_state() -> Outputs:
    """The working folder's commit, uncommitted changes and DVC experiment, if git tracks it."""
    commit = _git("rev-parse", "--verify", "--quiet", "HEAD").strip()
    if not commit:
        return Outputs()
    diff = without_secrets(_git("diff", "HEAD", "--no-ext-diff", "--", ":/", ":(exclude,glob,top)**/.env*"))
    tags = {"git_commit": commit, "mlflow.source.git.commit": commit, "git_dirty": str(bool(diff)).lower()}
    if experiment := os.environ.get("DVC_EXP_NAME"):
        tags["dvc_experiment"] = experiment
    return Outputs(tags=tags, files={"git.diff": diff.encode()[:MAX_DIFF_BYTES]} if diff else {})


def secrets() -> dict[str, str]:
    """The values of environment variables that are named like keys, and what stands in for each."""
    return {v: f"<{name}>" for name, v in os.environ.items() if _SECRET_NAME.search(name) and len(v) >= 8}


def without_secrets(text: str) -> str:
    for value, stand_in in secrets().items():
        text = text.replace(value, stand_in)
    return text


def _git(*arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], capture_output=True, encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return ""
    return done.stdout if done.returncode == 0 else ""
