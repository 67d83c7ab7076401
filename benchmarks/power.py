"""How often does a sweep on simulated noise have a winner, and how often is a planted effect found?

    python benchmarks/false_winners.py [--sweeps 200] [--only NAME ...]

Each sweep scores 20 configurations on one simulated test set, through the same code as a tracked sweep:
`cell_outputs` for each cell, then the leaderboard. Labels overlap and stocks share a market move. Scores are
independent of each other, which makes the most tries, and drift slowly, which makes the fewest observations.
"""

import argparse
import json
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl
from dartboard.evaluation.significance import ARTIFACT, Evidence, cell_outputs
from dartboard.report.leaderboard import build_boards
from scipy.signal import lfilter

from dartboard.tracking import Record

CONFIGURATIONS = 20


@dataclass(frozen=True)
class Scenario:
    headline: str
    days: int = 750
    stocks: int = 4
    horizon: int = 20
    fold_days: int = 250
    persistence: float = 0.99
    positives: float = 0.5
    reversal: bool = False
    """Scores are past losses over various spans, not independent noise."""
    seasonal: bool = False
    """Most samples fall in six weeks of each year, as dividend filings do."""
    effect: float = 0.0
    """The correlation of the first configuration's score with the later return."""


SCENARIOS = {
    "accuracy": Scenario("accuracy"),
    "roc_auc": Scenario("roc_auc", stocks=8, positives=0.12, seasonal=True),
    "roc_auc_reversal": Scenario("roc_auc", stocks=1, horizon=5, fold_days=60, reversal=True),
    "macro_f1": Scenario("macro_f1", positives=0.12),
    "rank_ic": Scenario("rank_ic", days=150, stocks=30, horizon=4, fold_days=50, persistence=0.95),
    "rmse": Scenario("rmse", stocks=1),
    "total_return": Scenario("total_return", stocks=1, horizon=1),
    "one_year": Scenario("accuracy", days=300),
    "one_quarter": Scenario("accuracy", days=60),
}
POWER = [
    *((SCENARIOS["accuracy"], effect) for effect in (0.4, 0.6)),
    *((SCENARIOS["rank_ic"], effect) for effect in (0.1, 0.2)),
]


def drifting(rng, shape, persistence):
    shocks = rng.normal(size=shape)
    shocks[1:] *= np.sqrt(1 - persistence**2)
    return lfilter([1], [1, -persistence], shocks, axis=0)


def mix(draw, days, stocks):
    """Half of the variance is the market's, and half each stock's own."""
    return (draw((days, 1)) + draw((days, stocks))) / np.sqrt(2)


def sweep(case, seed):
    """The predictions table of each configuration."""
    rng = np.random.default_rng(seed)
    days, stocks, horizon, past = case.days, case.stocks, case.horizon, 125
    prices = mix(lambda shape: rng.normal(size=shape), past + days + horizon, stocks).cumsum(axis=0)
    now = prices[past : past + days]
    later = ((prices[past + horizon :] - now) / np.sqrt(horizon)).ravel()
    day = np.repeat(np.arange(days), stocks)
    known_at = np.datetime64(datetime(2020, 1, 1)) + day * np.timedelta64(1, "D")
    cut = {0.5: 0.0, 0.12: 1.175}[case.positives]
    rows = pl.DataFrame(
        {
            "sample_id": np.arange(len(day)),
            "known_at": known_at,
            "label_end": known_at + np.timedelta64(horizon, "D"),
            "fold": day // case.fold_days,
            "target": later if case.headline == "rmse" else (later > cut).astype(int),
            "forward_return": later,
        }
    )

    kept = (day % 250 < 30) | (rng.random(len(day)) < 0.15) | (not case.seasonal)

    def view(score):
        if case.headline == "total_return":
            return (score > 0) * later / 100, (score > 0).astype(int)
        return score, 0.3 * np.sign(score) if case.headline == "rmse" else (score > cut).astype(int)

    def noise():
        return mix(lambda shape: drifting(rng, shape, case.persistence), days, stocks).ravel()

    # The baseline is no better than a configuration without skill, so luck alone decides.
    baseline = {"rmse": np.ones(len(day)), "total_return": noise()}.get(case.headline, np.zeros(len(day)))
    rows = rows.with_columns(
        pl.Series(f"baseline_luck_{name}", values)
        for name, values in zip(("score", "prediction"), view(baseline), strict=True)
    )
    for number in range(CONFIGURATIONS):
        span = 6 * (number + 1)
        score = (prices[past - span : past + days - span] - now).ravel() if case.reversal else noise()
        if number == 0:
            score = case.effect * later + np.sqrt(1 - case.effect**2) * score / score.std()
        score, prediction = view(score)
        yield rows.with_columns(score=score, prediction=prediction).filter(kept)


