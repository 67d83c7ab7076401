"""A seeded, simulated Korean market in which the truth is known."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

import numpy as np
import polars as pl

from dartboard.data.simulation_text import STORIES, company_name, write_body
from dartboard.errors import DartboardError

FIRST_DAY = "2019-01-02"
DAYS_PER_FILING = 30
EFFECT_DAYS = 20
FILING_EFFECT = 0.15
"""The log return that a good or bad filing adds at strength 1, over the `EFFECT_DAYS` after it."""
QUALITY_EFFECT = 0.0007
"""The daily log return per standard deviation of published ROE at strength 1."""
REGIME_CHANGE = 0.6
"""The share of days after which volatility is a fifth higher, and acquisitions turn from good news to bad."""
QUARTER = 63
LIMIT = 0.30
CLEARANCE_DAYS = 7
RANGES = {"seed": (0, 2**32 - 1), "strength": (0, 10), "n_stocks": (1, 3_000), "n_days": (60, 5_000)}


@dataclass(frozen=True)
class SimulatedMarket:
    """Tables as the readers return them. Halted days are zeros, as in the exchange's own files."""

    prices: pl.DataFrame
    filings: pl.DataFrame
    fundamentals: pl.DataFrame


def simulate(seed: int = 0, strength: float = 1.0, n_stocks: int = 60, n_days: int = 1000) -> SimulatedMarket:
    """Prices, filings and fundamentals. `strength` scales how far the last two move later prices.

    At 0, neither says anything about prices. The filings and the random shocks are the same at any strength.
    """
    _check(seed=seed, strength=strength, n_stocks=n_stocks, n_days=n_days)
    rng = np.random.default_rng(seed)
    days = np.busday_offset(np.datetime64(FIRST_DAY), np.arange(n_days)).astype("datetime64[us]")
    symbols = pl.Series("symbol", [str(990_001 + number) for number in range(n_stocks)])
    listed, halted, clearance = _lives(rng, n_stocks, n_days)
    filings, news = _filings(Random(seed), listed, days, symbols)

    quality = rng.normal(size=(n_stocks, n_days // QUARTER + 1))
    for quarter in range(1, quality.shape[1]):
        quality[:, quarter] = 0.7 * quality[:, quarter - 1] + np.sqrt(1 - 0.7**2) * quality[:, quarter]
    published = quality[:, np.maximum(np.arange(n_days) - 1, 0) // QUARTER]
    drift = strength * (FILING_EFFECT * news / EFFECT_DAYS + QUALITY_EFFECT * published)

    columns = _bars(rng, drift, listed & ~halted, clearance)
    shares = rng.integers(5, 200, (n_stocks, 1)) * 1e6
    columns |= {"value": columns["volume"] * columns["close"], "market_cap": shares * columns["close"]}
    reported = _fundamentals(rng, quality, columns["close"], shares)
    quarters = slice(None, None, QUARTER)
    return SimulatedMarket(
        _table(symbols, days, listed, columns),
        filings,
        _table(symbols, days[quarters], listed[:, quarters], reported),
    )


def _check(**settings: float) -> None:
    for name, value in settings.items():
        low, high = RANGES[name]
        kind, kinds = ("number", int | float) if name == "strength" else ("whole number", int | np.integer)
        if not isinstance(value, kinds) or not low <= value <= high:
            raise DartboardError(f"data.simulation.{name}={value}: give a {kind} from {low:,} to {high:,}.")


def _lives(rng: np.random.Generator, n_stocks: int, n_days: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By stock and day: listed, halted, and in pre-delisting trading. None of it follows from any filing."""
    listed = np.ones((n_stocks, n_days), bool)
    halted, clearance = np.zeros((2, n_stocks, n_days), bool)
    for stock, day in np.argwhere(rng.random(listed.shape) < 1 / 1500):
        halted[stock, day : day + rng.integers(1, 15)] = True
    late, doomed = rng.permutation(n_stocks)[: n_stocks // 15 * 2].reshape(2, -1)
    for stock in late:
        listed[stock, : rng.integers(n_days // 10, n_days // 2)] = False
    for stock in doomed:
        end = rng.integers(n_days // 2, n_days - 1)
        halted[stock, end - CLEARANCE_DAYS - 10 : end] = True
        clearance[stock, end - CLEARANCE_DAYS : end] = True
        listed[stock, end:] = False
    halted[np.arange(n_stocks), listed.argmax(axis=1)] = False
    return listed, halted & ~clearance, clearance


def _filings(
    random: Random, listed: np.ndarray, days: np.ndarray, symbols: pl.Series
) -> tuple[pl.DataFrame, np.ndarray]:
    """The filings, and by stock and day the summed tone of those whose effect is still running."""
    n_days, places = len(days), np.argwhere(listed)
    news, rows = np.zeros(listed.shape), []
    count = len(places) // DAYS_PER_FILING
    stories = random.choices(STORIES, [story.weight for story in STORIES], k=count)
    for story, place in zip(stories, random.sample(range(len(places)), count), strict=True):
        stock, day = map(int, places[place])
        news[stock, day + 1 : day + 1 + EFFECT_DAYS] += story.tones[day >= REGIME_CHANGE * n_days]
        body = write_body(story, random)
        rows.append((stock, day, company_name(stock), story.title, story.category, body))
        later = day + random.randint(1, 10)
        if random.random() < 0.05 and later < n_days and listed[stock, later]:
            rows.append((stock, later, company_name(stock), f"[기재정정]{story.title}", story.category, body))
    table = pl.DataFrame(rows, ["stock", "day", "company", "title", "category", "body"], orient="row")
    table = table.sort("day", maintain_order=True)
    time = pl.Series("time", days[table["day"].to_numpy()])
    serial = (pl.int_range(pl.len()).over("day") + 990_001).cast(pl.String)
    filings = table.select(
        (pl.lit(time).dt.strftime("%Y%m%d") + serial).alias("filing_id"),
        symbols.gather(table["stock"]),
        time,
        pl.exclude("stock", "day"),
    )
    return filings, news


def _bars(
    rng: np.random.Generator, drift: np.ndarray, traded: np.ndarray, clearance: np.ndarray
) -> dict[str, np.ndarray]:
    n_stocks, n_days = shape = drift.shape
    regime = np.where(np.arange(n_days) >= REGIME_CHANGE * n_days, 1.2, 1.0)
    volatility = rng.uniform(0.010, 0.026, (n_stocks, 1)) * regime
    market = rng.uniform(0.6, 1.4, (n_stocks, 1)) * rng.normal(0, 0.006, n_days) * regime
    shock = volatility * rng.standard_t(4, shape) / np.sqrt(2) + market
    move = np.clip(shock + drift, np.log(1 - LIMIT), np.log(1 + LIMIT))
    first_clearance_day = clearance & (clearance.cumsum(axis=1) == 1)
    move = np.where(clearance, 5 * shock - 0.1 - 1.2 * first_clearance_day, move) * traded

    start = np.exp(rng.uniform(np.log(20_000), np.log(200_000), (n_stocks, 1)))
    close = start * np.exp(move.cumsum(axis=1))
    previous = close / np.exp(move)
    floor = np.where(clearance, 0, previous * (1 - LIMIT))
    ceiling = np.where(clearance, np.inf, previous * (1 + LIMIT))
    # The open knows a share of the day's shock and none of its drift, so all of the effect can be traded.
    gap = np.where(clearance, move, 0.2 * shock + 0.4 * volatility * rng.normal(size=shape))
    open_ = np.clip(previous * np.exp(gap), floor, ceiling)
    above, below = np.exp(0.5 * volatility * np.abs(rng.normal(size=(2, *shape))))
    volume = np.exp(rng.normal(11.5, 0.8, (n_stocks, 1)) + rng.normal(0, 0.4, shape) + 8 * np.abs(move))

    def won(price: np.ndarray) -> np.ndarray:
        return np.maximum(price.round(), 1)

    return {
        "open": won(open_) * traded,
        "high": won(np.minimum(np.maximum(open_, close) * above, ceiling)) * traded,
        "low": won(np.maximum(np.minimum(open_, close) / below, floor)) * traded,
        "close": won(close),
        "volume": volume.round() * traded,
    }


def _fundamentals(
    rng: np.random.Generator, quality: np.ndarray, closes: np.ndarray, shares: np.ndarray
) -> dict[str, np.ndarray]:
    close = closes[:, ::QUARTER]
    roe = 0.08 + 0.06 * quality[:, : close.shape[1]]
    bps = np.maximum(
        (close * np.exp(rng.normal(-0.2, 0.5, (len(close), 1)) + rng.normal(0, 0.1, close.shape))).round(), 1
    )
    eps = roe * bps
    return {
        "eps": eps,
        "bps": bps,
        "per": np.where(eps > 0, close / eps, np.nan),
        "pbr": close / bps,
        "roe": roe,
        "market_cap": close * shares,
        "dividend_yield": rng.uniform(0, 0.4, (len(close), 1)) * np.maximum(eps, 0) / close,
    }


def _table(
    symbols: pl.Series, days: np.ndarray, keep: np.ndarray, columns: dict[str, np.ndarray]
) -> pl.DataFrame:
    stock, day = np.nonzero(keep)
    values = {name: column[keep] for name, column in columns.items()}
    return pl.DataFrame({"symbol": symbols.gather(stock), "time": days[day], **values}, nan_to_null=True)
