"""Small simulated predictions tables, and the records that a tracker would return for them."""

import json
from datetime import datetime

import numpy as np
import polars as pl

from dartboard.backtest import Backtest
from dartboard.core import Result
from dartboard.datasets.samples import Samples
from dartboard.metrics import METRICS
from dartboard.tasks import Classification
from dartboard.tracking import Record
from dartboard.tracking.results import as_runs
from dartboard.verdicts import build_boards


class Given(Classification):
    """Judges a table as it stands: by any metric, beside its own baselines, with the backtest given."""

    traded = None

    @property
    def baselines(self):
        return self.samples.baselines

    @property
    def metrics(self):
        counted = self.samples.classes and self.samples.headline not in ("total_return", "sharpe")
        return super().metrics if counted else [METRICS[self.samples.headline]]

    def rivals(self, predictions):
        return []

    def curves(self, predictions):
        return super().curves(predictions) if self.samples.classes else {}

    def backtest(self, predictions, settings):
        return self.traded


def result(
    table, headline="accuracy", baselines=("constant",), chronological=True, simulated=False, traded=None
):
    classes = ("하락", "상승") if table["target"].dtype.is_integer() else ()
    samples = Samples(table.sort("known_at"), Given, headline, baselines, classes, simulated=simulated)
    task = Given(samples)
    task.traded, task.beats_by_trading = traded, headline == "total_return"
    return Result(task, table, baselines, chronological, {"model": "model", "validation": "wfv"})


def backtest(strategy, market=0.0, darts=0.0, darts_p_value=0.005):
    """From daily returns."""
    time = np.datetime64(datetime(2021, 1, 2)) + np.arange(len(strategy)) * np.timedelta64(1, "D")
    returns = pl.DataFrame({"time": time, "strategy": strategy}).with_columns(market=market, darts=darts)
    return Backtest(returns, {"darts_p_value": darts_p_value}, {}, {})


def boards(records, focus=None):
    return build_boards(as_runs(records), focus)


def predictions(skill=0.0, seed=0, days=320, stocks=3, horizon=1, folds=2, market=0):
    """`market` seeds the targets, and `seed` the scores. The baseline always says 0."""
    day = np.repeat(np.arange(days), stocks)
    later = np.random.default_rng([market, 0]).normal(size=len(day))
    score = 1 / (1 + np.exp(-skill * later - np.random.default_rng([seed, 1]).normal(size=len(day))))
    known_at = np.datetime64(datetime(2021, 1, 1)) + day * np.timedelta64(1, "D")
    return pl.DataFrame(
        {
            "sample_id": np.arange(len(day)).astype(str),
            "symbol": np.tile(np.arange(stocks), days).astype(str),
            "known_at": known_at,
            "label_end": known_at + np.timedelta64(horizon, "D"),
            "fold": day * folds // days,
            "target": (later > 0).astype(int),
            "forward_return": later,
            "score": score,
            "prediction": (score > 0.5).astype(int),
            "baseline_constant_score": 0.5,
            "baseline_constant_prediction": 0,
        }
    )


def run(model, table, *, validation="wfv", seed=0, **extra):
    """`extra` may hold `result`'s options, `overrides`, `params`, `tags`, `metrics`, `files` and a `url`."""
    options = ("headline", "baselines", "chronological", "simulated", "traded")
    made = result(table, **{name: extra[name] for name in options if name in extra})
    files = {"evidence.json": made.evidence.to_bytes()} | (
        made.task.traded.files() if made.task.traded else {}
    )
    outputs = made.as_run()
    overrides = [f"model={model}", f"validation={validation}", *extra.get("overrides", [])]
    configuration = f"{' '.join(overrides)} {made.task.headline.name} {made.evidence.test_set}"
    tags = outputs.tags | {
        "configuration": configuration,
        "fingerprint": f"{configuration} {seed}",
        "overrides": json.dumps([*overrides, f"seed={seed}"]),
        "command": f"dartboard run {' '.join(overrides)} seed={seed}",
    }
    params = {"dataset": "direction", "model": model, "validation": validation, "seed": str(seed)}
    params |= dict(text.split("=", 1) for text in extra.get("overrides", []))
    run_id = tags["fingerprint"]
    return Record(
        run_id,
        model,
        params | extra.get("params", {}),
        outputs.metrics | extra.get("metrics", {}),
        tags | extra.get("tags", {}),
        extra.get("url", f"http://127.0.0.1:5000/#/experiments/1/runs/{seed}"),
        (files | extra.get("files", {})).get,
    )
