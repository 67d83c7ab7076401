"""Freezing a tracked run as a forward test."""

from __future__ import annotations

import io
import json
import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import yaml

from dartboard import tracking
from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.experiment.cell import task_for
from dartboard.experiment.inputs import build_samples
from dartboard.experiment.shipping.runs import refitted
from dartboard.experiment.tracked import FITTED_BY, cell_of, find_run, find_test, has_model
from dartboard.forward import clock, sources
from dartboard.forward.account import is_carried
from dartboard.forward.checks import newest_bar
from dartboard.forward.feed import FEW_ROWS, Evening, Feed, anchors_of, market_moves
from dartboard.forward.plan import SLACK, Plan, State
from dartboard.forward.predicting import Model, prepared
from dartboard.forward.record import Record, names, starting
from dartboard.forward.showing import Shown, published
from dartboard.market.survivors import LARGE, SMALL
from dartboard.tasks import Task
from dartboard.times import parse_time
from dartboard.tracking.forward import tests_begun
from dartboard.tracking.models import FOLDER
from dartboard.verdicts.sequential import Promise

LEAST_REACH, GROWTH = 260, 1.5
"""The baselines look back a year. Longer windows are tried until the features are as with all history."""
COMPARED, MAY_DIFFER = 8000, 1e-3
"""On so many of the last samples. Rounding may swap the ranks of this share of a feature's values."""


def start(
    name: str,
    run: str,
    file: str | Path | None = None,
    overrides: Sequence[str] = (),
    *,
    refit_every: int | None = None,
    replay_since: str | None = None,
) -> Shown:
    """Freeze a run's model, or its outside signal's name, with its baselines, metric, costs and refits.

    The test begins at the last bar of the files as they are now. It is kept in `forward/NAME`.

    Parameters
    ----------
    name
        What to call the test.
    run
        A run's id, its start, or a model's URI such as `models:/winners@champion`.
    file, overrides
        As for `update`. By default the files are the run's.
    refit_every
        After how many dates with samples the model is trained again, or 0 for never. By default as in the
        run's walk-forward.
    replay_since
        Makes it a replay that begins on this past date, which `update` then feeds one bar at a time.

    Returns
    -------
    Shown
        The test, with nothing recorded yet.

    Examples
    --------
    >>> from dartboard.data.embedded import sp500
    >>> from dartboard.experiment import run
    >>> sp500().tail(400).write_csv("prices.csv")
    >>> [record] = run(["dataset=direction", "data.prices=prices.csv", "validation=holdout"]).records
    >>> print(start("up", record.run_id).test.standing)
    beats the baselines: not yet; adds to them: not yet; pays after costs: not yet
    """
    if refit_every is not None and refit_every < 0:
        raise DartboardError(f"--refit-every {refit_every}: give a number of dates, or 0 for never.")
    with Record(name).opened(new=True) as record:
        tracker = tracking.Tracker()
        tested, model = find_test(tracker, run), _model(tracker, run)
        if model is None and refit_every:
            raise DartboardError("An outside signal has no model to refit. Leave out --refit-every.")
        plan, state, feed = _begun(tracker, run, tested, model, file, overrides, replay_since)
        data = Evening(feed, plan.since)
        samples = build_samples(plan.config, data, plan.dataset)
        task = task_for(plan.config, model.stored.adapted(samples) if model else samples)
        predictions, promise = _promised(tested, task)
        ends = (feed.calendar.search_sorted(predictions[end], "right") for end in ("known_at", "label_end"))
        span = int(np.median(np.diff([end.to_numpy().astype(int) for end in ends], axis=0)))
        plan = replace(plan, span=span, carried=is_carried(task), simulated=feed.data.simulated)
        if model is not None:
            afresh = "refit" in find_run(tracker, run).tags
            plan = _scheduled(plan, state, samples, predictions, refit_every, afresh)
            model = _first_model(plan, state, model, samples, predictions)
            needed = [bars or 0 for bars in model.stored.recipe.warm_up.values()]
            plan = replace(plan, warm_up=max(needed, default=0) + task.window(model.stored.estimator))
        if feed.priced:
            state.anchors = anchors_of(data.bars, None)
            if data.bars.height > FEW_ROWS:
                state.market_moves = market_moves(data.bars, None)
                plan = replace(plan, reach=_reach(plan, state, feed, task, model))
        files = {f"0/{own}": content for own, content in model.files.items()} if model else {}
        with starting():  # So that two tests never take one number.
            plan = replace(plan, number=_number(tracker, plan))
            entry = {"recorded_at": clock.now(), "through": plan.since, "live": False, "batches": []}
            frozen = {"plan": plan.to_json(), "promise": promise.to_json()}
            record.append(
                entry | {"data": feed.digests(), "sources": state.sources}, frozen, state.to_parts(), files
            )
        return published(record, [])


