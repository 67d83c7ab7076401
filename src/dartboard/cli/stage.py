"""`dartboard stage`: what each stage of dvc.yaml runs."""

import argparse
from collections.abc import Container

from dartboard.errors import DartboardError
from dartboard.shell import words_of

STAGES = ("simulate", "fetch", "ingest", "label", "pretrain", "grid")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard stage", description="Run one stage, as `dvc repro` does."
    )
    parser.add_argument("stage", choices=STAGES)
    parser.add_argument("name", nargs="?", help="which download, source or checkpoint of params.yaml")
    options = parser.parse_args(argv)
    stage, name = options.stage, options.name

    from dartboard.cli import main as dartboard
    from dartboard.experiment import pipeline

    params = pipeline.Params.read()
    named: dict[str, Container[str]] = {
        "fetch": params.downloads,
        "ingest": params.sources,
        "pretrain": params.pretrain,
    }
    if stage in named and name not in named[stage]:
        raise DartboardError(f"params.yaml has nothing named {name} to {stage}.")
    if stage == "fetch":
        try:
            arguments = words_of(str(params.downloads[name]))
        except ValueError:
            raise DartboardError(f"params.yaml: downloads.{name} has an unclosed quote.") from None
        return dartboard(["fetch", *arguments, "--prune", "--out", f"data/downloads/{name}"])
    if stage == "pretrain":
        settings = (params.pretrain[name] or {}) | {"pretrain.out": f"data/checkpoints/{name}"}
        return dartboard(["pretrain", *params.corpus_overrides(), *pipeline.overrides(settings)])
    if stage == "grid":
        from dartboard.cli.run import conclude
        from dartboard.experiment.grid import export, grid_cells
        from dartboard.experiment.sweep import run_cells

        sweep = run_cells(grid_cells(params))
        export(sweep)
        return conclude(sweep)
    if stage == "ingest":
        pipeline.ingest(params, name)
    else:
        {"simulate": pipeline.simulate_market, "label": pipeline.label}[stage](params)
    return 0
