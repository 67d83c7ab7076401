"""Rows from JSON: records, rows or columns, bare or inside a service's envelope."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dartboard.data.reading.columns import PRICES, SYMBOLS, candidates, key
from dartboard.data.reading.sheet import Rows
from dartboard.data.reading.times import looks_like_time
from dartboard.errors import DartboardError

MAX_DEPTH = 20
_TICKER = re.compile(r"\d{6}|(?=.*[A-Z])[A-Z0-9.^=/-]{1,20}")
# Numbers stay as they are spelled, to be read like any other cell.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def json_rows(text: str, place: str) -> tuple[Rows, str | None]:
    """The longest table in the document, header first, and the symbol that its envelope names."""
    try:
        document = _parse(text.strip())
        tables = list(_tables(document, 0))
        rows = max(tables, key=_size, default=[])
        if (alike := sum(table[0] == rows[0] and table != rows for table in tables)) and rows[0]:
            raise DartboardError(
                f"{place}: holds {alike + 1} tables with the same columns. Key them by symbol, or join them."
            )
        outer = _leaves(document, 0, through_lists=True) if isinstance(document, dict) else []
        symbols = {
            value for name, value in outer if candidates([name], SYMBOLS["symbol"]) and key(name) != "code"
        }
    except json.JSONDecodeError as error:
        raise DartboardError(f"{place}, line {error.lineno}: is not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise DartboardError(f"{place}: is nested deeper than the limit of {MAX_DEPTH} levels.") from None
    return rows, symbols.pop() if len(symbols) == 1 else None


def _size(rows: Rows) -> int:
    return len(rows) * len(rows[0])


def _by_ticker(node: dict[str, Any], depth: int) -> Rows | None:
    """Tables with the same columns, each under its symbol, as one."""
    if len(node) < 2 or not all(_TICKER.fullmatch(name) for name in node):
        return None
    tables: list[Rows] = [max(_tables(value, depth + 1), key=_size, default=[[]]) for value in node.values()]
    header = tables[0][0]
    if not candidates(header, PRICES["close"]) or any(table[0] != header for table in tables):
        return None
    return [
        [*header, "symbol"],
        *([*row, name] for name, table in zip(node, tables, strict=True) for row in table[1:]),
    ]


def _parse(text: str) -> Any:
    """One value, or a list of them from JSON Lines."""
    values, at = [], 0
    while at < len(text):
        value, at = _DECODER.raw_decode(text, at)
        values.append(value)
        while text[at : at + 1].isspace():
            at += 1
    return values[0] if len(values) == 1 else values


def _cell(value: Any) -> str:
    return "" if value is None else str(value).encode(errors="replace").decode()


def _is_flat(values: Any) -> bool:
    return bool(values) and not any(isinstance(value, dict | list) for value in values)


def _leaves(node: dict[str, Any], depth: int, through_lists: bool = False) -> Iterator[tuple[str, str]]:
    if depth > MAX_DEPTH:
        raise RecursionError
    for name, value in node.items():
        if through_lists and isinstance(value, list) and len(value) == 1:
            value = value[0]
        if isinstance(value, dict):
            yield from _leaves(value, depth + 1, through_lists)
        elif not isinstance(value, list):
            yield _cell(name), _cell(value)


def _arrays(node: Any, depth: int) -> Iterator[tuple[str, list[Any]]]:
    """Named arrays of values, as in Yahoo's chart reply."""
    node = node[0] if isinstance(node, list) and len(node) == 1 else node
    if isinstance(node, dict) and depth <= MAX_DEPTH:
        for name, value in node.items():
            if isinstance(value, list) and _is_flat(value):
                yield _cell(name), value
            elif name != "meta":
                yield from _arrays(value, depth + 1)


def _from_records(records: list[dict[str, str]]) -> Rows:
    names = list(dict.fromkeys(name for record in records for name in record))
    if len(names) > 1000:  # Keys that are data, not column names.
        return [[]]
    return [names, *([record.get(name, "") for name in names] for record in records)]


def _tables(node: Any, depth: int) -> Iterator[Rows]:
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(node, list) and node:
        yield from _list_tables(node, depth)
    elif isinstance(node, dict) and node:
        yield from _object_tables(node, depth)


def _list_tables(node: list[Any], depth: int) -> Iterator[Rows]:
    if all(isinstance(item, dict) for item in node):
        yield _from_records([dict(_leaves(item, depth)) for item in node])
        if len(node) == 1:
            yield from _tables(node[0], depth + 1)
    elif all(isinstance(item, list) and _is_flat(item) for item in node):
        yield [[_cell(value) for value in item] for item in node]
    elif not _is_flat(node):  # Pages of a reply, saved one after another.
        yield from _tables([item for page in node if isinstance(page, list) for item in page], depth + 1)


def _object_tables(node: dict[str, Any], depth: int) -> Iterator[Rows]:
    if all(isinstance(node.get(name), list) for name in ("columns", "data")):  # pandas' orient="split"
        index = node["index"] if isinstance(node.get("index"), list) else [None] * len(node["data"])
        rows = [
            ["", *node["columns"]],
            *([at, *row] for at, row in zip(index, node["data"], strict=False) if isinstance(row, list)),
        ]
        yield [[_cell(value) for value in row] for row in rows]
        return
    if all(isinstance(value, dict) and _is_flat(value.values()) for value in node.values()):
        if not (looks_like_time(first := next(iter(node))) or first.isdigit()):  # By column: turn it.
            turned: dict[str, dict[str, Any]] = {}
            for name, column in node.items():
                for at, value in column.items():
                    turned.setdefault(at, {})[name] = value
            node = turned
        yield _from_records([dict(_leaves({"": at, **record}, depth)) for at, record in node.items()])
        return
    if joined := _by_ticker(node, depth):
        yield joined
        return
    if arrays := dict(_arrays(node, depth)):
        longest = max(map(len, arrays.values()))
        arrays = {name: values for name, values in arrays.items() if len(values) == longest}
        yield [list(arrays), *([_cell(value) for value in row] for row in zip(*arrays.values(), strict=True))]
    for value in node.values():
        yield from _tables(value, depth + 1)