def _model(tracker: tracking.Tracker, run: str) -> Model | None:
    record = find_run(tracker, run)
    record = tracker.record(record.tags.get(FITTED_BY, record.run_id))
    if "model" not in (cell := cell_of(record)).config:
        if "input_signal" not in record.tags:
            raise DartboardError(
                f"Run {run} has no model: {record.tags['model_not_stored']}. Test its parts."
            )
        return None
    record = record if has_model(record) else refitted(tracker, record, cell)[0]
    if not has_model(record):
        raise DartboardError(f"Run {run} has no model: {record.tags['model_not_stored']}.")
    with tracker.artifact_folder(record.run_id, FOLDER) as folder:
        return Model(folder)


def _begun(
    tracker: tracking.Tracker,
    run: str,
    tested: tracking.Record,
    model: Model | None,
    file: str | Path | None,
    overrides: Sequence[str],
    replay_since: str | None,
) -> tuple[Plan, State, Feed]:
    """All of the plan that needs no samples."""
    cell, origin = cell_of(tested), tracker.record(tested.tags.get(FITTED_BY, tested.run_id))
    kind = model.stored.recipe.tables[0] if model else "signal"
    if tested.tags["chronological"] == "undated" or "input_texts" in tested.tags:
        raise DartboardError(
            f"Run {run} is on texts, whose outcomes no prices or filings will show. Give another."
        )
    data = sources.unfrozen(cell.config["data"])
    own = {} if model else {"signal": origin.tags["input_signal"].rpartition(" (")[0]}
    own |= sources.given(data, kind, file, overrides)
    survivors = not {SMALL, LARGE}.isdisjoint(json.loads(tested.tags["baselines"]))
    feed = Feed(sources.of_data(data, own), *prepared(model), survivors)
    market = feed.data.market.name
    hours = clock.Clock.of(feed.calendar, market, data["timezone"])
    since = newest_bar(feed, hours)
    if replay_since is not None:
        first = parse_time(replay_since, "--since").astype("datetime64[us]").item()
        if not feed.calendar[0] < first <= since:
            raise DartboardError(
                f"--since {replay_since}: the data runs from {clock.shown(feed.calendar[0])} to "
                f"{clock.shown(since)}. Give a date between."
            )
        since = feed.calendar[int(feed.calendar.search_sorted(first))]
    options = {k.removeprefix("signal."): v for k, v in origin.params.items() if k.startswith("signal.")}
    coverage = origin.tags.get("caveat_signal_coverage", "")
    plan = Plan(
        identity=uuid.uuid4().hex,
        run_id=find_run(tracker, run).run_id,
        run=run,
        title=tested.params["model"],
        dataset=cell.choices["dataset"],
        config=cell.config | {"data": data | {"market": market, "symbols": feed.data.symbols}},
        signal=None
        if model
        else {k: v if k == "column" else yaml.safe_load(v) for k, v in options.items() if k != "since"},
        file=kind,
        clock=hours,
        since=since,
        survivors=survivors,
        replay=replay_since is not None,
        complete=origin.metrics.get("signal_coverage_in_period", 0) > 0.95 and "older score" not in coverage,
    )
    return plan, State(own, since), feed


def _promised(tested: tracking.Record, task: Task) -> tuple[pl.DataFrame, Promise]:
    stored, returns = tested.read("predictions.parquet"), tested.read("returns.parquet")
    if stored is None:
        raise DartboardError(
            f"Run {tested.run_id} has lost its predictions.parquet. Restore it, or run again."
        )
    predictions = pl.read_parquet(io.BytesIO(stored))
    baselines = list(task.baselines)
    baselines += ["without_text"] * (
        "without_text" in tested.tags["baselines"] and "input_signal" not in tested.tags
    )
    if any(f"baseline_{name}_score" not in predictions.columns for name in baselines):
        raise DartboardError(f"Run {tested.run_id[:8]} lacks some of today's baselines. Run it again.")
    traded = None if returns is None else pl.read_parquet(io.BytesIO(returns))
    return predictions, Promise.of(task, predictions, traded, baselines)


