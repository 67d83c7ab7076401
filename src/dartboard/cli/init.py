"""`dartboard init`: a workspace of one's own."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from dartboard.errors import DartboardError
from dartboard.shell import quoted
from dartboard.workspace import templates

TEMPLATES = ("conf", "params.yaml", "dvc.yaml")
LITTER = "__pycache__/\n.DS_Store\nThumbs.db\ndesktop.ini\n"
UNCONVERTED = "# DVC hashes these, so git must keep their line endings.\n/conf/** -text\n/src/** -text\n"
IGNORED = LITTER + "/.venv/\n/.env\n/mlflow.db*\n/mlruns/\n/report/\n/dvc_plots/\n"
SOURCE_NOTE = "Your own models, features and datasets go here, for a config's `_target_` to name.\n"


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard init", description="Make a workspace: git, DVC, conf/, params.yaml and dvc.yaml."
    )
    parser.add_argument("folder", metavar="DIR", type=Path)
    folder = parser.parse_args(argv).folder
    if taken := [name for name in TEMPLATES if (folder / name).exists()]:
        raise DartboardError(f"{folder} already has {', '.join(taken)}. Choose another folder.")
    if shutil.which("git") is None:
        raise DartboardError("A workspace needs git. Install it, and try again.")

    (folder / "src").mkdir(parents=True, exist_ok=True)
    _run(folder, "git", "init", "--quiet")
    if not (folder / ".dvc").exists():
        _run(folder, sys.executable, "-m", "dvc", "init", "--quiet")
        _append(folder / ".dvc" / "config", "[core]\n    analytics = false\n    check_update = false\n")
    for name in TEMPLATES:
        copy = shutil.copytree if (templates() / name).is_dir() else shutil.copyfile
        copy(templates() / name, folder / name)
    _append(folder / ".gitignore", IGNORED)
    _append(folder / ".dvcignore", LITTER)
    _append(folder / ".gitattributes", UNCONVERTED)
    if not any((folder / "src").iterdir()):
        (folder / "src" / "README.md").write_bytes(SOURCE_NOTE.encode())
    print(f"Made a workspace. Next:\n  cd {quoted([str(folder)])}")
    print("  dartboard inspect FILE  # your own prices\n  dvc repro  # or the demo")
    return 0


def _append(path: Path, text: str) -> None:
    with path.open("ab") as file:
        file.write((f"\n{text}" if file.tell() else text).encode())


def _run(folder: Path, *command: str) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise DartboardError(f"{folder}: `{quoted(command)}` failed. {done.stderr.strip()}")
