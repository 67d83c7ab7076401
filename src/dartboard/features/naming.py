"""Which column of which table a name in a formula means."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping

from dartboard.data.reading.columns import keys
from dartboard.errors import DartboardError, suggestion
from dartboard.features.as_of import Table

IS = "\0"
"""Joins a column's name to one of its categories, in the name of the input that tests for it."""
Place = tuple[str, str]
"""A table's name, and a column's."""


def spelled(name: str, columns: Iterable[str]) -> list[str]:
    """The columns that go by this name: exactly, or else apart from case, spaces, punctuation and a unit."""
    name, columns = unicodedata.normalize("NFC", name), list(columns)
    return (
        [column for column in columns if column == name]
        or [column for column in columns if column.lower() == name.lower()]
        or [column for column in columns if keys(column)[0] == keys(name)[0] != ""]
        or [column for column in columns if keys(column)[1] == keys(name)[0] != ""]
    )


def locate(name: str, tables: Mapping[str, Table]) -> Place | None:
    """`column` or `table.column`. None if no table has it."""
    first, dot, rest = name.partition(".")
    if dot and (named := spelled(first, tables)):
        found = [(named[0], column) for column in spelled(rest, tables[named[0]].columns)]
        if not found and named[0] != "prices":
            hint = suggestion(rest, tables[named[0]].columns)
            raise DartboardError(f"data.tables.{named[0]} has no column {rest}. {hint}")
    else:
        best = spelled(name, {column for table in tables.values() for column in table.columns})
        found = [(own, column) for own, table in tables.items() for column in table.columns if column in best]
    if len(found) > 1:
        choices = " or ".join(f"{table}.{written(column)}" for table, column in found)
        raise DartboardError(f"{name} could be more than one column. Write {choices}.")
    return found[0] if found else None


def written(column: str) -> str:
    """As a formula names it."""
    return column if column.isidentifier() else f"`{column}`"
