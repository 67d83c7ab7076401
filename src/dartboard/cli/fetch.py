"""Download filings from DART, stock prices from KRX or Naver, or coin prices from Upbit."""

import argparse
import re
import sys
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from dartboard.errors import DartboardError
from dartboard.shell import quoted

if TYPE_CHECKING:
    from dartboard.data.services.download import Fetched
    from dartboard.data.services.spans import Span

INTERVALS = ("1m", "3m", "5m", "10m", "15m", "30m", "1h", "4h", "1d")
OTHER_SPELLINGS = {"60m": "1h", "240m": "4h", "day": "1d"}
NOT_PARQUET = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".json")
CODES = "stock codes such as 005930, or a file of them"


def main(argv: list[str]) -> int:
    arguments = _arguments(argv)
    if arguments.start and arguments.end and arguments.start > arguments.end:
        raise DartboardError(f"--start {arguments.start:%Y-%m-%d} is after --end. Swap them.")
    try:
        path, fetched, next_step = arguments.fetch(arguments)
    except KeyboardInterrupt:
        print("Stopped. Run the same command again to go on.", file=sys.stderr)
        return 130
    except OSError as fault:
        raise DartboardError(
            f"Cannot write the download: {fault}. Make room, or choose another --out."
        ) from None
    times = fetched.table["time"]
    print(
        f"{path}: {len(times):,} rows ({fetched.new_rows:,} new), {times.min()!s:.10} to {times.max()!s:.10}."
    )
    for notice in fetched.notices:
        print(notice)
    print(f"Next: dartboard run {next_step}")
    return 0


def _arguments(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="dartboard fetch",
        description=__doc__,
        epilog="Run a command again to resume it, or to add what is new. Keys come from the environment.",
    )
    services = parser.add_subparsers(required=True, metavar="SERVICE")

    dart = services.add_parser("dart", help="filings and their bodies (needs DART_API_KEY)")
    dart.add_argument("symbols", nargs="*", help=f"{CODES} (default: every filer)")
    dart.add_argument(
        "--categories", default="ABCDEFGHIJ", help="letters from A to J, as in B,I (default: all)"
    )
    dart.add_argument(
        "--bodies", action="store_true", help="also each filing's text, at one request a filing"
    )
    _add_shared(dart, "1 January of last year", "data/dart")
    dart.set_defaults(fetch=_dart)

    krx = services.add_parser(
        "krx", help="daily stock prices (the exchange's with KRX_API_KEY, else Naver's)"
    )
    krx.add_argument("symbols", nargs="*", help=f"{CODES} (default, with a key: every stock)")
    krx.add_argument("--source", choices=["krx", "naver"], help="use this one, whether or not there is a key")
    _add_shared(krx, "all that Naver has; for the exchange, 1 January of last year", "data/CODE.parquet")
    krx.set_defaults(fetch=_krx)

    upbit = services.add_parser("upbit", help="coin prices (no key)")
    upbit.add_argument("symbols", nargs="+", metavar="markets", help="such as KRW-BTC")
    upbit.add_argument("--interval", type=_interval, choices=INTERVALS, default="1d", help="(default: 1d)")
    _add_shared(upbit, "all history", "data/MARKET.parquet")
    upbit.set_defaults(fetch=_upbit)
    return parser.parse_args(argv)


def _add_shared(parser: argparse.ArgumentParser, start: str, out: str) -> None:
    parser.add_argument("--start", type=_day, help=f"first day, YYYY-MM-DD (default: {start})")
    parser.add_argument("--end", type=_day, help="last day, included (default: the latest)")
    parser.add_argument("--out", type=Path, help=f"a .parquet file, or a folder (default: {out})")
    parser.add_argument(
        "--prune", action="store_true", help="drop stored rows that this command does not ask for"
    )


def _interval(text: str) -> str:
    return OTHER_SPELLINGS.get(text.lower(), text if text.endswith("M") else text.lower())


def _day(text: str) -> datetime:
    from dartboard.times import parse_time

    with suppress(DartboardError):
        day = parse_time(text, "day")
        if day.dtype == "datetime64[D]" and "1980" <= str(day) < "2200":
            return day.astype("datetime64[us]").item()
    raise argparse.ArgumentTypeError(f"{text!r} is not a day from 1980 on. Write it as 2024-01-31.")


