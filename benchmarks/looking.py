"""How often does a forward test say yes when it is looked at after every day for two years?

    python benchmarks/looking.py [--markets 10] [--only WORLD ...] [--parts noise planted evening]

Each simulated market goes through `make_samples` and its real task: one year of backtest, and then two of
record. Trading is free, so that costs do not hide a false yes. The ordinary test is the backtest's own.
"""

import argparse
import time
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import ndtri
from worlds import bars, filings

from dartboard import make_samples
from dartboard.backtest import Settings
from dartboard.features import FeatureSet
from dartboard.tasks import task_class
from dartboard.tasks.signals import Said
from dartboard.verdicts.evidence import QUESTIONS, Lead
from dartboard.verdicts.sequential import Inputs, Promise, extend, judge

PARTS = ("noise", "planted", "evening")
WARM_UP, YEAR = 80, 250
FREE = Settings(fee=0, slippage=0, sales_tax=0, impact=0, participation=1, darts=5, top_quantile=0.2)
FEATURES = FeatureSet(
    extra={"change": "change", "risk": "std(change, 20)", "fallen": "mean(close, 60) / close"}
)


@dataclass(frozen=True)
class World:
    dataset: str
    stocks: int
    settings: dict
    metric: str | None = None
    effect: float = 0.2
    """The correlation of a planted score with the outcome."""
    slow: bool = False
    """Whether it gets half as many markets."""


WORLDS = {
    "ranking_2_days": World("winner_loser", 40, {"rebalance": "daily", "horizon": 2}, effect=0.05),
    "ranking_20_days": World("winner_loser", 40, {"rebalance": "daily", "horizon": 20}, effect=0.3),
    "ranking_weekly": World("winner_loser", 40, {"rebalance": "weekly", "horizon": 5}, effect=0.15),
    "direction_accuracy": World("direction", 1, {}, effect=0.4),
    "direction_roc_auc": World("direction", 8, {}, "roc_auc", slow=True),
    "filings_20_days": World("disclosure_down", 30, {}, effect=0.6, slow=True),
    "filings_f1": World("disclosure_down", 30, {}, "f1", effect=0.6, slow=True),
    "forecast_5_days": World("forecast", 2, {"lags": 5, "coverage": None}, effect=0.8),
    "volatility_5_days": World("volatility", 3, {}, effect=0.8),
    "trader": World("trading", 1, {}, effect=0.3),
}


def prices(rng, stocks, days):
    """Heavy tails, volatility that clusters, and stocks that move with the market and their sector."""
    moves = rng.standard_t(4, (days, stocks + 5)) / np.sqrt(2)
    moves *= np.exp(lfilter([0.07], [1, -0.98], rng.normal(size=moves.shape), axis=0))
    shared = 0.6 * moves[:, -1:] + 0.5 * moves[:, stocks + np.arange(stocks) % 4]
    close = 100 * np.exp(np.cumsum(0.02 * (shared + 0.7 * moves[:, :stocks]), axis=0))
    return bars(rng, close, volume=1e9)


def market(world, rng, years=2):
    table = prices(rng, world.stocks, WARM_UP + (1 + years) * YEAR + 20)
    given = {"filings": filings(rng, table, 2000 * (1 + years))} if "disclosure" in world.dataset else {}
    features = {} if world.dataset == "forecast" else {"features": FEATURES}
    samples = make_samples(world.dataset, prices=table, **features, **given, **world.settings).labelled()
    return task_class(samples.task)(samples, world.metric, settings=FREE)


def standard(values):
    return ndtri(((pl.Series(values).rank() - 0.5) / len(values)).to_numpy())


def noise(task, rng, kind):
    """A score with no skill: fresh each day, slow to change, or "buy what has fallen"."""
    table = task.samples.table
    if kind == "fallen":
        name = "fallen" if "fallen" in task.samples.feature_names else task.samples.feature_names[0]
        return standard(task.samples.features[name].fill_null(1).gather(table["row"]))
    day, stock = (table[name].rank("dense").to_numpy() - 1 for name in ("known_at", "symbol"))
    memory, shocks = {"fresh": 0, "slow": 0.97}[kind], rng.normal(size=(day.max() + 1, stock.max() + 1))
    return standard(lfilter([1], [1, -memory], shocks, axis=0)[day, stock])


