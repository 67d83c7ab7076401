"""`data.tables.NAME=runs:/RUN`: a tracked run's out-of-sample scores as a table."""

from typing import Any

import polars as pl

from dartboard.datasets.tables import scores_table, table_settings
from dartboard.errors import DartboardError

SCHEMES = ("runs:/", "models:/")


def with_scores(tables: Any) -> dict[str, dict[str, Any]]:
    """The tables' settings, with each run's scores in place of its name."""
    return {
        name: own | {"file": _scores(name, own["file"])} if _is_run(own["file"]) else own
        for name, own in table_settings(tables).items()
    }


def _is_run(source: Any) -> bool:
    return isinstance(source, str) and source.startswith(SCHEMES)


def _scores(name: str, run: str) -> pl.DataFrame:
    from dartboard.tracking import Tracker

    tracker = Tracker()
    record = tracker.record(tracker.run_id(run))
    if (stored := record.read("predictions.parquet")) is None:
        raise DartboardError(
            f"data.tables.{name}={run}: that run has no test predictions. Give one that has."
        )
    return scores_table(name, pl.read_parquet(stored), record.tags.get("chronological") == "true")
