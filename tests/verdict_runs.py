"""Small simulated predictions tables, and the records that a tracker would return for them."""

import json
from datetime import datetime

import numpy as np
import polars as pl

from dartboard.evaluation.classification import classification_metrics
from dartboard.evaluation.predictions import score_table, scored_rows_digest
from dartboard.evaluation.significance import cell_outputs
from dartboard.tracking import Record


def predictions(skill=0.0, seed=0, days=320, stocks=3, horizon=1, folds=2, market=0):
    """`market` seeds the targets, and `seed` the scores. The baseline always says 0."""
    day = np.repeat(np.arange(days), stocks)
    later = np.random.default_rng([market, 0]).normal(size=len(day))
    score = 1 / (1 + np.exp(-skill * later - np.random.default_rng([seed, 1]).normal(size=len(day))))
    known_at = np.datetime64(datetime(2021, 1, 1)) + day * np.timedelta64(1, "D")
    return pl.DataFrame(
        {
            "sample_id": np.arange(len(day)).astype(str),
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


def run(model, table, *, headline="accuracy", baselines=("constant",), validation="wfv", seed=0, **extra):
    """`extra` may hold `overrides`, `params`, `tags`, `metrics`, `files`, a `url` and a `measure`."""
    measure = extra.get("measure", lambda part: classification_metrics(part, 2))
    outputs = score_table(table, measure, baselines) | cell_outputs(table, headline, baselines)
    overrides = [f"model={model}", f"validation={validation}", *extra.get("overrides", [])]
    test_set = scored_rows_digest(table)
    configuration = f"{' '.join(overrides)} {headline} {test_set}"
    tags = {
        "test_set": test_set,
        "configuration": configuration,
        "fingerprint": f"{configuration} {seed}",
        "task": "classification",
        "baselines": json.dumps(baselines),
        "classes": '["하락", "상승"]',
        "chronological": "true",
        "simulated": "false",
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
        (outputs.files | extra.get("files", {})).get,
    )
