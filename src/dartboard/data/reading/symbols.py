"""One spelling for each symbol, and the symbol or date that a file's name gives."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

import polars as pl

from dartboard.data.reading.sheet import Column

CODE = r"\d{4}[0-9A-Z]{2}"
_DRESSED_CODE = re.compile(rf"(?:(?:KRX|KOSPI|KOSDAQ|NAVER):|[AQ])?({CODE})(?:[. ]K[SQ])?|KR7(\d{{5}}0)00\d")
_NO_SYMBOL = re.compile(r"|-|nan|NaN|None|null|[Nn]/[Aa]|#[A-Z/0]+[!?]|#N/A")
_KOREAN = re.compile(rf"{CODE}|\^?K[SQ](11|200)|KOSPI.*|KOSDAQ.*|코스피.*|코스닥.*")
_SUFFIXES = re.compile(
    r"(?i)(\.(csv|tsv|txt|xls[xm]?|parquet|pq|feather|ftr|arrow|db|sqlite3?|jsonl?|zip|gz))+$"
)
_PAIRS = (r"KRW-[A-Z0-9]+", r"[A-Z0-9]{2,}(USDT?|USDC|BUSD|KRW)", r"[A-Z0-9]{2,5}-(USDT?|USDC|KRW|EUR)")
_DAY = r"(?<!\d)((?:19|20)\d\d)[-._년]? ?(0[1-9]|1[0-2])[-._월]? ?([0-2]\d|3[01])(?!\d)일?"
# Six digits are a month or a day only where few codes could be: from 2015 on, and not ending in 0.
_PERIOD = re.compile(
    rf"{_DAY}(_?\d{{6}}\b)?|(?<![^\W_])(20(1[5-9]|[23]\d)(0[1-9]|1[0-2])|(1[5-9]|2\d)(0[1-9]|1[0-2])[0-3][1-9]"
    r"|(19|20)\d\d(년|[-._]?Q[1-4]|[-._](0[1-9]|1[0-2]))?)(?![^\W_])|\(\d{1,2}\)"
)
_FILLER = re.compile(
    r"(?i)\d+(m|min|h|d|w|분봉?)|[mhdw]\d\d?|minutes?\d*|days?|daily|hourly|weekly|historical|history|data|prices?|ohlcv?"
    r"|stock|(sheet|시트|part|page)\d*|일봉|분봉|주가|시세|일별시세|과거|데이터|utc|kst|to"
    r"|upbit|bithumb|binance|yahoo|yfinance|pykrx|naver|candles?|klines?|ccxt|table|chart"
)


def tidy_symbol(symbol: str) -> str:
    """005930 from 5930, A005930, 005930.KS, ="005930" or its ISIN. Other symbols are only put in capitals."""
    if len(symbol) == 6 and symbol.isascii() and symbol.isdigit():
        return symbol
    symbol = unicodedata.normalize("NFKC", symbol).strip().strip("='\"").rstrip(".").upper()
    if re.fullmatch(r"\d\.\d+E\+?0?[1-5]", symbol):
        symbol = str(float(symbol))
    if lost_zeros := re.fullmatch(
        r"([0-9]{1,6})(?:\.0+)?", re.sub(r"^(\d{1,3})[, ](\d{3})$", r"\1\2", symbol)
    ):
        return lost_zeros[1].zfill(6)
    code = _DRESSED_CODE.fullmatch(re.sub(r"^.*\((.+)\)$", r"\1", symbol))  # Also 삼성전자(005930)
    return code[1] or code[2] if code else symbol


def looks_like_symbol(word: str) -> bool:
    """Whether a word is spelled as codes, tickers and pairs are."""
    ticker = r"\^[A-Z\d]+|[A-Z]{1,5}([.=/_-][A-Z]{1,5})?|\d{4}\.[A-Z]{1,2}"
    return bool(re.fullmatch("|".join([ticker, *_PAIRS]), word) or _KOREAN.fullmatch(tidy_symbol(word)))


def read_symbol_column(column: Column) -> pl.Series:
    values = column.values if column.values.dtype == pl.String else column.text()
    spellings = values.rle().struct.field("value").unique().drop_nulls().to_list()
    changes = {old: new or None for old in spellings if (new := tidy_symbol(old)) != old}
    changes |= {old: None for old in spellings if not old.isdigit() and _NO_SYMBOL.fullmatch(old.strip())}
    return values.replace(changes) if changes else values


def is_korean(symbols: pl.Series) -> bool:
    spellings = symbols.rle().struct.field("value").unique().drop_nulls()
    return spellings.str.contains(f"^({_KOREAN.pattern})$").all()


def are_codes(symbols: pl.Series) -> bool:
    return bool(symbols.unique().drop_nulls().str.contains(f"^{CODE}$").all())


def symbol_in(names: Sequence[str]) -> str:
    """The symbol of a sheet with these names (worksheet, file, folder), whichever period it covers."""
    *inner, file, folder = [_SUFFIXES.sub("", unicodedata.normalize("NFC", name)) for name in names]
    if partition := re.fullmatch(r"(?i)(?:symbol|ticker|code)=(.+)", folder):
        return tidy_symbol(partition[1])
    stems = [*inner, file]
    only_a_period = not re.search(r"[^\W_]", _PERIOD.sub("", file))
    if only_a_period or re.fullmatch("|".join([CODE, *_PAIRS]), folder):
        stems.append(folder)
    guesses = [*map(_code_or_pair, stems), *map(_words, stems), file]
    return next(filter(None, (tidy_symbol(guess) for guess in guesses if guess)), "?")


def is_download_name(name: str) -> bool:
    """The KRX portal names a file by the time and day of the download, whichever day it shows."""
    return bool(re.match(r"data_\d{4}_\d{8}(?!\d)", name))


def date_in(names: Sequence[str]) -> datetime | None:
    """The date of a snapshot, from the nearest name that holds exactly one."""
    for name in names:
        if not is_download_name(name) and len(days := re.findall(_DAY, name)) == 1:
            try:
                return datetime.strptime("".join(days[0]), "%Y%m%d")
            except ValueError:
                return None
    return None


def _code_or_pair(stem: str) -> str | None:
    if listed := re.search(rf"({CODE})[._]K[SQ]", stem.upper()):
        return listed[1]
    words = re.findall(r"[A-Z0-9]+", _PERIOD.sub(" ", stem).upper())
    if code := next((word for word in words if re.fullmatch(rf"A?{CODE}", word)), None):
        return code
    words = [word for word in words if not _FILLER.fullmatch(word)]
    candidates = [*words, *map("-".join, pairwise(words))]
    return next((name for pair in _PAIRS for name in candidates if re.fullmatch(pair, name)), None)


def _words(stem: str) -> str:
    """The name less its dates and filler; or just the ticker, in a name such as vendor_KOSPI."""
    parts = []
    for part in _PERIOD.sub(" ", stem).split("_"):
        words = [word.strip("-~.") for word in part.split()]
        words = [
            "-".join(piece for piece in word.split("-") if not _FILLER.fullmatch(piece)) for word in words
        ]
        parts.append(" ".join(filter(None, words)))
    parts = [part for part in parts if part]
    if len(parts) > 1 and re.fullmatch(r"\^?[A-Z][A-Z0-9.]+", parts[-1]) and not parts[0].isupper():
        paired = re.fullmatch(r"[A-Z0-9]{2,6}_(BTC|ETH|BNB)", "_".join(parts[-2:]))
        return paired[0] if paired else parts[-1]
    return "_".join(parts) if not "".join(parts).isdigit() or parts == [stem] else ""
