"""The tables that a dataset is built from: the user's files, or the embedded data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from dartboard.data.embedded import sp500
from dartboard.data.reading.filings import filings_reading
from dartboard.data.reading.frames import is_path
from dartboard.data.reading.fundamentals import fundamentals_reading
from dartboard.data.reading.labels import labels_reading
from dartboard.data.reading.prices import price_reading
from dartboard.data.reading.symbol_lists import symbol_list
from dartboard.data.reading.table import Reading
from dartboard.data.reading.texts import texts_reading
from dartboard.data.resample import resample
from dartboard.data.simulation import simulate
from dartboard.data.stored import read_notes
from dartboard.datasets.tables import OwnTables
from dartboard.errors import DartboardError, suggestion
from dartboard.features.feature_set import Origins
from dartboard.labels.own import how_taken, own_labels
from dartboard.labels.rules import apply_rule
from dartboard.market.evidence import fitted, market_of
from dartboard.market.faults import clean_prices, with_adj_close
from dartboard.market.made_up import refuse_made_up
from dartboard.market.rules import Market, infer_market, market_named
from dartboard.market.survivors import chosen_late
from dartboard.times import parse_time

R = TypeVar("R", bound=Reading)
MARKET_TABLES = ("prices", "filings", "fundamentals")
TABLES = (*MARKET_TABLES, "texts", "index")
READING_SETTINGS = (
    "bodies",
    "date_format",
    "timezone",
    "decimal",
    "stamps",
    "text_column",
    "label_column",
    "time_column",
    "reporting_lag",
)
FOR_PRICES = ("date_format", "timezone", "decimal", "stamps")
SETTINGS = (
    *TABLES,
    *READING_SETTINGS,
    "tables",
    "labels",
    "label_days",
    "symbols",
    "start",
    "end",
    "interval",
    "market",
    "instruments",
    "embedded",
    "simulation",
)


class Data:
    """The tables that a dataset is built from. Each is read on first use.

    Embedded data stands in only when no prices, filings, fundamentals or texts are given, so that real and
    simulated tables never mix.

    Parameters
    ----------
    **settings
        The `data.*` settings, with None for one that is unset. Each of `prices`, `filings`, `fundamentals`,
        `texts` and `index` is a file, a folder, or a pandas or Polars frame, and is read as `read_prices` and
        its relatives read it. `symbols`, `start` and `end` choose rows, `interval` makes coarser bars, and
        `market` says whose rules apply. `tables` maps names to tables of the user's own. A setting that is
        not known is refused.

    Attributes
    ----------
    used
        The source of each table read so far: its path, or the table itself.
    readings
        How each of the user's tables was read: its columns, and any sign of its market.
    dropped
        How many rows were left out as no data, by reason.
    tables
        The user's own tables, by name.
    origins
        Where the features that were last built came from.
    caveats
        What a run should say of how its tables were taken, by topic.

    Examples
    --------
    >>> frame = pl.DataFrame({"Date": ["2024-01-03", "2024-01-02"], "Code": 5930, "Close": [77000, 79600]})
    >>> Data(prices=frame, start="2024-01-03").prices.select("symbol", "close").rows()
    [('005930', 77000.0)]
    """

    def __init__(self, **settings: Any) -> None:
        _check(settings)
        self.settings = {name: value for name, value in settings.items() if value is not None}
        self.used: dict[str, Path | pl.DataFrame] = {}
        self.readings: dict[str, Reading] = {}
        self.dropped: dict[str, int] = {}
        self.simulated = False
        self.tables = OwnTables(self)
        self.origins = Origins()
        self.caveats: dict[str, str] = {}

    def has(self, table: str) -> bool:
        return table in self.settings or table in self._embedded_names

    @cached_property
    def prices(self) -> pl.DataFrame:
        options = self.options(*FOR_PRICES)
        return self._table("prices", price_reading, symbols=self.symbols, **options)

    @cached_property
    def filings(self) -> pl.DataFrame:
        return self._table("filings", filings_reading, **self.options("bodies", "date_format"))

    @cached_property
    def fundamentals(self) -> pl.DataFrame | None:
        if not self.has("fundamentals"):
            return None
        options = self.options("date_format", "decimal", "reporting_lag")
        return self._table("fundamentals", fundamentals_reading, **options)

    @cached_property
    def texts(self) -> pl.DataFrame:
        options = self.options("text_column", "label_column", "time_column", "date_format")
        return self._table("texts", texts_reading, **options)

    @cached_property
    def index(self) -> pl.DataFrame | None:
        if not self.has("index"):
            return None
        return self._table("index", price_reading, **self.options(*FOR_PRICES))

    @cached_property
    def given_labels(self) -> pl.DataFrame:
        """The user's own file of labels, as it was read."""
        return self.read(
            "labels", self.settings["labels"], labels_reading, **self.options("date_format")
        ).table

    @cached_property
    def symbols(self) -> list[str] | None:
        chosen = self.settings.get("symbols")
        return None if chosen is None else symbol_list(chosen)

    @cached_property
    def market(self) -> Market:
        """`data.market` or the one that the prices show, with the rules for each of their instruments."""
        return self._market()

    @cached_property
    def bars(self) -> pl.DataFrame:
        """Prices with halts and faults marked, at `data.interval`."""
        prices, market = self.prices, self.market
        refuse_made_up(prices)
        if (interval := self.settings.get("interval")) is not None:
            prices = resample(with_adj_close(prices, market), interval)
        return clean_prices(prices, market)

    @cached_property
    def chosen_late(self) -> bool:
        """Whether so few stocks are delisted that they may have been chosen with hindsight."""
        return chosen_late(self.bars)

    def _market(self, default: Market | None = None) -> Market:
        named = market_named(self.settings["market"]) if "market" in self.settings else None
        if not self.has("prices"):
            return named or infer_market(self.filings["symbol"].drop_nulls().unique())
        prices, korean_file = self.prices, False
        if (reading := self.readings.get("prices")) is not None:  # Rows outside the dates are evidence too.
            prices, korean_file = reading.table, bool(getattr(reading, "korean", None))
        market = named or market_of(prices, default, korean_file=korean_file)
        market = fitted(market.with_instruments(self._instruments(market)), prices)
        source = self.used.get("prices")
        from_naver = isinstance(source, Path) and read_notes(source).get("source") == "Naver"
        return replace(market, restated=True) if from_naver else market

    def _instruments(self, market: Market) -> dict[str, str]:
        """Each symbol's kind, as `data.instruments` gives it: one kind for all, or symbols by kind."""
        given = self.settings.get("instruments", {})
        if given and market.name != "krx":
            raise DartboardError(
                "data.instruments names kinds of Korean instrument. Set data.market=krx too."
            )
        if not isinstance(given, Mapping):
            return dict.fromkeys(self.prices["symbol"].unique(), str(given))
        return {symbol: kind for kind, symbols in given.items() for symbol in symbol_list(symbols)}

    def labels(self, label: Any, one: str = "Up") -> pl.DataFrame:
        """The labels of `data.labels` if it is set, else the rule's, for every filing.

        In a file of the user's that holds only 1 and 0, a 1 is the label `one`.
        """
        if (source := self.settings.get("labels")) is not None:
            stored = is_path(source) and read_notes(path := Path(source).expanduser())
            if stored and "left_out" in (table := pl.read_parquet(path.read_bytes())).columns:
                self.used["labels"] = path
                return table
            days = self.settings.get("label_days")
            labels = own_labels(self.given_labels, self.filings, days, one)
            if assumed := how_taken(self.given_labels, days, one):
                self.caveats["labels"] = assumed
            return labels
        self.used["labels"] = labels = self.apply(label, self.filings)
        return labels

    def apply(self, label: Any, filings: pl.DataFrame) -> pl.DataFrame:
        """Call a label rule with the prices that it needs or, if it does not say, with any there are."""
        priced = getattr(label, "needs_prices", self.has("prices"))
        if getattr(label, "needs_prices", False) and filings["symbol"].is_null().all():
            raise DartboardError("The filings have no stock codes to find prices by. Add a column 종목코드.")
        index = {"index": self.index} if getattr(label, "needs_index", False) else {}
        return apply_rule(label, filings, self.bars if priced else None, **index)

    def options(self, *names: str) -> dict[str, Any]:
        return {name: self.settings[name] for name in names if name in self.settings}

    def read(self, name: str, source: Any, reader: Callable[..., R], /, **options: Any) -> R:
        """Read a file, a folder or a frame, and note it under `name` as an input."""
        source = str(source) if isinstance(source, int) else source  # YAML's reading of a folder called 2024
        path = Path(source).expanduser() if is_path(source) else None
        self.readings[name] = reading = reader(path or source, **options)
        self.used[name] = path or reading.table
        self.dropped |= {f"{name} {reason}": count for reason, count in reading.dropped.items()}
        self.simulated |= path is not None and read_notes(path).get("simulated", False)
        return reading

    def _table(self, name: str, read: Any, **options: Any) -> pl.DataFrame:
        if (source := self.settings.get(name)) is None:
            self.used[name] = table = self._embedded(name)
        else:
            table = self.read(name, source, read, **options).table
        selected = table.filter(True, *self._conditions(name, table.columns))
        if selected.is_empty():
            raise DartboardError(f"No row of the {name} is within data.symbols, data.start and data.end.")
        return selected

    def _conditions(self, name: str, columns: list[str]) -> list[pl.Expr]:
        conditions = []
        if self.symbols is not None and name in MARKET_TABLES:
            conditions.append(pl.col("symbol").is_in(self.symbols))
        # Figures published before the start still apply after it.
        if "time" in columns and "start" in self.settings and name != "fundamentals":
            start = parse_time(self.settings["start"], "data.start")
            conditions.append(pl.col("time") >= start.astype("datetime64[us]").item())
        if "time" in columns and "end" in self.settings:
            end = parse_time(self.settings["end"], "data.end") + 1  # Past the whole day, month or year named.
            conditions.append(pl.col("time") < end.astype("datetime64[us]").item())
        return conditions

    @property
    def _embedded_names(self) -> tuple[str, ...]:
        if any(name in self.settings for name in (*MARKET_TABLES, "texts")):
            return ()
        return ("prices",) if self.settings.get("embedded") == "sp500" else (*MARKET_TABLES, "texts")

    def _embedded(self, name: str) -> pl.DataFrame:
        if name not in self._embedded_names:
            raise DartboardError(f"This dataset needs {name}. Set data.{name} to a file or a folder.")
        if (embedded := self.settings.get("embedded", "simulated")) == "sp500":
            return sp500()
        if embedded != "simulated":
            raise DartboardError(f"data.embedded={embedded} is not known. Choose simulated or sp500.")
        self.simulated = True
        if name == "texts":
            return self._simulation.filings.select(text="body", label="category", time="time").drop_nulls()
        return getattr(self._simulation, name)

    @cached_property
    def _simulation(self) -> Any:
        return simulate(**{k: v for k, v in self.settings.get("simulation", {}).items() if v is not None})


def _check(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        if name not in SETTINGS:
            raise DartboardError(f"data.{name} is not a setting. {suggestion(name, list(SETTINGS))}")
        if name in (*TABLES, "bodies", "labels") and isinstance(value, str) and not value.strip():
            raise DartboardError(f"data.{name} is empty. Name a file or a folder, or set it to null.")
        if name == "bodies" and hasattr(value, "shape"):
            raise DartboardError(
                f"data.{name} takes a path, and no frame. Save it, and give the file's name."
            )
