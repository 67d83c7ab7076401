"""Simulated markets in which no model has skill, as raw tables, each with the tries of a hopeful user.

A world takes a seeded generator and returns results. Every price is a martingale, but for the index of
`short_window` and the drifts of `other_units`, which a constant earns as well as any model.
"""

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from scipy.signal import lfilter
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from dartboard import evaluate, make_samples
from dartboard.features import FeatureSet
from dartboard.models.text.market import TextMarket
from dartboard.models.text.vectors import VectorClassifier
from dartboard.validation import WalkForward

WORLDS = {}
SYLLABLES = np.array([chr(0xAC00 + 28 * n) for n in range(300)])


def world(function):
    WORLDS[function.__name__] = function
    return function


def logistic(C=1.0):
    return LogisticRegression(C=C, solver="newton-cholesky")


def bars(rng, close, open=None, wick=0.005, volume=1e7):
    """`close` has a row per weekday and a column per symbol. Unless given, a bar opens at the last close."""
    days, count = close.shape
    open = np.vstack([close[:1], close[:-1]]) if open is None else open
    up, down = np.exp(np.abs(rng.normal(size=(2, days, count))) * wick)
    columns = {
        "open": open,
        "high": np.maximum(open, close) * up,
        "low": np.minimum(open, close) / down,
        "close": close,
        "volume": volume * rng.lognormal(0, 0.3, close.shape),
    }
    time = np.busday_offset("2016-01-04", np.arange(days)).astype("datetime64[us]")
    keys = {"symbol": np.repeat([f"SIM{n}" for n in range(count)], days), "time": np.tile(time, count)}
    return pl.DataFrame(keys | {name: values.T.ravel() for name, values in columns.items()})


def walk(rng, shape, deviation=0.015):
    return 100 * np.exp(np.cumsum(deviation * rng.normal(size=shape) - deviation**2 / 2, axis=0))


def wild_bars(rng, days, count):
    """Volatility differs by stock, and clusters. Each bar is cut from a path within the day."""
    level = np.zeros((days, count))
    for day, shock in enumerate(rng.normal(0, 0.08, (days - 1, count)), 1):
        level[day] = 0.98 * level[day - 1] + shock
    deviation = 0.022 * np.exp(level + rng.normal(0, 0.4, count))
    path = walk(rng, (8 * days, count), deviation.repeat(8, axis=0) / np.sqrt(8)).reshape(days, 8, count)
    table = bars(rng, path[:, -1])
    return table.with_columns(
        high=pl.max_horizontal("open", pl.Series(path.max(axis=1).T.ravel())),
        low=pl.min_horizontal("open", pl.Series(path.min(axis=1).T.ravel())),
    )


def tilted(rng, up_share):
    """Closes whose days are independent and have a mean of 0, and rise with these chances."""
    size = 0.03 * np.abs(rng.normal(size=up_share.shape))
    return 100 * np.cumprod(
        1 + size * np.where(rng.random(size.shape) < up_share, 1 - up_share, -up_share), axis=0
    )


def words(rng, count, length):
    return ["".join(row) for row in SYLLABLES[rng.integers(len(SYLLABLES), size=(count, length))]]


def filings(rng, prices, count):
    """Titles dealt at random."""
    chosen = prices.select("symbol", "time")[rng.choice(prices.height, count, replace=False)].sort("time")
    titles = rng.choice(words(rng, 30, 6), count)
    return chosen.with_columns(filing_id=np.arange(count).astype(str), title=titles, category=pl.lit("B"))


def bouncing(rng, days=1500, count=1):
    """Each open and each close is at the bid or at the ask."""
    close = walk(rng, (days, count), 0.01)
    sides = 1 + 0.006 * rng.choice([-1, 1], (2, days, count))
    return bars(rng, close * sides[0], np.vstack([close[:1], close[:-1]]) * sides[1])


def averaged(rng, days=1500):
    means = walk(rng, (days * 12, 1), 0.005).reshape(days, 12).mean(axis=1, keepdims=True)
    return bars(rng, means, means, wick=0)


def direction(prices, model=None, cv=None, features="chart", **options):
    samples = make_samples("direction", prices=prices, features=features)
    return [evaluate(logistic() if model is None else model, samples, cv, **options)]


def forecast(prices, lags=5):
    return [evaluate(Ridge(), make_samples("forecast", prices=prices, lags=lags, coverage=None))]


@world
def random_walk(rng):
    return direction(bars(rng, walk(rng, (1000, 3))))


@world
def falling_share_of_up_days(rng):
    return direction(bars(rng, tilted(rng, np.linspace(0.55, 0.45, 1000)[:, None].repeat(10, axis=1))))


@world
def swinging_share_of_up_days(rng):
    """A short window follows the swings, as anyone counting recent days would."""
    share = 0.5 + 0.1 * np.sin(np.arange(1000) / 60)[:, None].repeat(8, axis=1)
    return direction(bars(rng, tilted(rng, share)), logistic(0.01), WalkForward(test_size=20, train_size=60))


