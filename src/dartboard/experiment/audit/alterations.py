"""The same past with another future: the tables after a cut, changed or removed."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl

from dartboard.data.resample import resample
from dartboard.datasets.source import TABLES, Data
from dartboard.features.as_of import KEYS, Table
from dartboard.market.faults import clean_prices
from dartboard.market.layout import calendar_of
from dartboard.market.rules import MARKETS

ORDINARY = 0.09
"""The largest log move that is redrawn, or drawn. It is inside every price limit."""
NEAR_ROWS = 200_000
"""Of a long future, so many prices are changed. Whatever reads later ones shows when they are removed."""
_LEVELS = ("open", "high", "low", "close", "adj_close", "market_cap", "value")
_WORDS = ("title", "body", "text")


class AlteredData:
    """Makes `Data` that agrees with `data` up to a cut. `used` names the tables that the dataset reads."""

    def __init__(self, data: Data, used: Collection[str]) -> None:
        self.tables: dict[str, pl.DataFrame] = {name: getattr(data, name) for name in TABLES if name in used}
        if "time" in self.tables.get("texts", ()):
            # A text is known by its line, which removing later ones must not change.
            self.tables["texts"] = self.tables["texts"].sort("time", maintain_order=True)
        self.own, self._readings = data.tables.loaded, data.readings
        """The user's own tables, once samples have been built on `same()`."""
        self._settings, self._bar_times = data.settings, None
        self._market = data.market if {"prices", "filings"} & self.tables.keys() else MARKETS["other"]
        if "prices" in self.tables and "interval" in data.settings:
            self._bar_times = resample(self.tables["prices"], data.settings["interval"])["time"].unique()
        self._chosen_late = vars(data).get("chosen_late")
        self._bars: dict[str, pl.DataFrame] = {}
        if "prices" in self.tables and "interval" not in data.settings and "bars" in vars(data):
            self._bars["prices"] = data.bars

    def same(self) -> Data:
        return self._data({})

    def removed(self, cut: datetime) -> Data:
        """The data as it stood at `cut`."""
        return self._data(
            {name: table.filter(~self._later(name, cut)) for name, table in self.tables.items()},
            {name: _until(own, cut) for name, own in self.own.items()},
        )

    def changed(self, cut: datetime, end: datetime = datetime.max) -> Data:
        """The same rows up to `end`, with other values after `cut`."""
        rng, tables = np.random.default_rng(0), {}
        for name, table in self.tables.items():
            kept = ~self._later(name, end)
            later = self._later(name, cut) & kept
            if name in ("prices", "index"):
                rows = np.flatnonzero(later)
                new = other_prices(table[rows], _moves(self._cleaned(name), rows), rng)
                tables[name] = _with_rows(table.filter(kept), np.flatnonzero(later[kept]), new)
            elif name == "fundamentals":
                tables[name] = _other_figures(table, later, rng).filter(kept)
            else:
                tables[name] = _other_words(table, later, rng).filter(kept)
        own = {name: _until(_other_table(own, cut, rng), end) for name, own in self.own.items()}
        return self._data(tables, own)

    def far_from(self, cut: datetime) -> datetime:
        """The time by which `NEAR_ROWS` prices have followed `cut`, if so many do."""
        if "prices" not in self.tables:
            return datetime.max
        instants, so_far = self._price_counts
        before = so_far[instants.search_sorted(cut, "right")]
        place = int(np.searchsorted(so_far, before + NEAR_ROWS))
        return instants[place - 1] if place < len(instants) else datetime.max

    @cached_property
    def _price_counts(self) -> tuple[pl.Series, np.ndarray]:
        """The instants, and how many prices come before each."""
        calendar = calendar_of(self.tables["prices"])
        return calendar.instants, np.append(0, np.bincount(calendar.positions).cumsum())

    def _cleaned(self, name: str) -> pl.DataFrame:
        if name not in self._bars:
            market = self._market if name == "prices" else MARKETS["other"]
            self._bars[name] = clean_prices(self.tables[name], market)
        return self._bars[name]

    def relabelled(self) -> Data:
        """The texts, with their labels dealt out anew."""
        texts = self.tables["texts"]
        labels = _dealt(texts["label"], texts["label"].is_not_null().to_numpy(), np.random.default_rng(0))
        return self._data({"texts": texts.with_columns(labels)})

    def _later(self, name: str, cut: datetime) -> np.ndarray:
        table = self.tables[name]
        if "time" not in table.columns or cut == datetime.max:
            return np.zeros(table.height, bool)
        if name == "prices" and self._bar_times is not None:
            # A resampled bar bears its start, and is made of the finer bars up to the next one.
            following = self._bar_times.filter(self._bar_times > cut)
            return (table["time"] >= (datetime.max if following.is_empty() else following.min())).to_numpy()
        return (table["time"] > cut).fill_null(False).to_numpy()

    def _data(self, tables: dict[str, pl.DataFrame], own: dict[str, Table] | None = None) -> Data:
        data = Data(**self._settings)
        data.readings, data.tables.loaded = dict(self._readings), self.own if own is None else own
        data.market = self._market  # Fewer symbols might suggest another.
        if self._chosen_late is not None:  # It is of the whole panel too, and only chooses baselines.
            data.chosen_late = self._chosen_late
        for name, table in (self.tables | tables).items():
            setattr(data, name, table)
        return data