def predictions(task, rows, score, effect):
    """`score`, with the outcome mixed in by `effect`, as the task takes an outside signal."""
    table = task.samples.table
    outcome = task.outcomes(table)
    if task.within_dates:
        outcome = table.select(pl.col(outcome.name).rank().over("known_at")).to_series()
    truth = standard(outcome.fill_null(0))
    score = (effect * (truth - truth.mean()) / truth.std() + np.sqrt(1 - effect**2) * score)[rows]
    said = pl.DataFrame({"score": score})
    if "last_close" in table.columns:
        steps = np.arange(1, task.samples.horizon + 1)
        said = pl.DataFrame({"score": 0.01 * score.repeat(len(steps)), "horizon": np.tile(steps, len(rows))})
        return task.adopt(Said(said, rows.repeat(len(steps))))
    if "baseline_log_har_score" in table.columns:
        usual = table["baseline_log_har_score"].fill_nan(None).fill_null(0.02).gather(rows)
        return task.adopt(Said(said.select(score=usual * (0.2 * pl.col("score")).exp()), rows))
    cut = 1.0 if task.samples.tune_threshold else 0.0
    return task.adopt(Said(said, rows, None if task.within_dates else cut))


def forward_test(task, score, promised, effect):
    """The promise, the evidence, and when the record starts."""
    times = task.samples.table["known_at"].to_numpy()
    first, start = np.busday_offset("2016-01-04", [WARM_UP, WARM_UP + YEAR])
    rows = np.flatnonzero(times >= first)
    table = predictions(task, rows, score, np.where(times < start, promised, effect)).with_columns(fold=0)
    table = task.with_baselines(task.combine(table), task.rows_of(table))
    start = start.astype("datetime64[us]").item()
    traded = task.backtest(table, FREE)
    before, after = (
        traded and traded.returns.filter((pl.col("time") > start) == live) for live in (False, True)
    )
    promise = Promise.of(task, table.filter(pl.col("label_end") <= start), before)
    return promise, extend(None, promise, task, table.filter(pl.col("known_at") >= start), after), start