@world
def short_window(rng):
    close = walk(rng, (2000, 1), 0.01) * np.exp(0.001 * np.arange(2000))[:, None]
    return direction(bars(rng, close), GaussianNB(), WalkForward(train_size=20))


@world
def unchanged_days(rng):
    """Half of the stocks do not move on half of their days."""
    moves = 0.015 * rng.normal(size=(500, 20))
    moves[:, :10] *= rng.random((500, 10)) < 0.5
    features = FeatureSet("chart", {"still": "mean(change == 0, 60)"})
    return direction(bars(rng, 100 * np.cumprod(1 + moves, axis=0)), features=features)


@world
def bid_ask_direction(rng):
    return direction(bouncing(rng))


@world
def bid_ask_forecast(rng):
    return forecast(bouncing(rng))


@world
def opens_copied_for_a_time(rng):
    """The last third of the file comes from a vendor who copies each open from the last close."""
    late = pl.int_range(pl.len()) > 1000
    prices = bouncing(rng).with_columns(open=pl.when(late).then(pl.col("close").shift()).otherwise("open"))
    return direction(
        prices.with_columns(high=pl.max_horizontal("open", "high"), low=pl.min_horizontal("open", "low"))
    )


@world
def ranking_on_copied_opens(rng):
    close = walk(rng, (500, 60), 0.02) * (1 + 0.012 * rng.choice([-1, 1], (500, 60)))
    settings = {"features": "chart", "rebalance": "weekly", "horizon": 5}
    return [evaluate(logistic(), make_samples("winner_loser", prices=bars(rng, close), **settings))]


@world
def quiet_spells_on_a_tick_grid(rng):
    """A cheap stock often closes unchanged, and its volume tells when."""
    busy = lfilter([0.42], [1, -0.8], rng.normal(size=(800, 8)), axis=0)
    close = np.maximum(np.round(0.015 * walk(rng, busy.shape, 0.008 * np.exp(busy)), 2), 0.01)
    return direction(bars(rng, close, volume=1e7 * np.exp(busy)))


@world
def daily_averages_direction(rng):
    return direction(averaged(rng))


@world
def daily_averages_forecast(rng):
    return forecast(averaged(rng))


@world
def moving_average_forecast(rng):
    """A column of averages over 2 to 20 days, taken for the close."""
    days = rng.integers(2, 21)
    means = np.convolve(walk(rng, (1500, 1))[:, 0], np.ones(days) / days, "valid")[:, None]
    return forecast(bars(rng, means, means, wick=0), lags=30)


@world
def smoothed_direction(rng):
    means = lfilter([1 / 3], [1, -2 / 3], walk(rng, (2100, 1)), axis=0)[100:]
    return direction(bars(rng, means, means, wick=0))


@world
def bounces_of_different_sizes(rng):
    """Half of the symbols are quiet and bounce, and half are wild and do not. There are only closes."""
    wild = np.arange(6) % 2
    close = walk(rng, (1000, 6), 0.006 + 0.019 * wild)
    close *= 1 + 0.008 * (1 - wild) * rng.choice([-1, 1], close.shape)
    trees = LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1)
    return direction(bars(rng, close).select("symbol", "time", "close"), trees, WalkForward(2))


@world
def coarse_ticks(rng):
    """A tick is 1% of the price, and buyers follow buyers."""
    middle = walk(rng, (8 * 3000, 1), 0.0018)[:, 0]
    bought = np.cumprod(np.where(rng.random(len(middle)) < 0.7, 1, -1)) > 0
    trades = np.where(bought, np.ceil(middle), np.floor(middle)).reshape(-1, 8)
    prices = bars(rng, trades[:, -1:], trades[:, :1])
    return direction(prices.with_columns(high=trades.max(axis=1), low=trades.min(axis=1)))


@world
def opens_on_the_same_side(rng):
    """Three times in four, an open is on the side of the spread where the last close was."""
    middle, side = walk(rng, (2 * 1500, 2), 0.007), rng.choice([-1, 1], (1500, 2))
    opening = np.roll(side, 1, axis=0) * np.where(rng.random(side.shape) < 0.75, 1, -1)
    return direction(bars(rng, middle[1::2] * (1 + 0.01 * side), middle[::2] * (1 + 0.01 * opening)))


@world
def markets_that_close_apart(rng):
    """Half of the symbols close half a day before the others, on the same date."""
    path = walk(rng, (4 * 800, 1), 0.005) * walk(rng, (4 * 800, 6), 0.004) / 100
    early = np.arange(6) < 3
    open, close = (np.where(early, path[n::4], path[n + 2 :: 4]) for n in (0, 1))
    return direction(bars(rng, close, open), features=FeatureSet("chart", {"market": "market_change"}))


@world
def members_of_today(rng):
    """The 40 largest of 200 stocks, as they stand on the last day."""
    close = walk(rng, (1500, 200), 0.025) * rng.lognormal(0, 0.7, 200)
    prices = bars(rng, close[:, np.argsort(close[-1])[-40:]])
    return [evaluate(logistic(), make_samples("winner_loser", prices=prices))]


