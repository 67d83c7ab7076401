"""The table of runs that MLflow's UI opens on, kept as one of each experiment's saved views."""

import json
from collections import Counter
from typing import Any

from dartboard.metrics.counts import ACCURACY, F1
from dartboard.tracking.tracker import Tracker

VIEW = "dartboard"
MODE = "workflowType=machine_learning"
"""Without it the UI is in its mode for GenAI, which has no list of runs."""
_VERDICT = {"verdict": 115, "adds_to_baseline": 130, "pays_after_costs": 130}
_NAME = "attributes.`Run Name`"


def save_views(tracker: Tracker) -> str:
    """Give each experiment with cells its view. Returns the path of the one that has the newest."""
    runs: dict[str, list[Any]] = {}
    for run in tracker.search("tags.test_set LIKE '%'"):
        runs.setdefault(run.info.experiment_id, []).append(run)
    runs = runs or {tracker.experiment_id(): []}
    for experiment, own in runs.items():
        if tracker.client.get_experiment(experiment).lifecycle_stage == "active":
            view = {"name": VIEW, "createdAt": 0, "state": json.dumps(_state(own))}
            tracker.client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{VIEW}", json.dumps(view))
    return f"/#/experiments/{next(iter(runs))}/runs?{MODE}&viewStateShareKey={VIEW}"


def _state(runs: list[Any]) -> dict[str, Any]:
    """The two commonest headlines, or the only one and its baseline, come before the answers."""
    counts = Counter(run.data.tags["headline"] for run in runs if "headline" in run.data.tags)
    headlines = [name for name, _ in counts.most_common() if name != F1.name] or [ACCURACY.name]
    widths = {"params.`model`": 100, "params.`validation`": 85}
    widths |= {f"metrics.`{name}`": 80 for name in (F1.name, *headlines[:2])}
    widths |= {f"metrics.`baseline_{headlines[0]}`": 125} if len(headlines) == 1 else {}
    widths |= {f"tags.`{name}`": width for name, width in _VERDICT.items()}
    widths |= {f"metrics.`{name}`": 90 for name in headlines[2:]}
    widths |= {"tags.`headline`": 100, "params.`dataset`": 130}
    longest = max((len(run.info.run_name.removesuffix(" (simulated)").encode()) for run in runs), default=40)
    return {
        "selectedColumns": list(widths),
        "columnOrder": [_NAME, *widths],
        "columnWidths": widths | {_NAME: min(max(70 + 6 * longest, 300), 380)},
    }
