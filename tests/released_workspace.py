"""A program for the released dartboard: it fills a new workspace with one of everything that users store."""

import json
from pathlib import Path

import polars as pl
import tiny_checkpoints
import yaml
from shipped_runs import FILINGS, PRICES, write_files

from dartboard.cli import main
from dartboard.experiment import run
from dartboard.experiment.shipping.runs import predict
from dartboard.experiment.tuning import tune

ONE = "data.symbols=990002"
DIRECTION = ["dataset=direction", PRICES]
TITLES = ["dataset=disclosure_down", FILINGS, PRICES]
WORDS = ["dataset=disclosure_down", "label=lexicon", FILINGS]
NEURAL = ["model.epochs=1", "model.window=5"]
CHECKPOINT = "model.checkpoint=checkpoint"
CELLS = {
    "logreg": ([*DIRECTION, "model=logreg_l2", "validation=rwfv"], "prices.parquet", []),
    "svm": ([*DIRECTION, ONE, "model=svm_rbf"], "prices.parquet", []),
    "lightgbm": ([*DIRECTION, ONE, "model=lightgbm", "model.n_estimators=5"], "prices.parquet", []),
    "lstm": ([*DIRECTION, ONE, "model=lstm", "model.hidden=4", *NEURAL], "prices.parquet", []),
    "ranking": (["dataset=winner_loser", PRICES, "dataset.rebalance=weekly"], "prices.parquet", []),
    "tfidf": (TITLES, "filings.parquet", []),
    "text_market": ([*TITLES, "model=text_market"], "filings.parquet", [PRICES]),
    "doc2vec": ([*WORDS, "model=doc2vec_lr", "model.vectoriser.epochs=2"], "filings.parquet", []),
    "transformer": ([*WORDS, "model=kb_albert", CHECKPOINT, "model.epochs=1"], "filings.parquet", []),
    "frozen": ([*WORDS, "model=frozen", "model.vectoriser.checkpoint=checkpoint"], "filings.parquet", []),
    "text": (["dataset=text", "data.texts=texts.csv", "validation=random_holdout"], "texts.csv", []),
    "levels": (["dataset=forecast", PRICES, ONE, "model=svr", "dataset.series=levels"], "prices.parquet", []),
    "seq2seq": (["dataset=forecast", PRICES, ONE, "model=seq2seq", *NEURAL], "prices.parquet", []),
    "trader": (
        ["dataset=trading", PRICES, ONE, "model.layers=[4]", "model.updates=1", *NEURAL],
        "prices.parquet",
        [],
    ),
}
QUICK = ["validation=holdout", "backtest.darts=20"]
TUNING = [*DIRECTION, ONE, "model=gaussian_nb", *QUICK]
PIPELINE = {
    "sources": {name: f"{name}.parquet" for name in ("prices", "filings", "fundamentals")},
    "labels": {"outcome": {}},
    "grid": [{"dataset": "disclosure_down", "model": "logreg_l2", "validation": "holdout"}],
}

if __name__ == "__main__":
    assert main(["init", "."]) == 0
    write_files(Path())
    texts = pl.read_parquet("filings.parquet").select(pl.col("title", "body").str.join()).row(0)
    tiny_checkpoints.CHARACTERS[:] = sorted(set("".join("".join(texts).split())))
    tiny_checkpoints.kb_albert_v2(Path("checkpoint"))
    Path("conf/model/svr.yaml").write_text("_target_: sklearn.svm.SVR\n")
    runs = {}
    for name, (overrides, file, others) in CELLS.items():
        sweep = run([*QUICK, *overrides], jobs=1)
        assert not sweep.failures, sweep.failures
        [record] = sweep.records
        predict(record.run_id, file, others).table.write_parquet(f"{name}.predicted")
        runs[name] = {"id": record.run_id, "score": record.metrics[record.tags["headline"]]}
    Path("runs.json").write_text(json.dumps(runs))
    tune(TUNING, trials=2, jobs=1)
    Path("params.yaml").write_text(yaml.safe_dump(yaml.safe_load(Path("params.yaml").read_text()) | PIPELINE))
    for stage in (*(["ingest", name] for name in PIPELINE["sources"]), ["label"], ["grid"]):
        assert main(["stage", *stage]) == 0
