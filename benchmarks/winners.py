"""What each source of data adds to prices, in ranking stocks and in foretelling plunges.

    python benchmarks/winners.py [--data ../shared/data]

Monthly samples of the whole Korean market, with `features=winners`, refitted yearly from 2020. The models are
linear, so that a difference is the data's and not a seed's. It prints each year's score and their mean.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from hydra.utils import instantiate
from omegaconf import OmegaConf
from sklearn.linear_model import LogisticRegression, Ridge

import dartboard
from dartboard.features import FeatureSet
from dartboard.validation import WalkForward
from dartboard.workspace import templates

# Nothing counts the list's dividend notices, or all its filings: being in those samples tells who survived.
FILINGS = {
    "list.csv": {
        "reorganisations": 'sum(filings("합병|분할|교환|이전"), 60)',
        "share_changes": 'sum(filings("증자|전환사채|신주인수권|감자"), 60)',
    },
    "kind-notices.parquet": {
        "notices60": "sum(filings, 60)",
        "notices240": "sum(filings, 240)",
        "conversions": 'sum(filings("전환|신주인수권|BW|CB"), 120)',
        "paid_issues": 'sum(filings("유상증자"), 120)',
        "new_names": 'sum(filings("상호변경"), 240)',
    },
}
MODELS = {"winner_loser": Ridge(alpha=5e4), "plunges": LogisticRegression(C=0.001, solver="newton-cholesky")}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    folder = parser.parse_args().data
    prices = folder / "krx/whole-market"
    features, sources = all_features(prices, folder)
    for dataset, model in MODELS.items():
        samples = dartboard.make_samples(dataset, prices=prices, features=FeatureSet(extra={"x": "change"}))
        print(f"\n{dataset}: {samples.headline} in 2020 to 2024, and the mean")
        for name, columns in sources.items():
            chosen = replace(
                samples, features=features.select("symbol", "time", *columns), tune_threshold=False
            )
            years = 2 if name.endswith("kind-notices.parquet") else 5  # They end in 2021.
            result = dartboard.evaluate(model, chosen, WalkForward(years, 12, "2020-01-01"))
            scores = [result.task.headline(fold.predictions) for fold in result.folds]
            print(f"{name:36}", *(f"{score:.4f}" for score in (*scores, np.mean(scores))), flush=True)


def all_features(prices, folder):
    """Every feature, and the columns to try: each source is added to the prices and to their sizes."""
    winners = instantiate(OmegaConf.load(templates() / "conf/features/winners.yaml"))
    tables = {"reports": folder / "tables/annual-reports.parquet"}
    samples = dartboard.make_samples("winner_loser", prices=prices, tables=tables, features=winners)

    def without(*inputs):
        formulas = winners.optional
        return [x for x in samples.feature_names if not any(y in formulas.get(x, "") for y in inputs)]

    market, features = without("reports."), [samples.features]
    sources = {
        "prices and volumes": without("reports.", "market_cap", "shares", "value"),
        "with size, turnover and issuance": market,
        "  and accounts": samples.feature_names,
    }
    for file, formulas in FILINGS.items():
        counts = dartboard.make_samples(
            "winner_loser",
            prices=prices,
            filings=folder / "filings" / file,
            features=FeatureSet(extra=formulas),
        )
        features.append(counts.features.select(*formulas))
        sources[f"  and {file}"] = [*market, *formulas]
    return pl.concat(features, how="horizontal"), sources


if __name__ == "__main__":
    main()
