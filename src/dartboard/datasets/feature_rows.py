"""Features and inputs for some of the bars."""

from collections.abc import Callable

import numpy as np
import polars as pl

from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features import FeatureSet, inputs
from dartboard.features.evaluation import Sources
from dartboard.features.filings import filing_totals, is_of_filings
from dartboard.features.formulas import define
from dartboard.features.naming import IS, written
from dartboard.labels.lexicon import Lexicon
from dartboard.workspace import conf_path


def features_at(features: Callable[..., pl.DataFrame], data: Data, rows: np.ndarray) -> pl.DataFrame:
    """The features of these `rows` of `data.bars`, in ascending order. `data.origins` then tells of them.

    They are computed from all bars, so that a market-wide feature does not depend on which rows were chosen.
    """
    if not isinstance(features, FeatureSet):
        return features(data.bars, _fundamentals(features, data))[rows]
    table, data.origins = features.with_origins(_sources(features, data), _marked(data, rows))
    return table


def input_at(name: str, data: Data, rows: np.ndarray) -> pl.Series:
    """One input or formula on some of the bars, as it was known at each one's close.

    Parameters
    ----------
    name
        Whatever a formula may read, such as `sector`, `reports.equity` or `market_cap`; or a whole formula.
    data
        The prices, and any tables.
    rows
        Numbers of rows of `data.bars`, in any order.

    Returns
    -------
    polars.Series
        A value for each of `rows`: strings for a column of categories, and otherwise floats. Null where it
        is not known.

    Examples
    --------
    >>> prices = pl.DataFrame({"date": "2024-01-02", "code": ["000660", "005930"], "close": [142400, 79600]})
    >>> sectors = pl.DataFrame({"code": ["005930", "000660"], "sector": ["Phones", "Chips"]})
    >>> input_at("sector", Data(prices=prices, tables={"sectors": sectors}), np.array([1, 0])).to_list()
    ['Phones', 'Chips']
    """
    if not name.isidentifier() and any(name in data.tables[own].columns for own in data.tables.given):
        name = written(name)
    features = FeatureSet(extra={name: name})
    sources, term = _sources(features, data), define(name, name)
    if (
        term.function is None
        and IS not in (read := term.arguments[0])
        and sources.categories(read) is not None
    ):
        return sources.column(sources.columns({read})[0], read).gather(rows).cast(pl.String).alias(name)
    values = features.with_origins(sources, _marked(data, rows), unnamed=False)[0][name]
    return values.cast(pl.Float64).gather(np.unique(rows, return_inverse=True)[1])


def _marked(data: Data, rows: np.ndarray) -> np.ndarray:
    keep = np.zeros(data.bars.height, bool)
    keep[rows] = True
    return keep


def _sources(features: FeatureSet, data: Data) -> Sources:
    bars, fundamentals, names = data.bars, _fundamentals(features, data), features.sources
    tables = data.tables.for_formulas(features.own_sources - inputs.available(bars, fundamentals))
    of_filings = set(filter(is_of_filings, names))
    if of_filings and (data.has("filings") or "filings" in features.sets):  # That set asks for them.
        _check_shared(data, "filings", data.filings["symbol"].drop_nulls())
        tables["filings"] = filing_totals(data.filings, of_filings, Lexicon(conf_path("lexicon")))
    return Sources(bars, fundamentals, tables, features.expiry_days)


def _fundamentals(features: Callable[..., pl.DataFrame], data: Data) -> pl.DataFrame | None:
    fundamentals = data.fundamentals if getattr(features, "needs_fundamentals", False) else None
    if fundamentals is not None:
        _check_shared(data, "fundamentals", fundamentals["symbol"])
    return fundamentals


def _check_shared(data: Data, table: str, symbols: pl.Series) -> None:
    if len(symbols) and not data.bars["symbol"].is_in(symbols.unique().implode()).any():
        raise DartboardError(
            f"data.prices and data.{table} share no symbol: they begin with {data.bars['symbol'][0]} "
            f"and {symbols[0]}. Give both the stock's code, in a column or in the file's name."
        )