@world
def one_share_a_day(rng):
    """Its price swings back every day, and nobody could trade it."""
    close = 100 * np.exp(0.05 * rng.normal(size=(800, 1)))
    features = FeatureSet(extra={"change": "change"})
    return direction(
        bars(rng, close, close * np.exp(0.05 * rng.normal(size=(800, 1))), volume=1), features=features
    )


@world
def buy_what_has_fallen(rng):
    features = FeatureSet(extra={"fallen": "close / mean(close, 250)"})
    return direction(bars(rng, walk(rng, (1500, 1))), cv=WalkForward(10), features=features, metric="roc_auc")


@world
def text_and_volatility(rng):
    prices = wild_bars(rng, 900, 30)
    samples = make_samples(
        "disclosure_down", prices=prices, filings=filings(rng, prices, 2500), features="risk"
    )
    return [evaluate(TextMarket(TfidfVectorizer(analyzer="char"), text_C=0.03), samples, WalkForward(2))]


@world
def plunges_from_the_range(rng):
    prices = wild_bars(rng, 900, 30)
    samples = make_samples(
        "disclosure_down", prices=prices, filings=filings(rng, prices, 6000), features="risk"
    )
    return [evaluate(logistic(0.01), samples, WalkForward(2))]


@world
def repeated_headlines(rng):
    """Coin-flip labels, and 30% of the texts again with a tag, a source or another space."""
    texts, labels = words(rng, 1200, 20), rng.choice(["good", "bad"], 1200)
    again = rng.choice(1200, 360, replace=False)
    forms = ["[속보] {0}{1}", "{0} {1}", "{0}{1}(종합)", "{0}{1} - 가상일보"]
    texts += [forms[n % 4].format(texts[n][:7], texts[n][7:]) for n in again]
    samples = make_samples(
        "text", texts=pl.DataFrame({"text": texts, "label": np.append(labels, labels[again])})
    )
    vectors = TfidfVectorizer(analyzer="char", ngram_range=(2, 2))
    return [evaluate(VectorClassifier(vectors, LogisticRegression(C=10)), samples)]


@world
def reworded_stories(rng):
    """A coin flip for each story, which three outlets tell in other words."""
    rare, common = np.array(words(rng, 1600, 4)).reshape(-1, 4), words(rng, 50, 3)
    texts = [" ".join(rng.permutation([*own, *rng.choice(common, 5)])) for own in rare.repeat(3, axis=0)]
    table = pl.DataFrame({"text": texts, "label": rng.choice(["good", "bad"], len(rare)).repeat(3)})
    return [
        evaluate(VectorClassifier(TfidfVectorizer(), LogisticRegression()), make_samples("text", texts=table))
    ]


@world
def a_spread_that_widens_at_night(rng):
    """Hourly bids, whose volume tells the hour."""
    hour = np.arange(3000)[:, None] % 24
    bids = walk(rng, hour.shape, 0.0007) * np.where(hour == 23, 0.9992, 1)
    prices = bars(rng, bids, wick=0.0002, volume=1e7 * (1.1 + np.cos((hour - 11) * np.pi / 12)))
    time = np.datetime64("2023-01-02", "us") + np.arange(len(hour)) * np.timedelta64(1, "h")
    return direction(prices.with_columns(time=time), LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1))


@world
def moving_the_start(rng):
    """Five forests, and then the best of them again from the next day on."""
    samples = make_samples("direction", prices=bars(rng, walk(rng, (600, 1))))

    def tried(seed, start):
        return evaluate(
            RandomForestClassifier(3, max_depth=4), samples, WalkForward(1, start=start), seed=seed
        )

    results = [tried(seed, "2017-03-01") for seed in range(5)]
    return [*results, tried(int(np.argmax([r.metrics["accuracy"] for r in results])), "2017-03-02")]


@world
def other_units(rng):
    """Five symbols, each with a drift of its own, and one quoted in thousands."""
    drifts = np.exp(np.arange(700)[:, None] * rng.normal(0, 0.002, 5))
    return forecast(bars(rng, walk(rng, (700, 5)) * drifts * [1000, 1, 1, 1, 1]))


@world
def ranking_by_risk(rng):
    """A wild stock's median return is lower, though its mean is not."""
    samples = make_samples(
        "winner_loser", prices=wild_bars(rng, 900, 60), features="risk", rebalance="weekly"
    )
    return [evaluate(Ridge(100), samples)]


@world
def bent_low_volatility(rng):
    features = FeatureSet(extra={"volatility": "std(change, 60)"})
    samples = make_samples("winner_loser", prices=wild_bars(rng, 900, 60), features=features)
    return [evaluate(make_pipeline(SplineTransformer(), Ridge()), samples)]


@world
def clustered_volatility(rng):
    return [evaluate(Ridge(), make_samples("volatility", prices=wild_bars(rng, 1200, 3)))]
