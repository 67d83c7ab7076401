"""Which filings changed label between two git revisions of the rules, and why."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
import yaml
from matplotlib.figure import Figure

from dartboard.data.reading.labels import labels_reading
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.experiment.inputs import instantiate
from dartboard.figures import MODEL, figure
from dartboard.labels.events import new_events
from dartboard.studies.findings import Findings

WORKING = "the working folder"
SHOWN_CAUSES = 15


def study(
    data: Data,
    name: str,
    old: str = "HEAD",
    new: str | None = None,
    categories: Sequence[str] | None = None,
    overrides: dict[str, Any] | None = None,
) -> Findings:
    """Label today's filings by the rule `name` as each revision had it; `new=None` is the working folder.

    A revision gives its word lists, conf/label/<name>.yaml and the rule's settings in params.yaml.
    `overrides` apply to both. With `data.labels`, it is that file that each revision gives, from git or DVC.
    """
    events, left_out = new_events(data.filings, categories)
    own = data.settings.get("labels")
    (was, before), (now, after) = (
        ({}, _own_labels(data, events, at)) if own else _labels(data, events, name, at, overrides or {})
        for at in (old, new)
    )
    changed = [key for key in sorted({*was, *now}) if was.get(key) != now.get(key)]
    settings = ", ".join(f"{key} {was.get(key)} → {now.get(key)}" for key in changed)
    settings = f"{Path(own).name} edited" if own else settings

    differs = before["label"].ne_missing(after["label"])
    before, after = before.filter(differs), after.filter(differs)
    causes = [_cause(*pair, settings) for pair in zip(before.to_dicts(), after.to_dicts(), strict=True)]
    details = [column for column in ("step", "rule", "words", "forward_return") if column in before.columns]
    changes = events.filter(differs).select(
        "filing_id", "symbol", "company", pl.col("time").dt.date(), "title"
    )
    changes = changes.with_columns(
        before["label"].fill_null("none").alias("old"),
        after["label"].fill_null("none").alias("new"),
        pl.Series("cause", causes, pl.String),
        *(side[c].alias(f"{age}_{c}") for age, side in (("old", before), ("new", after)) for c in details),
    )
    by_cause = changes.group_by("cause", "old", "new").agg(filings=pl.len(), example=pl.first("title"))
    by_cause = by_cause.sort("filings", "cause", "old", "new", descending=[True, False, False, False])
    return Findings(
        f"Labels that changed from {old} to {new or WORKING}",
        by_cause.head(SHOWN_CAUSES).cast(pl.String),
        [f"{changes.height:,} of {events.height:,} filings changed label."],
        {"changes": changes, "causes": by_cause},
        {"causes": _plot(by_cause.head(SHOWN_CAUSES))},
        {"changed": changes.height, "filings": events.height},
        left_out,
        data.simulated,
    )


def _labels(
    data: Data, events: pl.DataFrame, name: str, revision: str | None, overrides: dict[str, Any]
) -> tuple[dict[str, Any], pl.DataFrame]:
    source = _Revision(revision)
    if not (config := source.settings(f"conf/label/{name}.yaml")):
        raise DartboardError(
            f"{source} has no conf/label/{name}.yaml. Run this in a `dartboard init` folder."
        )
    params = (source.settings("params.yaml").get("labels") or {}).get(name) or {}
    config |= {key: value for key, value in params.items() if value is not None} | overrides
    with tempfile.TemporaryDirectory() as copy:
        located = {}
        if "folder" in config:
            folder = str(config["folder"]).replace("${conf:lexicon}", "conf/lexicon")
            located["folder"] = source.folder(folder, Path(copy))
        try:
            return config, data.apply(instantiate(config | located), events)
        except DartboardError as error:
            raise DartboardError(f"In {source}: {str(error).replace(f'{copy}/', '')}") from None


def _own_labels(data: Data, events: pl.DataFrame, revision: str | None) -> pl.DataFrame:
    source, path = _Revision(revision), Path(data.settings["labels"])
    if revision is None:
        labels = data.given_labels
    else:
        with tempfile.TemporaryDirectory() as folder:
            source.fetch(path, copy := Path(folder, path.name))
            try:
                labels = labels_reading(copy, **data.options("date_format")).table
            except DartboardError as error:
                raise DartboardError(f"In {source}: {str(error).replace(f'{folder}/', '')}") from None
    return events.select("filing_id").join(labels, on="filing_id", how="left", maintain_order="left")


class _Revision:
    """The workspace's files at a git revision or, given None, as they are now."""

    def __init__(self, revision: str | None) -> None:
        self.name, self.commit = revision or WORKING, None
        if revision is not None:
            if not (commit := _git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")):
                raise DartboardError(
                    f"{revision} is no git revision of this folder. Commit the rules, or see `git log`."
                )
            self.commit = commit.decode().strip()

    def __str__(self) -> str:
        return self.name

    def read(self, path: str) -> bytes:
        if self.commit is not None:
            return _git("cat-file", "blob", f"{self.commit}:./{path}")
        return Path(path).read_bytes() if Path(path).is_file() else b""

    def fetch(self, path: Path, copy: Path) -> None:
        """A file or folder of the commit, whether git holds it or DVC does."""
        from dvc.api import DVCFileSystem
        from dvc.exceptions import DvcException

        root = _git("rev-parse", "--show-toplevel").decode().strip()
        try:
            inside = path.expanduser().resolve().relative_to(Path(root).resolve()).as_posix()
            if content := _git("cat-file", "blob", f"{self.commit}:{inside}"):
                copy.write_bytes(content)
            else:
                DVCFileSystem(root, rev=self.commit, subrepos=True).get(
                    f"/{inside}", str(copy), recursive=True
                )
        except (ValueError, OSError, DvcException):
            raise DartboardError(
                f"{self} has no {path}. Commit it with git or with `dvc add`, or `dvc pull` that revision."
            ) from None

    def settings(self, path: str) -> dict[str, Any]:
        try:
            return dict(yaml.safe_load(self.read(path)) or {})
        except (yaml.YAMLError, TypeError, ValueError) as error:
            raise DartboardError(f"{path} in {self} holds no YAML settings: {error}") from None

    def folder(self, path: str, copy: Path) -> str:
        if self.commit is None:
            return path
        if not (listed := _git("ls-tree", "-z", "--name-only", self.commit, "--", f"{path}/")):
            raise DartboardError(f"{self} has no folder {path}. Commit it, or choose another revision.")
        for file in listed.decode().strip("\0").split("\0"):
            (copy / Path(file).name).write_bytes(self.read(file))
        return str(copy)


def _git(*arguments: str) -> bytes:
    done = subprocess.run(["git", *arguments], capture_output=True)
    return done.stdout if done.returncode == 0 else b""


def _cause(old: dict[str, Any], new: dict[str, Any], settings: str) -> str:
    """What differs between two accounts of one filing's label."""
    if "step" not in old:
        return settings
    if "title" in (old["step"], new["step"]):
        was, now = (row["rule"] if row["step"] == "title" else "none" for row in (old, new))
        return f"title rule {now} relabelled" if was == now else f"title rule {was} → {now}"
    if old["rule"] != new["rule"]:
        # Only one side's words were counted by the sub-category's lists, and those are what changed.
        was, now = (f"{row['rule']}: {row['words']}" if row["rule"] else "none" for row in (old, new))
        return f"sub-category {was} → {now}"
    before, after = ([word for word in row["words"].split(", ") if word] for row in (old, new))
    gained, lost = ([word for word in a if word not in b] for a, b in ((after, before), (before, after)))
    parts = [f"{verb} {', '.join(words)}" for verb, words in (("gained", gained), ("lost", lost)) if words]
    return "; ".join(parts) or settings


def _plot(causes: pl.DataFrame) -> Figure:
    drawing = figure(8, 1.5 + 0.3 * causes.height)
    axes = drawing.subplots()
    names = [
        f"{cause[:45]}: {old} → {new}" for cause, old, new in causes.select("cause", "old", "new").rows()
    ]
    axes.barh(range(causes.height), causes["filings"], color=MODEL)
    axes.set_yticks(range(causes.height), names)
    axes.invert_yaxis()
    axes.set_xlabel("filings")
    return drawing