def _span(arguments: argparse.Namespace) -> "Span":
    from dartboard.data.services.spans import EARLIEST, LATEST, Span

    return Span(arguments.start or EARLIEST, arguments.end + timedelta(days=1) if arguments.end else LATEST)


def _table_path(out: Path, name: str) -> Path:
    """`out` itself if it names a table; else `name` within it."""
    out = out.expanduser()
    if out.is_dir():
        return out / name
    if out.suffix.lower() in NOT_PARQUET:
        raise DartboardError(
            f"--out {out}: downloads are Parquet, which also records what is fetched. Name a .parquet file "
            "or a folder; `dartboard inspect FILE --csv` prints it as CSV."
        )
    return out.with_suffix(".parquet") if out.suffix.lower() == ".parquet" else out / name


def _words(text: str) -> list[str]:
    return text.upper().replace(",", " ").split()


def _stock_codes(given: list[str]) -> list[str]:
    from dartboard.data import read_symbols

    codes = []
    for item in given:
        for code in read_symbols(Path(item)) if Path(item).is_file() else _words(item):
            if not (found := re.fullmatch(r"A?(\d[0-9A-Z]{5}|\d{1,5})(\.K[SQ])?", code, re.ASCII)):
                raise DartboardError(
                    f"{item}: {code} is neither a stock code nor a file. Give six characters, as in 005930."
                )
            codes.append(found[1].zfill(6))
    if given and not codes:
        raise DartboardError(f"{quoted(given)} holds no stock codes. Give some, as in 005930.")
    return sorted(set(codes))


def _override(name: str, path: Path) -> str:
    return quoted([f"data.{name}={path}"])


def _upbit(arguments: argparse.Namespace) -> tuple[Path, "Fetched", str]:
    from dartboard.data.services.upbit import fetch_upbit

    words = _words(" ".join(arguments.symbols))
    markets = sorted({word if "-" in word else f"KRW-{word}" for word in words})
    if not words or not all(re.fullmatch(r"[A-Z]+-[A-Z0-9]+", market) for market in markets):
        raise DartboardError(f"{quoted(arguments.symbols)}: write each market as Upbit does, as in KRW-BTC.")
    stem = markets[0] if len(markets) == 1 else "upbit"
    stem += "" if arguments.interval == "1d" else f"_{arguments.interval}"
    path = _table_path(arguments.out or Path(f"data/{stem}.parquet"), "prices.parquet")
    fetched = fetch_upbit(markets, path, _span(arguments), interval=arguments.interval, prune=arguments.prune)
    return path, fetched, f"dataset=direction {_override('prices', path)}"


def _krx(arguments: argparse.Namespace) -> tuple[Path, "Fetched", str]:
    from dartboard.data.services.krx import KRX, fetch_krx
    from dartboard.data.services.naver import fetch_naver

    symbols = _stock_codes(arguments.symbols)
    official = arguments.source == "krx" if arguments.source else KRX.has_key
    stem = symbols[0] if len(symbols) == 1 else "krx"
    path = _table_path(arguments.out or Path(f"data/{stem}.parquet"), "prices.parquet")
    fetched = (fetch_krx if official else fetch_naver)(symbols, path, _span(arguments), prune=arguments.prune)
    fetched.notices.insert(0, "From the KRX Open API." if official else "From Naver, adjusted for splits.")
    return path, fetched, f"dataset=direction {_override('prices', path)}"


def _dart(arguments: argparse.Namespace) -> tuple[Path, "Fetched", str]:
    from dartboard.data.services.dart import CATEGORIES, fetch_dart

    categories = "".join(sorted(set("".join(_words(arguments.categories)))))
    if not categories or set(categories) - set(CATEGORIES):
        raise DartboardError(
            f"--categories {arguments.categories}: give letters from A to J, as in B,I for material events "
            "and exchange filings."
        )
    path = _table_path(arguments.out or Path("data/dart"), "filings.parquet")
    fetched = fetch_dart(
        _stock_codes(arguments.symbols),
        path,
        _span(arguments),
        categories=categories,
        bodies=arguments.bodies,
        prune=arguments.prune,
    )
    bodies = f" {_override('bodies', path.parent / 'bodies')}" if arguments.bodies else ""
    return (
        path,
        fetched,
        f"dataset=disclosure_down {_override('filings', path)}{bodies} data.prices=YOUR_PRICES",
    )