def _moves(bars: pl.DataFrame, rows: np.ndarray) -> np.ndarray:
    """The log move to each of `rows`. NaN at a symbol's first bar, a halt or an adjustment."""
    bars = bars.select("symbol", "close", "factor", "traded")
    now, before = bars[rows], bars[np.maximum(rows - 1, 0)]
    plain = (now["symbol"] == before["symbol"]) & (now["factor"] == before["factor"]) & now["traded"]
    return np.where(plain.to_numpy() & (rows > 0), (now["close"] / before["close"]).log().to_numpy(), np.nan)


def other_prices(prices: pl.DataFrame, move: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
    """Each ordinary `move` is reversed and given a new size, in a bar of a new shape and volume.

    Halts, splits and large moves stay as they are, so the market's rules find the same faults as before.
    """
    ordinary = np.abs(move) < ORDINARY
    usual = np.median(np.abs(move[ordinary])) if ordinary.any() else 0
    size = np.minimum((usual or 1e-3) * rng.lognormal(0, 1, (3, prices.height)), ORDINARY)
    new_move = np.where(move > 0, -size[0], size[0])

    scale = pl.Series(np.where(ordinary, new_move - move, 0)).alias("scale")
    scale = prices.select("symbol", scale).select(pl.col("scale").cum_sum().over("symbol").exp()).to_series()
    activity = pl.Series(rng.lognormal(0, 0.7, prices.height))
    gap = rng.random(prices.height) * new_move
    shape = {
        "open": -gap,
        "high": np.maximum(-gap, 0) + size[1] / 2,
        "low": np.minimum(-gap, 0) - size[2] / 2,
    }
    columns = set(prices.columns)
    return (
        prices.with_columns(
            pl.col(columns.intersection(_LEVELS)) * scale,
            pl.col(columns & {"base_price"})
            * scale
            / pl.Series(np.exp(np.where(ordinary, new_move - move, 0))),
        )
        .with_columns(
            pl.when(pl.Series(ordinary) & (pl.col(name) > 0))
            .then(pl.col("close") * pl.Series(np.exp(offset)))
            .otherwise(name)
            .alias(name)
            for name, offset in shape.items()
        )
        .with_columns(pl.col(columns & {"volume", "value"}) * activity)
    )


def _with_rows(prices: pl.DataFrame, rows: np.ndarray, new: pl.DataFrame) -> pl.DataFrame:
    """All of Adj Close is rescaled too, as by a later dividend. Whole numbers stay whole, and so noisy."""
    names = {*_LEVELS, "base_price", "volume"}.intersection(prices.columns)
    changed = prices.with_columns(
        prices[name].cast(new[name].dtype).scatter(rows, new[name]) for name in names
    )
    if "adj_close" not in names:
        return changed
    adjusted = pl.col("adj_close")
    return changed.with_columns(adjusted.round() if (prices["adj_close"] % 1 == 0).all() else adjusted / 2)


def _other_figures(table: pl.DataFrame, later: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
    return table.with_columns(
        pl.col(name) * pl.Series(np.where(later, rng.lognormal(0, 1, table.height), 1))
        for name in table.columns
        if name not in KEYS
    )


def _unpublished(table: Table, cut: datetime) -> np.ndarray:
    if "time" not in table.rows.columns or cut == datetime.max:
        return np.zeros(table.rows.height, bool)
    return table.rows.select(table.public > cut).to_series().to_numpy()


def _until(table: Table, cut: datetime) -> Table:
    return replace(table, rows=table.rows.filter(~_unpublished(table, cut)))


def _other_table(table: Table, cut: datetime, rng: np.random.Generator) -> Table:
    """Later rows swap their values, blanks too, and numbers are then moved, so that even a 0 changes."""
    later, columns = _unpublished(table, cut), []
    for name in table.columns:
        values = _dealt(table.rows[name], later, rng)
        if table.categories(name) is None:
            values = values.zip_with(
                pl.Series(~later), (values + 1) * pl.Series(rng.lognormal(0, 1, len(later)))
            )
        columns.append(values)
    return replace(table, rows=table.rows.with_columns(columns))


def _other_words(table: pl.DataFrame, later: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
    """Later rows swap their contents. Every text also gains a word, since many titles are alike."""
    names = [name for name in (*_WORDS, "category", "label") if name in table.columns]
    ending = pl.when(pl.Series(later)).then(pl.lit(" 변경됨")).otherwise(pl.lit(""))
    return table.with_columns(_dealt(table[name], later, rng) for name in names).with_columns(
        pl.col(name).cast(pl.String) + ending for name in names if name in _WORDS
    )


def _dealt(column: pl.Series, among: np.ndarray, rng: np.random.Generator) -> pl.Series:
    order = np.arange(len(column))
    order[among] = rng.permutation(order[among])
    return column.gather(order)
