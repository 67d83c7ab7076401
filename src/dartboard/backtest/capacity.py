"""How much money there is to invest, and how much of it a bar can take."""

import re
from collections import Counter
from collections.abc import Iterable

import polars as pl

from dartboard.market.rules import Market

CAPITAL = {"krx": 100_000_000.0, "other": 10_000.0}
"""By market: won, and the prices' own currency, which is taken to be worth about a dollar."""
COIN_CAPITAL = {"won": 10_000_000.0, "bitcoin": 0.1, "dollars": 10_000.0}
"""By what the coins are priced in."""
INDEX = r"^(\^.+|KOSPI ?(200)?|KOSDAQ ?(150)?|KS11|KQ11|KS200|SP500|코스피 ?(200)?|코스닥 ?(150)?)$"
"""An index's volume counts its members' shares, so its level times that volume is no amount of money."""
TOO_MUCH = {"won": 1e14, "bitcoin": 1e7, "dollars": 1e11}
"""More than any coin trades in a usual bar."""


def default_capital(market: Market, symbols: Iterable[str]) -> float:
    """The money that a backtest invests when `backtest.capital` is null.

    Parameters
    ----------
    market
        Whose default to take.
    symbols
        For coins, these tell which currency the prices are in.

    Returns
    -------
    float
        In the prices' currency.

    Examples
    --------
    >>> from dartboard.market.rules import MARKETS
    >>> default_capital(MARKETS["crypto"], ["KRW-BTC"]), default_capital(MARKETS["crypto"], ["BTCUSDT"])
    (10000000.0, 10000.0)
    """
    if market.name != "crypto":
        return CAPITAL.get(market.name, CAPITAL["other"])
    return COIN_CAPITAL[Counter(map(_currency, sorted(symbols))).most_common(1)[0][0]]


def traded_value(bars: pl.DataFrame, market: Market) -> pl.Series:
    """The money that changed hands in each bar, or null where the file does not tell.

    Parameters
    ----------
    bars
        From `clean_prices`. Its `value` is used where it has one, else the close times the volume.
    market
        Only a coin's volume is ever taken to be money already.

    Returns
    -------
    polars.Series
        A bar whose price moved though no volume is recorded takes the symbol's last recorded value.

    Examples
    --------
    >>> from dartboard.market.rules import MARKETS
    >>> bars = pl.DataFrame({"symbol": "A", "high": 11, "low": [9, 9, 9, 11], "close": 11.0})
    >>> traded_value(bars.with_columns(volume=pl.Series([0, 5, 0, 0])), MARKETS["other"]).to_list()
    [None, 55.0, 55.0, 0.0]
    """
    symbol, volume = pl.col("symbol"), pl.col("volume").fill_nan(None)
    value = pl.col("close") * volume
    if market.name == "crypto":
        value = pl.when(symbol.is_in(_volume_is_money(bars))).then(volume).otherwise(value)
    if "value" in bars.columns:
        value = pl.when(pl.col("value").fill_nan(None) > 0).then("value").otherwise(value)
    values = bars.select(value).to_series()
    names = bars["symbol"].rle().struct.field("value")
    indices = names.filter(names.str.to_uppercase().str.contains(INDEX))
    if indices.is_empty() and (values > 0).fill_null(False).all():
        return values
    value = pl.when(~symbol.is_in(indices.implode()), pl.lit(values) > 0).then(values)
    table = bars.select(
        "symbol", value=value, idle=(values == 0) & ~(pl.col("high") > pl.col("low")).fill_null(False)
    )
    last = pl.col("value").forward_fill().over("symbol")
    return table.select(pl.when(pl.col("idle"), last.is_not_null()).then(0.0).otherwise(last)).to_series()


def _currency(symbol: str) -> str:
    name = symbol.upper()
    if re.search("KRW|[가-힣]", name):
        return "won"
    in_bitcoin = re.fullmatch(r"BTC-(?!USD|EUR|JPY|GBP|BUSD).+|(?!USD|EUR).{2,}BTC", name)
    return "bitcoin" if in_bitcoin else "dollars"


def _volume_is_money(bars: pl.DataFrame) -> list[str]:
    """Exchanges count coins, and Yahoo whole sums of money. `clean_prices` knows those with market caps."""
    volume = pl.col("volume").filter(pl.col("volume") > 0)
    evidence = bars.group_by("symbol").agg(
        buys_a_coin=volume.median() > pl.col("close").median(),
        whole=(volume == volume.round()).all(),
        usual=(pl.col("close") * pl.col("volume")).median().fill_null(0),
    )
    money = []
    for symbol, buys_a_coin, whole, usual in evidence.rows():
        yahoos = whole and re.fullmatch(r"(?i)(?!KRW-|USDT-).+-(USD|EUR|KRW)", symbol)
        if buys_a_coin and (yahoos or usual > TOO_MUCH[_currency(symbol)]):
            money.append(symbol)
    return money