def _scheduled(
    plan: Plan, state: State, samples: Samples, predictions: pl.DataFrame, every: int | None, afresh: bool
) -> Plan:
    """The walk-forward goes on. Only a `test_size` that the user chose fixes where its next block begins."""
    validation, dates = plan.config["validation"], samples.table["known_at"].unique().sort()
    state.block = state.fitted_at = plan.since
    if "train_size" not in validation:
        return replace(plan, every=every or None)
    folds = (
        predictions.group_by("fold").agg(first=pl.min("known_at"), dates=pl.n_unique("known_at")).sort("fold")
    )
    size, window = validation["test_size"], validation["train_size"]
    if window is not None:
        window = (
            max(1, round(window * (dates <= predictions["known_at"].max()).sum()))
            if window < 1
            else int(window)
        )
    if every is not None:
        return replace(plan, every=every or None, train_size=window)
    begun, chosen = folds.filter(pl.col("first") <= plan.since)["first"], size is not None and size >= 1
    if len(begun) and not afresh and (chosen or plan.since <= predictions["known_at"].max()):  # type: ignore[operator]
        state.block, state.served = begun[-1], int(dates.is_between(begun[-1], plan.since, "left").sum())
    refits = folds.filter(pl.col("first") > plan.since)["first"].to_list()
    return replace(plan, every=int(size) if chosen else folds["dates"][0], refits=refits, train_size=window)


def _first_model(
    plan: Plan, state: State, model: Model, samples: Samples, predictions: pl.DataFrame
) -> Model:
    """The run's own, unless it has seen outcomes from after the start of a replay."""
    assert state.block is not None
    until = datetime.fromisoformat(model.stored.recipe.trained_until or datetime.min.isoformat())
    if (again := until.date() > plan.since.date()) and not plan.replay:
        raise DartboardError(
            f"The model has learnt from outcomes up to {clock.shown(until)}, and the data ends on "
            f"{clock.shown(plan.since)}. Give the newest files, or rehearse with `dartboard forward replay`."
        )
    state.fitted_at = state.block
    last_fold = predictions.filter(pl.col("fold") == pl.col("fold").max())["known_at"][0]
    return model.trained(
        plan, samples, state.block if again else max(until, min(last_fold, plan.since)), again
    )


def _reach(plan: Plan, state: State, feed: Feed, task: Task, model: Model | None) -> int | None:
    """Found by trial, so that it holds for the user's own features and datasets too."""
    assert task.samples.bars is not None
    recent, window = feed.before(plan.since, SLACK), task.window(model.stored.estimator) if model else 1

    def latest(samples: Samples) -> tuple[pl.Series, np.ndarray]:
        rows = np.flatnonzero(samples.table["known_at"] >= recent)[-COMPARED // window :]
        numbers = (
            samples.inputs("sequence", rows, window)
            if model and samples.feature_names
            else np.zeros((1, 1, 1))
        )
        return samples.table["sample_id"].gather(rows), numbers

    ids, whole = latest(task.samples)
    reach = max(LEAST_REACH, plan.warm_up + 2)
    while reach + SLACK < feed.place(plan.since):
        data = Evening(feed, plan.since, reach + SLACK, None, state.anchors, state.market_moves)
        samples = build_samples(plan.config, data, plan.dataset)
        own, part = latest(model.stored.adapted(samples) if model else samples)
        if own.equals(ids):
            differs = ~np.isclose(part, whole, rtol=1e-5, atol=1e-7, equal_nan=True)
            if differs.mean(axis=(0, 1)).max() <= MAY_DIFFER:
                return reach
        reach = int(reach * GROWTH)
    return None


def _number(tracker: tracking.Tracker, plan: Plan) -> int:
    """Every earlier test of the dataset counts, whatever became of it. Replays count only among replays."""
    begun: set[Any] = tests_begun(tracker, plan.dataset, plan.kind)
    for other in (Plan.from_json(Record(name).peek("plan")) for name in names()):
        begun |= {other.identity} if (other.dataset, other.kind) == (plan.dataset, plan.kind) else set()
    return len(begun) + 1
