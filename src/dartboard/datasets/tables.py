"""`data.tables`: the user's own tables, and the other columns of the price file."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from dartboard.data.reading.frames import is_path
from dartboard.data.reading.own import own_reading
from dartboard.data.reading.prices import OTHER, price_reading
from dartboard.data.reading.sessions import is_daily
from dartboard.data.resample import resample
from dartboard.data.stored import read_notes
from dartboard.errors import DartboardError, suggestion
from dartboard.features.as_of import KEYS, Table
from dartboard.features.naming import spelled

if TYPE_CHECKING:
    from dartboard.datasets.source import Data

OPTIONS = ("file", "lag_days", "expiry_days", "features")
RESERVED = ("prices", "filings", "fundamentals")
SCORE_DAYS = 31
"""For how long a model's score of an event counts by default."""
MAX_DAYS = 36_500
ENOUGH_GONE = 20
"""Stocks that disappear, to tell a list of survivors from one with a few gaps."""


class OwnTables:
    """Each is read on first use. `tables["flows"]` is a `Table`, and `given` has each one's settings."""

    def __init__(self, data: Data) -> None:
        self.data, self.given = data, table_settings(data.settings.get("tables"))
        self.loaded: dict[str, Table] = {}

    def __getitem__(self, name: str) -> Table:
        if name not in self.loaded:
            self.loaded[name] = self.checked(name, self._load(name))
        return self.loaded[name]

    def for_formulas(self, names: Collection[str]) -> dict[str, Table]:
        """All that were given and, as `prices`, those other columns of the price file that are in `names`."""
        tables = {name: self[name] for name in self.given}
        bare = [name.removeprefix("prices.") for name in names]
        if wanted := {header for name in bare for header in spelled(name, self.price_headers())}:
            if "prices" not in self.loaded or not wanted <= {*self.loaded["prices"].columns}:
                self.loaded["prices"] = self.checked("prices", self._price_columns(wanted))
            tables["prices"] = self.loaded["prices"]
        return tables

    def price_headers(self) -> list[str]:
        """Of the price file's columns that are no prices."""
        if "prices" in self.data.readings:
            return list(self.data.readings["prices"].ignored)
        return self.loaded["prices"].columns if "prices" in self.loaded else []

    def as_written(self, name: str, stocks: Collection[str] = ()) -> Table:
        """With no regard to the prices, and with the lag that its dates call for."""
        data, source = self.data, self.given[name]["file"]
        options = data.options("date_format", "decimal")
        reading = data.read(f"tables.{name}", source, own_reading, name=name, stocks=stocks, **options)
        notes = read_notes(Path(source).expanduser()) if is_path(source) else {}
        if reading.scores and is_path(source):
            data.caveats[f"table_{name}"] = (
                f"The scores in the table {name} are taken to come from models that had seen only the past."
            )
        events = reading.scores or notes.get("kind") == "events"
        return Table(
            with_categories(reading.table),
            notes.get("lag_days", reading.lag_days),
            SCORE_DAYS if events else None,
            kind="events" if events else "figures",
        )

    def checked(self, name: str, table: Table) -> Table:
        """Being in a table that was made later may itself tell which stocks survived."""
        said, rows = [self.data.caveats.get(f"table_{name}", "")], table.rows
        if "time" not in rows.columns:
            said.append(
                f"The table {name} has no dates, so what it says is taken to have been known all along."
            )
        if "symbol" in rows.columns and (lack := _survivors_only(rows, self.data.prices)):
            if "time" not in rows.columns:
                raise DartboardError(
                    f"data.tables.{name} {lack}, so a model would learn from it which stocks survive. Add "
                    "the delisted ones, or keep to those in the table with data.symbols."
                )
            said.append(f"The table {name} {lack}. If it was made of survivors, that is a leak.")
        if text := " ".join(filter(None, said)):
            self.data.caveats[f"table_{name}"] = text
        return table

    def described(self) -> dict[str, dict[str, Any]]:
        """Of each table that was read, what it takes to read a later edition in the same way."""
        return {
            name: {
                "keys": [key for key in KEYS if key in table.rows.columns],
                "columns": {column: table.categories(column) for column in table.columns},
                "lag_days": table.lag_days,
                "expiry_days": table.expiry_days,
                "fresh_days": table.pace,
                "kind": table.kind,
            }
            for name, table in self.loaded.items()
        }

    def _load(self, name: str) -> Table:
        if name not in self.given:
            raise DartboardError(f"This dataset needs a table. Set data.tables.{name} to a file or a folder.")
        data, given = self.data, self.given[name]
        stocks = data.prices["symbol"].unique(maintain_order=True)
        table = self.as_written(name, set(stocks))
        rows = table.rows
        if "symbol" in rows.columns and not rows["symbol"].is_in(stocks.implode()).any():
            raise DartboardError(
                f"data.prices and data.tables.{name} share no symbol: they begin with {stocks[0]} and "
                f"{rows['symbol'][0]}. Give both the stock's code."
            )
        if "time" not in rows.columns:
            for option in given.keys() & {"lag_days", "expiry_days"}:
                raise DartboardError(
                    f"data.tables.{name}.{option}: the table has no dates. Add a column date."
                )
        elif table.lag_days > 1 and "lag_days" not in given:
            data.caveats[f"table_{name}"] = (
                f"The dates of the table {name} name periods, so each row counts from {table.lag_days} days "
                f"after its date. data.tables.{name}.lag_days sets that."
            )
        table = replace(
            table, **{option: given[option] for option in given.keys() & {"lag_days", "expiry_days"}}
        )
        if "time" in rows.columns and not is_daily(data.bars["time"]):
            if table.lag_days == 0:  # Known by the close is after these bars.
                table = replace(table, lag_days=1)
            if "lag_days" not in given and (wait := _until_its_end(rows["time"], data.bars["time"])):
                table = replace(table, rows=rows.with_columns(pl.col("time") + wait))
                data.caveats[f"table_{name}"] = (
                    f"The times of the table {name} look like the starts of candles, so each row counts "
                    f"once its candle has ended. data.tables.{name}.lag_days=0 takes them as they stand."
                )
        if "features" in given:
            table = replace(table, features=tuple(_column(name, own, table) for own in given["features"]))
        return table

    def _price_columns(self, headers: set[str]) -> Table:
        """The file is read again, so that runs that use none of them do not pay for them."""
        data = self.data
        rows = self.with_others(headers)
        if (interval := data.settings.get("interval")) is not None:
            rows = resample(rows, interval)
        rows = rows.select("symbol", "time", pl.selectors.starts_with(OTHER))
        rows = rows.rename(lambda name: name.removeprefix(OTHER))
        return Table(with_categories(rows), lag_days=0, expiry_days=1, features=(), kind="events")

    def with_others(self, headers: Collection[str]) -> pl.DataFrame:
        """The whole price file, with these other columns of it."""
        data = self.data
        options = data.options("date_format", "timezone", "decimal", "stamps")
        source = data.settings["prices"]
        source = Path(source).expanduser() if is_path(source) else source
        return price_reading(source, data.symbols, others=headers, **options).table


