"""Cells under a header, which remember where they came from so that errors can say."""

from dataclasses import dataclass, field
from typing import NoReturn

import polars as pl

from dartboard.errors import DartboardError

Rows = list[list[str]]


@dataclass(frozen=True)
class Sheet:
    place: str
    header: list[str]
    cells: pl.DataFrame
    """A column per name in the header, called "0", "1" and so on, and `line`."""
    names: tuple[str, ...] = ()
    """What its worksheet, file and folder are called, nearest first."""
    tickers: list[str] = field(default_factory=list)
    """The symbol that the header gives each column, if it does."""
    unit: str = "line"
    separator: str = ""
    stored: bool = False
    """Whether dartboard wrote it, so that it has been through the reader's repairs already."""
    was_wide: bool = False
    """If so, its columns are now the date, the symbol and then the items."""

    @property
    def is_standard(self) -> bool:
        """Whether it is laid out as dartboard's own tables are, whose columns mean what their names do."""
        return self.header[:2] == ["symbol", "time"] and not self.was_wide

    def column(self, position: int) -> "Column":
        return Column(self, self.header[position] or f"#{position + 1}", self.cells[str(position)])

    def at(self, row: int) -> str:
        return f"{self.place}, {self.unit} {self.cells['line'][row]}"


@dataclass(frozen=True)
class Column:
    sheet: Sheet
    name: str
    values: pl.Series

    def text(self) -> pl.Series:
        """Trimmed strings, null where blank. A spreadsheet's 5930.0 is 5930."""
        values = self.values
        if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Object, pl.Duration):
            raise DartboardError(f"{self.sheet.place}: column {self.name} holds {values.dtype}, not values.")
        if values.dtype.is_float():
            values = values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return values.cast(pl.String).str.strip_chars().replace("", None)

    def refuse(self, wrong: pl.Series, why: str) -> None:
        """Raise for the first row where `wrong` is true, if there is one."""
        if wrong.any():
            self.fail(wrong.arg_true()[0], why)

    def fail(self, row: int, why: str) -> NoReturn:
        value = self.values.slice(row, 1).cast(pl.String).item()
        shown = "the empty cell" if value is None else repr(value[:60])
        raise DartboardError(f"{self.sheet.at(row)}: {shown} in column {self.name} {why}")


def numbered(cells: pl.DataFrame, first_line: int) -> pl.DataFrame:
    cells = cells.rename({name: str(position) for position, name in enumerate(cells.columns)})
    return cells.with_row_index("line", first_line)


def frame_of(rows: Rows, width: int) -> pl.DataFrame:
    columns = {str(i): [(row[i] or None) if i < len(row) else None for row in rows] for i in range(width)}
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
