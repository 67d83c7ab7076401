"""What a price table shows about itself: its market, its instruments, and whether a vendor rescaled it."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import polars as pl

from dartboard.errors import DartboardError
from dartboard.market.rules import MARKETS, Market, infer_market

SAMPLE_ROWS = 100_000
ENOUGH = 20
"""So many prices do not all land on a tick, or miss one, by chance."""
HOLIDAYS = ((3, 1), (5, 5), (6, 6), (8, 15), (10, 3))
"""Months and days on which Seoul is shut every year, and most other exchanges are open."""
INDEX_LEVELS = 20_000
"""A series with two decimals that stays below this may be an index or an exchange rate."""

_INDEX = re.compile(r"(?i)^\^|KOSPI|KOSDAQ|KRX ?\d|K[SQ](11|200)|INDEX|코스피|코스닥|지수|환율")
_FUND = re.compile(
    r"(?i)^(KODEX|TIGER|KBSTAR|KINDEX|KOSEF|ARIRANG|HANARO|TIMEFOLIO|KOACT|TREX)"
    r"|^(ACE|RISE|SOL|PLUS|KIWOOM|1Q|WON|히어로즈)[ _]|(?<![A-Z])ET[FN](?![A-Z])"
)
_KNOWN_FUNDS = dict.fromkeys(("069500", "102110", "114800", "229200", "251340", "360750", "133690"), "etf")
_KNOWN_FUNDS |= dict.fromkeys(("122630", "123320", "233740", "252670"), "etf_2x")

_CLOSE = pl.col("close")
# The finest tick that KOSPI or KOSDAQ has had for a stock at each price.
_TICK = (
    pl.when(_CLOSE < 2_000).then(1).when(_CLOSE < 5_000).then(5).when(_CLOSE < 20_000).then(10)
    .when(_CLOSE < 50_000).then(50).otherwise(100)
)  # fmt: skip
_ON_TICK = _CLOSE % _TICK == 0


def market_of(prices: pl.DataFrame, default: Market | None = None, *, korean_file: bool = False) -> Market:
    """Find the market of a price table from its symbols or, where they do not tell, from its bars.

    Parameters
    ----------
    prices
        A table from `read_prices`.
    default
        The market to take where the bars leave it open.
    korean_file
        Whether the file had Korean headers, which count as much as a name in Hangul.

    Returns
    -------
    Market
        One of `MARKETS`. Prices that may or may not be a Korean stock's are refused, unless there is a
        `default`.

    Examples
    --------
    >>> from dartboard.data.simulation import simulate
    >>> market_of(simulate(n_stocks=2, n_days=60).prices).name
    'krx'
    """
    symbols = _symbols(prices)
    if (named := infer_market(symbols)).name != "other":
        return named
    stocks = [symbol for symbol in symbols if _FUND.search(symbol) or not _INDEX.search(symbol)]
    korean = _looks_korean(prices.filter(pl.col("symbol").is_in(stocks), _CLOSE > 0), korean_file)
    if korean is None and default is None:
        raise DartboardError(
            f"The prices of {stocks[0]} may be a Korean stock's, but neither the symbol nor the bars settle "
            "it, and taxes, limits and splits depend on it. Set data.market to krx, crypto or other."
        )
    return MARKETS["krx"] if korean else default or named


def fitted(market: Market, prices: pl.DataFrame) -> Market:
    """`market`, with the instruments in these prices and whether they are `restated`, if not known yet."""
    if market.name != "krx" or market.restated is not None:
        return market
    sample = _sample(prices).filter(_CLOSE > 0)
    kinds, by_tick = _named_instruments(prices) | dict(market.instruments), _funds_by_tick(sample)
    funds = [symbol for symbol, kind in (by_tick | kinds).items() if kind.startswith("etf")]
    funds += [symbol for symbol in _symbols(sample) if _INDEX.search(symbol)]
    restated = _restated(sample.filter(~pl.col("symbol").is_in(funds)), prices)
    # A rescaled stock may land on a fund's ticks.
    return replace(market.with_instruments(kinds if restated else by_tick | kinds), restated=restated)


def _symbols(prices: pl.DataFrame) -> list[str]:
    return prices["symbol"].rle().struct.field("value").drop_nulls().unique(maintain_order=True).to_list()


def _sample(prices: pl.DataFrame) -> pl.DataFrame:
    return prices.select("symbol", "close").gather_every(1 + prices.height // SAMPLE_ROWS)


def _looks_korean(prices: pl.DataFrame, korean_file: bool) -> bool | None:
    """Whether these are Korean stocks' bars, or None if they may be."""
    if prices.is_empty() or (calendar := _calendar(prices)) == "foreign":
        return False
    closes, symbols = _sample(prices), _symbols(prices)
    whole, cents, level = closes.select(
        whole=(_CLOSE % 1 == 0).mean() > 0.9,
        cents=((_CLOSE.round(2) - _CLOSE).abs() < 1e-3).mean() > 0.9,
        level=_CLOSE.median(),
    ).row(0)
    telling = closes.filter(_TICK > 1).unique("close").select(_ON_TICK).to_series()
    on_ticks = len(telling) >= ENOUGH and telling.sum() > 0.9 * len(telling)
    halts = prices.select(((pl.col("open") == 0) & (pl.col("volume") == 0)).any()).item()
    hangul = 2 * sum(bool(re.search("[가-힣]", name) or _FUND.match(name)) for name in symbols) >= len(
        symbols
    )
    hangul |= korean_file
    if whole and level >= 100:
        # Made-up prices are round too, so ticks count only with a real calendar or real volumes.
        return calendar == "korean" or hangul or halts or (on_ticks and prices["volume"].n_unique() > ENOUGH)
    if level < 100 or (cents and level < INDEX_LEVELS):
        return False
    if calendar == "korean" and prices.select(_CLOSE.tail(3) % 1 == 0).to_series().all():
        return True  # Adjusted for dividends, which leaves the newest prices as they were.
    return None if calendar == "korean" or hangul else False