def table_settings(tables: Any) -> dict[str, dict[str, Any]]:
    """Each table's settings, `file` among them, whether it was given as a file or as a mapping."""
    if not isinstance(tables, Mapping | None):
        raise DartboardError("data.tables takes tables by name, as in data.tables.flows=flows.csv.")
    found = {}
    for name, value in (tables or {}).items():
        if not re.fullmatch(r"[^\W\d]\w*", str(name)) or name in RESERVED:
            raise DartboardError(
                f"data.tables.{name}: choose a name of letters, digits and underscores that begins with a "
                f"letter, other than {', '.join(RESERVED)}."
            )
        options = value if isinstance(value, Mapping) else {"file": value}
        if "file" in options and options["file"] is None:
            continue
        options = {option: setting for option, setting in options.items() if setting is not None}
        for option in options.keys() - set(OPTIONS):
            raise DartboardError(
                f"data.tables.{name}.{option} is not a setting. {suggestion(option, list(OPTIONS))}"
            )
        if "file" not in options or (isinstance(options["file"], str) and not options["file"].strip()):
            raise DartboardError(f"data.tables.{name} has no file. Set it to a file or a folder.")
        for option, least in (("lag_days", 0), ("expiry_days", 1)):
            if type(days := options.get(option, least)) is not int or not least <= days <= MAX_DAYS:
                raise DartboardError(
                    f"data.tables.{name}.{option}={days}: give whole days, from {least} to {MAX_DAYS:,}."
                )
        if not isinstance(options.get("features", []), list | tuple):
            options["features"] = [options["features"]]
        found[name] = options
    return dict(sorted(found.items()))


