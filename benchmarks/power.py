"""How often is a planted effect found among 20 tries, and what do the usual tests make of 20 without one?

    python benchmarks/power.py [--sweeps 200] [--only noise|peers|power ...]

Each sweep judges 20 simulated scores on one test set, beside all the baselines of its task. Labels overlap
and stocks share a market move. Scores are independent of each other, which makes the most tries, and drift
slowly, which makes the fewest observations.
"""

import argparse
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl
from scipy.signal import lfilter

from dartboard import Result, compare
from dartboard.datasets.samples import Samples
from dartboard.tasks import task_class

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
    seasonal: bool = False
    """Most samples fall in six weeks of each year, as dividend filings do."""
    effect: float = 0.0
    """The correlation of the first configuration's score with the later return."""
    rule: float = 0.0
    """The same for a rule of thumb, whose errors are independent of that configuration's."""


SCENARIOS = {
    "accuracy": Scenario("accuracy"),
    "roc_auc": Scenario("roc_auc", stocks=8, positives=0.12, seasonal=True),
    "rank_ic": Scenario("rank_ic", days=150, stocks=30, horizon=4, fold_days=50, persistence=0.95),
}
POWER = [
    *(replace(SCENARIOS["accuracy"], effect=effect) for effect in (0.4, 0.6)),
    *(replace(SCENARIOS["rank_ic"], effect=effect) for effect in (0.1, 0.2)),
    replace(SCENARIOS["accuracy"], effect=0.4, rule=0.6),
    replace(SCENARIOS["accuracy"], effect=0.4, rule=0.6, stocks=20, days=1500),
    replace(SCENARIOS["rank_ic"], effect=0.2, rule=0.3),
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
            "symbol": np.tile(np.arange(stocks), days).astype(str),
            "known_at": known_at,
            "label_end": known_at + np.timedelta64(horizon, "D"),
            "fold": day // case.fold_days,
            "target": (later > cut).astype(int),
            "forward_return": later,
        }
    )

    kept = (day % 250 < 30) | (rng.random(len(day)) < 0.15) | (not case.seasonal)

    def planted(effect):
        noise = mix(lambda shape: drifting(rng, shape, case.persistence), days, stocks).ravel()
        return effect * later + np.sqrt(1 - effect**2) * noise / noise.std()

    rule = planted(case.rule)
    rows = rows.with_columns(baseline_rule_score=rule) if case.rule else rows
    for number in range(CONFIGURATIONS):
        score = planted(case.effect * (number == 0))
        yield rows.with_columns(score=score, prediction=(score > cut).astype(int)).filter(kept)


def results(tables, headline):
    """The tables as if `evaluate` had made them. Their samples have no history before the test period."""
    tables = list(tables)
    rules = ("rule",) if "baseline_rule_score" in tables[0].columns else ("constant",)
    kind = "ranking" if headline == "rank_ic" else "classification"
    task = task_class(kind)(Samples(tables[0], kind, headline, rules, ("No", "Yes"), simulated=True))
    beside = task.with_baselines(tables[0], np.arange(len(tables[0])))
    for table in tables:
        whole = beside.with_columns(table["score"], table["prediction"])
        yield Result(task, whole, task.baselines, True, {"model": "simulated", "validation": "wfv"})


def verdicts(case, seed):
    """Of each configuration, in order."""
    found = compare(dict(enumerate(results(sweep(case, seed), case.headline)))).verdicts
    return [found[str(number)] for number in range(CONFIGURATIONS)]


def answers(verdict):
    return [bool(verdict.beats), verdict.beats.p_uncorrected <= 0.05, bool(verdict.adds)]


def row_losses(tables):
    """Rows × configurations, and the baseline's column."""
    misses = [(table["prediction"] != table["target"]).to_numpy() for table in tables]
    baseline = tables[0]["target"] != 0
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
    """The share of the sweeps in which any try beats, does so before correction, and adds."""
    return np.mean([np.any([*map(answers, verdicts(case, seed))], axis=0) for seed in range(sweeps)], axis=0)


def power(case, sweeps):
    """The same for the planted configuration."""
    return np.mean([answers(verdicts(case, seed)[0]) for seed in range(sweeps)], axis=0)


def show(name, rates):
    print(f"{name:<56}" + "".join(f"{rate:>13.1%}" for rate in rates), flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sweeps", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=(parts := ["noise", "peers", "power"]), default=parts)
    options = parser.parse_args()
    print(f"{options.sweeps} sweeps, or half as many with a planted effect.")
    print(f"{'':<56}{'beats':>13}{'uncorrected':>13}{'adds':>13}")
    for name, case in SCENARIOS.items() if "noise" in options.only else ():
        show(f"noise, by {name}", false_winners(case, options.sweeps))
    case = SCENARIOS["accuracy"]
    for name, peer in PEERS.items() if "peers" in options.only else ():
        show(name, [np.mean([bool(peer(list(sweep(case, seed)), case)) for seed in range(options.sweeps)])])
    for case in POWER if "power" in options.only else ():
        beside = f", beside a rule of {case.rule}" * bool(case.rule)
        beside += f", {case.stocks} × {case.days}"
        show(f"{case.headline}, r = {case.effect}{beside}", power(case, options.sweeps // 2))


if __name__ == "__main__":
    main()
