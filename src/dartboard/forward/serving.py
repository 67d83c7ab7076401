"""`dartboard predict` where a forward test holds the model, as in a clone that has no MLflow store."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from dartboard.errors import DartboardError
from dartboard.experiment.shipping import runs
from dartboard.experiment.shipping.model import Predicted
from dartboard.forward.record import ROOT, Record, names
from dartboard.tracking import Tracker


def predict(run: str, file: str, overrides: Sequence[str], *, refit: bool, since: str | None) -> Predicted:
    """`run` may also name a forward test, for its newest model, or a run that only such a test has."""
    name, first = Path(run).name if Path(run).parent == ROOT else None, False
    if name is None and names() and not _is_tracked(run):
        frozen = [own for own in names() if _froze(own, run)]
        name, first = (run, False) if run in names() else (next(iter(frozen), None), True)
    if name is None:
        return runs.predict(run, file, overrides, refit=refit, since=since)
    if refit:
        raise DartboardError(f"The forward test {name} refits on its own schedule. Leave out --refit.")
    if not Path(file).expanduser().exists():
        raise DartboardError(f"{file}: no such file or folder.")
    with Record(name).opened() as record:
        if not record.models:
            raise DartboardError(f"The forward test {name} is of an outside signal, and has no model.")
        folder = record.model_folder(number := 0 if first else max(record.models))
    predicted = runs.predict_with(folder, file, overrides, since)
    return Predicted(predicted.table, [f"Used model {number} of the forward test {name}.", *predicted.notes])


def _is_tracked(run: str) -> bool:
    try:
        return run not in names() and bool(Tracker().run_id(run))
    except DartboardError:
        return False


def _froze(name: str, run: str) -> bool:
    """A replay may begin with an earlier fold's model, and so stands for no run."""
    plan = Record(name).peek("plan")
    named = plan["run"] == run or (re.fullmatch("[0-9a-f]{4,}", run) and plan["run_id"].startswith(run))
    return bool(named) and not plan["replay"]