def _calendar(prices: pl.DataFrame) -> str:
    """`korean`, `foreign`, or `unknown` for dates that are few, far apart or simply every weekday."""
    active = prices["time"].filter(prices["volume"] > 0)  # Yahoo has empty bars on holidays.
    days = (prices["time"] if active.is_empty() else active).unique().dt.date().unique().sort().to_numpy()
    weekdays = np.busday_count(days[0], days[-1] + 1)
    if (~np.is_busday(days[days >= np.datetime64("1999-01-01")])).sum() > 0.2 * len(days):
        return "foreign" if len(days) > 0.8 * weekdays else "unknown"
    years = range(days[0].item().year, days[-1].item().year + 1)
    holidays = np.array(
        [f"{year:04}-{month:02}-{day:02}" for year in years for month, day in HOLIDAYS], "M8[D]"
    )
    # A holiday tells only where the file has the days around it.
    near = np.searchsorted(days, holidays + 8) - np.searchsorted(days, holidays - 7)
    holidays = holidays[np.is_busday(holidays) & (near >= 5) & (holidays > days[0]) & (holidays < days[-1])]
    traded = np.isin(holidays, days).sum()
    if len(holidays) >= 2 and traded <= 0.2 * len(holidays):
        return "korean"
    return "foreign" if traded > max(1, len(holidays) / 2) and len(days) < 0.99 * weekdays else "unknown"


def _funds_by_tick(sample: pl.DataFrame) -> dict[str, str]:
    """A fund trades in steps of 5 won at any price, so many of its prices end in 5 but not 25 or 75."""
    steps = sample.filter(_CLOSE >= 10_000).group_by("symbol").agg(
        fund=(pl.len() >= ENOUGH) & (_CLOSE % 5 == 0).all()
        & (((_CLOSE % 10 == 5) & (_CLOSE % 25 != 0)).mean() > 0.2)
    )  # fmt: skip
    return dict.fromkeys(steps.filter("fund")["symbol"], "etf")


def _named_instruments(prices: pl.DataFrame) -> dict[str, str]:
    """The symbols that are no ordinary stocks, by their code, name or board."""
    kinds = {}
    described = [name for name in ("name", "board") if name in prices.columns]
    rows = [{"symbol": symbol} for symbol in _symbols(prices)]
    if described:
        rows = prices.group_by("symbol").agg(pl.col(described).cast(pl.String).drop_nulls().last()).to_dicts()
    for row in rows:
        symbol, name, board = row["symbol"], row.get("name") or row["symbol"], row.get("board") or ""
        if re.search("(?i)KONEX|KNX|코넥스", board):
            kinds[symbol] = "konex"
        elif symbol in _KNOWN_FUNDS:
            kinds[symbol] = _KNOWN_FUNDS[symbol]
        elif _FUND.search(name) or _FUND.search(board):
            times = "_3x" if re.search("(?i)3X", name) else "_2x" * bool(re.search("(?i)2X|레버리지", name))
            kinds[symbol] = f"etf{times}"
    return kinds


def _restated(stocks: pl.DataFrame, prices: pl.DataFrame) -> bool:
    """Real prices that no one could have traded at. Made-up ones miss the ticks too, and keep no holidays."""
    telling = stocks.filter((_TICK > 1) | ~_ON_TICK).select(_ON_TICK).to_series()
    on, off = int(telling.sum()), int((~telling).sum())
    if off < max(ENOUGH, 1e-3 * on):
        return False
    return on >= max(5 * ENOUGH, off) or _calendar(prices) == "korean"
