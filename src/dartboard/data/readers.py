"""Readers for clean CSV and Parquet."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl
from charset_normalizer import from_bytes

NAMES = {
    "": "time", "date": "time", "timestamp": "time", "rcept_dt": "time", "일자": "time", "code": "symbol",
    "stock_code": "symbol", "종목코드": "symbol", "adj close": "adj_close", "marketcap": "market_cap",
    "marcap": "market_cap", "amount": "value", "rcept_no": "filing_id", "corp_name": "company",
    "report_nm": "title", "pblntf_ty": "category", "시가총액": "market_cap", "시가총액.원.": "market_cap",
    "배당수익률": "dividend_yield", "labels": "label", "kor_sentence": "text",
}  # fmt: skip


def _tables(path: str | Path) -> list[pl.DataFrame]:
    path, tables = Path(path), []
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        raw = file.read_bytes()
        if file.suffix == ".parquet":
            table = pl.read_parquet(raw)
        else:
            text = str(from_bytes(raw, cp_isolation=["utf_8", "cp949"], preemptive_behaviour=False).best())
            table = pl.read_csv(text.encode(), infer_schema=False)
        if dated := re.fullmatch(r"\d{4}-\d\d-\d\d", file.stem):
            table = table.drop("", "일자", strict=False).with_columns(time=pl.lit(dated[0]))
        table = table.rename(lambda name: NAMES.get(name.lower(), name.lower()))
        if "symbol" not in table.columns:
            table = table.with_columns(symbol=pl.lit(re.split(r"[._]", file.stem)[0]))
        if table.schema.get("time") == pl.String:
            compact = "%Y%m%d" if len(table["time"][0]) == 8 else None
            table = table.with_columns(pl.col("time").str.to_datetime(compact))
        tables.append(table.cast({"time": pl.Datetime("us")}) if "time" in table.columns else table)
    return tables


def _numbers(table: pl.DataFrame, names: list[str]) -> list[pl.Expr]:
    columns = [(pl.col(name), table.schema[name]) for name in names if name in table.columns]
    return [
        (c.str.replace_all(",", "") if t == pl.String else c).cast(pl.Float64, strict=False)
        for c, t in columns
    ]


def read_prices(
    path: str | Path,
    *,
    symbols: Sequence[str] | str | Path | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
) -> pl.DataFrame:
    names = ["open", "high", "low", "close", "volume", "value", "market_cap", "adj_close"]
    table = pl.concat(
        [t.select("symbol", "time", *_numbers(t, names)) for t in _tables(path)], how="diagonal"
    )
    if symbols is not None:
        table = table.filter(pl.col("symbol").is_in(read_symbols(symbols)))
    return table.drop_nulls("close").sort("symbol", "time")


def read_filings(
    path: str | Path, *, bodies: str | Path | None = None, date_format: str | None = None
) -> pl.DataFrame:
    table = pl.concat(_tables(path))
    body = pl.col("body") if "body" in table.columns else pl.lit(None, pl.String).alias("body")
    return table.select("filing_id", "symbol", "time", "company", "title", "category", body).sort(
        "time", "filing_id"
    )


def read_fundamentals(
    path: str | Path, *, date_format: str | None = None, reporting_lag: int = 90
) -> pl.DataFrame:
    names = ["eps", "bps", "per", "pbr", "roe", "market_cap", "dividend_yield"]
    return pl.concat(
        [t.select("symbol", "time", *_numbers(t, names)) for t in _tables(path)], how="diagonal"
    ).sort("symbol", "time")


def read_texts(
    path: str | Path,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    time_column: str | None = None,
    date_format: str | None = None,
) -> pl.DataFrame:
    table = pl.concat(_tables(path))
    table = table if "text" in table.columns else table.rename({"title": "text"})
    return table.select(name for name in ("text", "label", "time") if name in table.columns)


def read_symbols(symbols: Sequence[str] | str | Path) -> list[str]:
    return Path(symbols).read_text().split() if isinstance(symbols, str | Path) else list(symbols)