def with_categories(rows: pl.DataFrame, first: Mapping[str, list[str]] | None = None) -> pl.DataFrame:
    """Words as `Enum`s, in the order of their first dates, so that later rows renumber none."""
    worded = [name for name, kind in rows.schema.items() if kind in (pl.String, pl.Enum) and name != "symbol"]

    columns = []
    for name in worded:
        words = rows[name].cast(pl.String)
        dates = pl.DataFrame(
            {"word": words, "time": rows["time"] if "time" in rows.columns else 0}
        ).drop_nulls()
        seen = dates.group_by("word").min().sort("time", "word")["word"]
        columns.append(words.cast(pl.Enum(list(dict.fromkeys([*(first or {}).get(name, ()), *seen])))))
    return rows.with_columns(columns)


def _until_its_end(times: pl.Series, bar_times: pl.Series) -> timedelta:
    """For rows at regular times within the day: from each to the start of the last bar within its step."""
    steps = [own.unique().sort().diff().drop_nulls() for own in (times, bar_times)]
    if is_daily(times) or min(map(len, steps)) < 2:
        return timedelta(0)
    step, bar = (own.mode().min() for own in steps)
    assert isinstance(step, timedelta) and isinstance(bar, timedelta)
    regular = step < timedelta(days=1) and (steps[0] == step).to_numpy().mean() > 0.5
    return max(step - bar, timedelta(0)) if regular else timedelta(0)


def _column(name: str, wanted: Any, table: Table) -> str:
    if not (found := spelled(str(wanted), table.columns)):
        hint = suggestion(str(wanted), table.columns)
        raise DartboardError(f"data.tables.{name}.features: there is no column {wanted}. {hint}")
    return found[0]


def _survivors_only(rows: pl.DataFrame, prices: pl.DataFrame) -> str:
    """How the table falls short, if it has most of the stocks that last and few of those that disappear."""
    ends = prices.group_by("symbol").agg(pl.col("time").max())
    stocks = ends.select(
        gone=pl.col("time") < pl.col("time").max().dt.offset_by("-30d"),
        lacking=~pl.col("symbol").is_in(rows["symbol"].unique().implode()),
    )
    gone, others = (stocks.filter(gone=side)["lacking"].to_numpy() for side in (True, False))
    if len(gone) < ENOUGH_GONE or gone.mean() < 0.5 or gone.mean() < 2 * others.mean():
        return ""
    return f"lacks {gone.mean():.0%} of the stocks that disappear, and {others.mean():.0%} of the others"


def scores_table(name: str, predictions: pl.DataFrame, chronological: bool) -> pl.DataFrame:
    """Of a run's predictions, all that another model may read."""
    if not chronological or predictions["known_at"].has_nulls() or predictions["symbol"].has_nulls():
        raise DartboardError(
            f"data.tables.{name}: scores need a stock and a date, and a model that learnt from the past "
            "alone. Give a run on filings with validation=wfv, rwfv or holdout."
        )
    return predictions.select("sample_id", "symbol", "known_at", "score")
