"""The symbols that a user asks for: typed, or in a file."""

import re
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path

from dartboard.data.reading import columns, files
from dartboard.data.reading.formats import file_sheets, table_files
from dartboard.data.reading.symbols import CODE, read_symbol_column, tidy_symbol
from dartboard.data.reading.table import Reading, choose, data_rows
from dartboard.errors import DartboardError


def symbol_list(symbols: Iterable[str | int] | str | int | Path) -> list[str]:
    if isinstance(symbols, Path) or (isinstance(symbols, str) and _is_path(symbols)):
        found = [symbol for file in table_files(files.existing(symbols)) for symbol in _symbols_in(file)]
    else:
        typed = re.split(r"\s*,\s*", symbols) if isinstance(symbols, str) else symbols
        found = [_typed(symbol) for symbol in (typed if isinstance(typed, Iterable) else [typed])]
    if not any(found):
        raise DartboardError(f"data.symbols={symbols} names no symbol. List some, or leave it unset for all.")
    return list(dict.fromkeys(filter(None, found)))


def _is_path(text: str) -> bool:
    return bool(re.search(r"(?i)\.(txt|[ct]sv|xlsx?|json|parquet|feather|db)$|^[~./]", text)) or (
        len(text.encode()) < 250 and Path(text).is_file()
    )


def _typed(symbol: object) -> str:
    if not isinstance(symbol, str) and not (isinstance(symbol, Integral) and int(symbol) >= 100_000):
        raise DartboardError(
            f"data.symbols: {symbol!r} is not a code, or not the one typed: YAML reads 000660 as the "
            "number 432. Put each code in quotes."
        )
    return tidy_symbol(str(symbol))


def _symbols_in(file: Path) -> list[str]:
    """A table's symbol column; or else bare codes, a line each or in a row."""
    raw = files.read_file(file)
    if not re.match(rb"PAR1|ARROW1|SQLite format|\x80[\x02-\x05]|PK\x03\x04|\xd0\xcf|\x1f\x8b", raw):
        text = files.decode(raw, str(file))
        if columns.vocabulary(columns.SYMBOLS).isdisjoint(
            map(columns.key, re.split(r"[,;|\t\r\n:<>]", text[:5000]))
        ):
            return [symbol for line in text.splitlines() for symbol in _bare_symbols(line)]
    found = []
    for sheet in file_sheets(file, columns.KNOWN):
        if fields := choose(sheet, columns.SYMBOLS):
            keep = data_rows(sheet, fields, ["symbol"], Reading())
            found += read_symbol_column(sheet.column(fields["symbol"])).filter(keep).drop_nulls().to_list()
    if not found:
        raise DartboardError(f"{file}: has no column of symbols. Call it symbol, Code or 종목코드.")
    return found


def _bare_symbols(line: str) -> list[str]:
    """Beside a Korean code, other words are the company's name. So is any word in Hangul."""
    words = re.findall(r"[^\s,;|()\[\]\"'`]+", line.partition("#")[0])
    codes = [word for word in words if re.search(CODE, word.upper())]
    codes = codes or [word for word in words if re.fullmatch(r"\d+(\.0)?", word)]
    return [tidy_symbol(word) for word in codes or words if word.isascii()]
