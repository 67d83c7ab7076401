"""From overrides to a study that is saved and tracked."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.experiment.annotation import Annotation
from dartboard.experiment.config import Composer, compose, compose_cell
from dartboard.experiment.inputs import instantiate, load_data
from dartboard.figures import styled
from dartboard.labels.lexicon import Lexicon
from dartboard.outputs import Outputs
from dartboard.storage import atomic
from dartboard.studies import events, label_diff, labels, plunges, turnover
from dartboard.studies.findings import Findings
from dartboard.tracking import Tracker
from dartboard.tracking.provenance import Input, dvc_hash, git_state

EXPERIMENT = "studies"


@styled()
def run_study(name: str, overrides: Sequence[str], out: Path, **options: Any) -> Findings:
    """Run `dartboard study name`, write its tables and plots into `out`, and log it to MLflow."""
    annotation = Annotation.of(compose([text for text in overrides if not text.startswith("data.")]))
    findings, sources = _findings(name, list(overrides), dict(options))
    outputs = findings.outputs()
    for file, content in outputs.files.items():
        with atomic(out / file) as partial:
            partial.write_bytes(content)
    files = {path: table for data in sources for table, path in data.used.items() if isinstance(path, Path)}
    inputs = [Input(table, str(path), dvc_hash(path)) for path, table in files.items()]
    params = {"study": name, **options, **dict(override.partition("=")[::2] for override in overrides)}
    outputs = Outputs(tags=annotation.tags) | outputs | git_state()
    Tracker().log(f"study {name}", params, outputs, annotation.experiment or EXPERIMENT, inputs)
    return findings


def _findings(name: str, overrides: list[str], options: dict[str, Any]) -> tuple[Findings, list[Data]]:
    if name == "turnover":
        sources = {_source_name(cell.config): load_data(cell.config) for cell in Composer().cells(overrides)}
        return turnover.study(sources), list(sources.values())

    cell = compose_cell(["label=lexicon", *overrides])
    config, data = cell.config, load_data(cell.config)
    categories = config["dataset"].get("categories")
    if name == "plunges":
        return plunges.study(data, **options), [data]
    if name == "label-diff":
        keys = [override.key for override in cell.overrides]
        own = {key: value for key, value in config["label"].items() if f"label.{key}" in keys}
        categories = categories if "dataset.categories" in keys else None
        return label_diff.study(
            data, cell.choices["label"], categories=categories, overrides=own, **options
        ), [data]

    if not isinstance(lexicon := instantiate(config["label"]), Lexicon):
        raise DartboardError(
            f"The {name} study sets lexicon labels beside prices. Leave out label={cell.choices['label']}."
        )
    if name == "events":
        return events.study(data, lexicon, categories, **options), [data]
    settings = {"horizon": "horizon", "move": "threshold", "excess": "excess"}
    given = {setting: options.pop(option) for option, setting in settings.items() if option in options}
    outcome = instantiate(compose(["label=outcome"])["label"] | given)
    return labels.study(data, lexicon, outcome, categories, **options), [data]


def _source_name(config: dict[str, Any]) -> str:
    return str(config["data"]["prices"] or config["data"]["embedded"])