def record(table, headline, number):
    outputs = cell_outputs(table, headline, ["luck"])
    evidence = Evidence.from_bytes(outputs.files[ARTIFACT])
    score = evidence.parts.sum()
    metrics = {
        headline: score,
        f"baseline_luck_{headline}": score - evidence.direction * evidence.gains[0].sum(),
    }
    tags = {
        "test_set": "noise",
        "baselines": json.dumps(["luck"]),
        "fingerprint": number,
        "configuration": number,
    }
    return Record(number, number, {"model": number}, metrics, tags, read=outputs.files.get)


def ours(tables, headline):
    """The winners, the winners before correction, and whether there was a verdict."""
    [board] = build_boards([record(table, headline, str(number)) for number, table in enumerate(tables)])
    uncorrected = {int(row.param("model")) for row in board.rows if row.p_uncorrected <= 0.05}
    return {int(row.param("model")) for row in board.winners}, uncorrected, board.leader.testable


def row_losses(tables):
    """Rows × configurations, and the baseline's column."""
    misses = [(table["prediction"] != table["target"]).to_numpy() for table in tables]
    baseline = tables[0]["baseline_luck_prediction"] != tables[0]["target"]
    return np.column_stack(misses).astype(float), baseline.to_numpy().astype(float)


def row_t_test(tables, case):
    """The usual paired test, which takes rows as independent."""
    losses, baseline = row_losses(tables)
    gains = baseline[:, None] - losses
    return set(np.flatnonzero(gains.mean(axis=0) > 1.645 * gains.std(axis=0, ddof=1) / np.sqrt(len(gains))))


def arch_step_m(tables, case, block_size=None):
    """On each day's mean loss, so that it too keeps same-day samples together."""
    from arch.bootstrap import StepM

    losses, baseline = (
        values.reshape(case.days, case.stocks, -1).mean(axis=1) for values in row_losses(tables)
    )
    test = StepM(baseline[:, 0], losses, size=0.05, block_size=block_size, seed=0)
    test.compute()
    return set(test.superior_models)


PEERS = {
    "t-test on rows": row_t_test,
    "arch StepM, default blocks": arch_step_m,
    "arch StepM, blocks of 3 labels": lambda tables, case: arch_step_m(tables, case, 3 * case.horizon),
}


def false_winners(case, sweeps):
    """The share of sweeps with a winner, with one before correction, and with a verdict at all."""
    results = [ours(sweep(case, seed), case.headline) for seed in range(sweeps)]
    return np.mean([[bool(value) for value in result] for result in results], axis=0)


def power(case, sweeps):
    """The share of sweeps that find the planted configuration, and that find it before correction."""
    results = [ours(sweep(case, seed), case.headline)[:2] for seed in range(sweeps)]
    return np.mean([[0 in winners for winners in result] for result in results], axis=0)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sweeps", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=[*SCENARIOS, "peers", "power"])
    options = parser.parse_args()
    wanted, sweeps = options.only or [*SCENARIOS, "peers", "power"], options.sweeps
    print(f"{sweeps} sweeps of {CONFIGURATIONS} configurations. A true 5% is measured to within", end=" ")
    print(f"{1.96 * np.sqrt(0.05 * 0.95 / sweeps):.1%}.\n\n{'noise':<34}false winner  uncorrected  judged")
    for name in (name for name in SCENARIOS if name in wanted):
        print(
            "{:<34}{:>12.1%}{:>13.1%}{:>8.0%}".format(name, *false_winners(SCENARIOS[name], sweeps)),
            flush=True,
        )
    case = SCENARIOS["accuracy"]
    for name, peer in PEERS.items() if "peers" in wanted else ():
        rate = np.mean([bool(peer(list(sweep(case, seed)), case)) for seed in range(sweeps)])
        print(f"{name:<34}{rate:>12.1%}", flush=True)
    if "power" in wanted:
        print(f"\n{'planted effect, half the sweeps':<34}       found  uncorrected")
        for case, effect in POWER:
            rates = power(replace(case, effect=effect), sweeps // 2)
            name = f"{case.headline}, {case.stocks} stocks, r = {effect}"
            print("{:<34}{:>12.1%}{:>13.1%}".format(name, *rates), flush=True)


if __name__ == "__main__":
    main()
