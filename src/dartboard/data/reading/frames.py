"""A pandas or Polars frame as a sheet, which then takes the path that a file's sheets take."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.header import find_header
from dartboard.data.reading.sheet import Sheet, numbered
from dartboard.data.reading.times import looks_like_time
from dartboard.errors import DartboardError

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = "pl.DataFrame | pl.LazyFrame | pd.DataFrame | pd.Series"
Source: TypeAlias = "str | Path | Frame"
FRAME = "the frame"
UNNAMED = "UNNAMED"
"""The symbol of a frame that names none."""


def is_path(source: object) -> TypeGuard[str | Path]:
    return isinstance(source, str) or hasattr(source, "__fspath__")


def place_of(source: Source) -> str:
    """What messages call a source."""
    return str(source) if is_path(source) else FRAME


def frame_sheet(frame: Any, known: frozenset[str]) -> Sheet:
    """Rows are numbered from 0, as `iloc` and Polars number them."""
    tickers: list[str] = []
    if isinstance(frame, pl.Series):
        frame = frame.to_frame()
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        cells = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
        names = cells.columns
    else:
        cells, names, tickers = _from_pandas(frame, known)
    if not names:
        raise DartboardError(f"{FRAME}: has no columns.")
    if not any(tickers):
        header = find_header([names], known)
        names, tickers = (header.names, header.tickers) if header.start else (names, [])
    return Sheet(FRAME, names, numbered(cells, 0), (UNNAMED, ""), tickers, "row")


def _from_pandas(frame: Any, known: frozenset[str]) -> tuple[pl.DataFrame, list[str], list[str]]:
    """The cells, with the index as their first columns; each column's name; and its ticker."""
    import pandas as pd

    if isinstance(frame, pd.Series):
        frame = frame.to_frame("close" if frame.name in (None, 0) else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise DartboardError(
            f"A {type(frame).__name__} is no table. Give a path, or a pandas or Polars frame. "
            "Join several frames with pd.concat, which takes a dict of them by symbol."
        )
    names, tickers = _labels(frame.columns, known)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    index = _index_columns(levels, names)
    values = [*(level for _, level in index), *(frame.iloc[:, i] for i in range(len(names)))]
    cells = pl.DataFrame({str(i): _series(pd.Series(column)) for i, column in enumerate(values)})
    return cells, [*(name for name, _ in index), *names], [*[""] * len(index), *tickers]


def _labels(labels: Any, known: frozenset[str]) -> tuple[list[str], list[str]]:
    """Of several levels of column labels, one names the fields and another the tickers."""
    levels = [[_label(label) for label in labels.get_level_values(i)] for i in range(labels.nlevels)]
    levels.sort(key=lambda level: -sum(not known.isdisjoint(columns.keys(name)) for name in level))
    names, *others = levels
    tickers = max(others, key=lambda level: len(set(level)), default=[""] * len(names))
    pairs = [(name, ticker) if name else (ticker, "") for name, ticker in zip(names, tickers, strict=True)]
    return [name for name, _ in pairs], [ticker for _, ticker in pairs]


def _label(label: Any) -> str:
    return "" if label is None or label != label else str(label).strip()


def _index_columns(levels: list[Any], names: list[str]) -> list[tuple[str, Any]]:
    """A level with no name holds dates, symbols, or row numbers, which are left out."""
    found = [(_label(level.name), level) for level in levels if _label(level.name) or _holds_times(level)]
    nameless = [level for level in levels if not _label(level.name) and not _holds_times(level)]
    words = [level for level in nameless if level.dtype.kind not in "iuf"]
    codes = words or (nameless if found else [])
    if codes and not columns.candidates([*names, *(name for name, _ in found)], columns.SYMBOLS["symbol"]):
        found.append(("symbol", codes[0]))
    return found


def _holds_times(level: Any) -> bool:
    return level.dtype.name.startswith("period") or any(looks_like_time(str(cell)) for cell in level[:3])


def _series(values: pd.Series) -> pl.Series:
    """A column's own type where Polars has one, and otherwise the text that a CSV file would hold."""
    import pandas as pd
    import pyarrow as pa

    if isinstance(values.dtype, pd.CategoricalDtype | pd.SparseDtype):
        values = pd.Series(values.to_numpy())
    if values.dtype.kind != "b" and not isinstance(values.dtype, pd.PeriodDtype | pd.IntervalDtype):
        try:
            return pl.Series(pl.from_pandas(values))
        except (pa.ArrowException, pl.exceptions.PolarsError, OverflowError, TypeError, ValueError):
            pass
    cells = zip(values, values.isna(), strict=True)
    return pl.Series([None if missing else str(cell) for cell, missing in cells], dtype=pl.String)