def ordinary_yes(promise, evidence, question):
    """Whether the backtest's wild bootstrap, on as many blocks as the overlap allows, ever says yes."""
    overlap = 1 if question == "pays" else promise.overlap
    gains = evidence.filter(question=question).with_columns(
        pl.col("gain").fill_null(0) * pl.col("rows"), day=pl.col("end").dt.date()
    )
    days = gains.pivot("hurdle", index="day", values="gain", aggregate_function="sum").drop("day").to_numpy()
    sums = np.vstack([np.zeros(days.shape[1]), days.cumsum(axis=0)])
    for seen in range(1, len(sums)):
        if (count := min(32, int(seen / max(1, 5 / 3 * overlap * (overlap > 1))))) >= 8:
            blocks = np.diff(sums[np.arange(count + 1) * seen // count], axis=0).T
            hopeful = (blocks.sum(axis=1) > 1.5 * np.sqrt(count) * blocks.std(axis=1)).all()
            if hopeful and Lead(blocks, "", 1 / (1 - (overlap - 1) * count / (3 * seen))).p_value <= 0.05:
                return True
    return False


def on_noise(world, markets, seed=0):
    """A row for each test: whether it, and then the ordinary test, ever says yes; and the two alarms.

    Each market has six tests. Three follow a lucky backtest, which makes the bets bold.
    """
    found = []
    for number in range(-(-markets // (1 + world.slow))):
        rng = np.random.default_rng([seed, number])
        task = market(world, rng)
        drifted = drift_alarm(task.samples)
        for promised in (0.0, world.effect):
            for kind in ("fresh", "slow", "fallen"):
                promise, evidence, _ = forward_test(task, noise(task, rng, kind), promised, 0.0)
                standing = judge(evidence, promise)
                row = {"lucky": promised > 0, "below": standing.below_promise, "drifted": drifted}
                for question, answer in standing.answers.items():
                    asked = answer.yes is not None
                    row[question] = answer.since is not None if asked else None
                    row[f"ordinary_{question}"] = ordinary_yes(promise, evidence, question) if asked else None
                found.append(row)
    return pl.DataFrame(found, infer_schema_length=None).cast(pl.Float64)


def drift_alarm(samples):
    """The share of the record's months in which an input is said to have drifted from the first year's."""
    times = samples.table["known_at"].to_numpy()
    start, *months = np.busday_offset("2016-01-04", WARM_UP + YEAR + 21 * np.arange(24))
    trained = Inputs.of(samples, np.flatnonzero(times < start))
    return np.mean([bool(trained.drifted(samples, np.flatnonzero(times < end))) for end in months])


def on_planted(world, markets, seed=1):
    """A row for each test: the months until each yes, and those that the backtest foretold."""
    found = []
    for number in range(-(-markets // (1 + world.slow))):
        rng = np.random.default_rng([seed, number])
        task = market(world, rng)
        for kind in ("fresh", "slow"):
            promise, evidence, start = forward_test(task, noise(task, rng, kind), world.effect, world.effect)
            standing = judge(evidence, promise)
            row = {"foretold": judge(None, promise).beats.days_left_as_promised / 30.4}
            row |= {"lead": standing.beats.lead, "below": standing.below_promise}
            for question, answer in standing.answers.items():
                months = (answer.since - start).days / 30.4 if answer.since else np.inf
                row[question] = None if answer.yes is None else months
            found.append(row)
    return pl.DataFrame(found, infer_schema_length=None).cast(pl.Float64)


def evening(world):
    """CPU seconds to weigh one more day of 2,500 stocks and judge, after a week and after three years.

    The long record is one month's evidence, repeated.
    """
    rng = np.random.default_rng(0)
    samples = make_samples(world.dataset, prices=prices(rng, 2500, 120), features=FEATURES, **world.settings)
    task = task_class(samples.task)(samples.labelled(), world.metric)
    rows = np.arange(len(task.samples))[-2500 * 30 :]
    table = predictions(task, rows, noise(task, rng, "slow"), world.effect).with_columns(fold=0)
    table = task.with_baselines(table, rows)
    promise, end = Promise.of(task, table), pl.col("label_end")
    for days, copies in ((6, 1), (30, 26)):
        record = table[: 2500 * days]
        evidence = extend(None, promise, task, record.filter(end < end.max()))
        earlier = [pl.col("start", "end") - timedelta(weeks=6 * back) for back in range(copies)]
        evidence = pl.concat(evidence.with_columns(times) for times in reversed(earlier))
        started = time.process_time()
        judge(extend(evidence, promise, task, record), promise)
        yield time.process_time() - started


def share(values):
    return f"{'–' if values.mean() is None else f'{values.mean():.1%}':>9}"


def months(values):
    middle = values.quantile(0.5, "lower")
    return f"{'–' if middle is None else f'{middle:.1f}' if middle < 26 else 'over 24':>9}"


def noise_line(table):
    columns = [*QUESTIONS, *(f"ordinary_{question}" for question in QUESTIONS)]
    alarms = [*(table.filter(lucky=lucky)["below"] for lucky in (0, 1)), table["drifted"]]
    return f"{len(table):>6}" + "".join(map(share, [*table.select(columns), *alarms]))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--markets", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=WORLDS, default=WORLDS)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options, tables = parser.parse_args(), []
    if "noise" in options.parts:
        print(f"{'':<26}{'ever yes':>27}{'the ordinary test':>27}{'below promise':>18}{'months':>9}")
        print(
            f"{'':<20} tests"
            + "".join(f"{name:>9}" for name in (*QUESTIONS * 2, "plain", "lucky", "drifted"))
        )
        for seed, name in enumerate(WORLDS):
            if name in options.only:
                tables.append(on_noise(WORLDS[name], options.markets, 2 * seed))
                print(f"{name:<20}{noise_line(tables[-1])}", flush=True)
        every = pl.concat(tables)
        print(f"{'all':<20}{noise_line(every)}")
        for prefix in ("", "ordinary_"):
            anyone = every.select(pl.max_horizontal(prefix + question for question in QUESTIONS)).to_series()
            print(f"Any of the three, {prefix[:-1] or 'forward'} test:{share(anyone)}")
    if "planted" in options.parts:
        names = ("effect", "lead", "found", "foretold", *QUESTIONS, "below")
        print(f"\n{'Median months':<20}" + "".join(f"{name:>9}" for name in names))
        for seed, (name, world) in enumerate(WORLDS.items()):
            if name in options.only:
                table = on_planted(world, options.markets, 2 * seed + 1)
                cells = [
                    share(table["beats"].is_finite()),
                    *map(months, table.select("foretold", *QUESTIONS)),
                ]
                sizes = f"{world.effect:>9}{table['lead'].median():>9.3g}"
                print(f"{name:<20}{sizes}{''.join(cells)}{share(table['below'])}", flush=True)
    if "evening" in options.parts:
        for name in ("ranking_20_days", "direction_roc_auc"):
            print(
                "An evening of {}: {:.2f} s after a week, {:.2f} s after 3 years".format(
                    name, *evening(WORLDS[name])
                )
            )
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
