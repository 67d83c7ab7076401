"""Reading prices and filing bodies, beside pandas.

python benchmarks/reading.py [DATA_FOLDER] [--rows N]

dartboard's times include finding the header, checking every cell, sorting and looking for duplicates.
Each side gets its best of several runs. pandas only parses, with its default engine: the PyArrow engine is
slower once it has to parse dates.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
import polars as pl

from dartboard.data import read_filings, read_prices


def seconds(job, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(name, ours, peers, repeats=1):
    mine = seconds(ours, repeats + 1)
    print(f"{name:<54}dartboard {mine:7.3f} s", flush=True)
    for peer, job in peers.items():
        theirs = seconds(job, repeats + 1)
        print(f"  {peer:<62}{theirs:7.3f} s  {theirs / mine:5.1f} times ours", flush=True)


def pandas_csv(path):
    return pd.read_csv(path, dtype={"Code": str}, parse_dates=["Date"])


def prices(daily, folder, rows):
    panel = pl.read_parquet(sorted(daily.glob("*.parquet"))).head(rows)
    compare(
        "Parquet folder, whole panel",
        lambda: read_prices(daily),
        {"pandas.read_parquet": lambda: pd.read_parquet(daily)},
    )
    ordered = panel.sort("Code", "Date")
    cases = {
        "in order": (ordered, 4),
        "three periods one after another": (panel, 4),
        "a tenth": (ordered.head(panel.height // 10), 4),
        "one stock": (ordered.head(2000), 10),
    }
    for name, (table, repeats) in cases.items():
        table.write_csv(file := folder / "prices.csv")
        peers = {"pandas.read_csv": lambda file=file: pandas_csv(file)}
        compare(f"CSV, {table.height:,} rows, {name}", lambda file=file: read_prices(file), peers, repeats)


def folder_of_stocks(daily, folder):
    panel = pl.read_parquet(sorted(daily.glob("*.parquet")))
    panel = panel.filter(pl.col("Code").is_in(panel["Code"].unique().sort().head(100).implode()))
    folder.mkdir()
    for (code,), bars in panel.group_by("Code"):
        bars.write_csv(folder / f"{code}.csv")
    peers = {"pandas.read_csv and concat": lambda: pd.concat(map(pandas_csv, sorted(folder.iterdir())))}
    compare("Folder of 100 CSV files, a stock each", lambda: read_prices(folder), peers, 4)


def bodies(folder, counts):
    row = "<TR><TD>계약금액(원)</TD><TE><SPAN>1,163</SPAN>,713,702,160</TE></TR>\n"
    prose = "<P>당사는 이사회에서 단일판매ㆍ공급계약의 체결을 결정하였으며&cr;R&D 투자를 늘립니다.</P>\n"
    body = f"<DOCUMENT><BODY><TABLE>{row * 20}</TABLE>{prose * 30}</BODY></DOCUMENT>".encode()
    for count in counts:
        place = folder / f"filings-{count}"
        (place / "bodies").mkdir(parents=True)
        ids = [str(20240102000000 + number) for number in range(count)]
        pl.DataFrame({"rcept_no": ids, "rcept_dt": "20240102", "report_nm": "공급계약"}).write_csv(
            place / "list.csv"
        )
        for filing in ids:
            (place / "bodies" / f"{filing}.xml").write_bytes(body)
        start = time.perf_counter()
        length = read_filings(place)["body"].str.len_chars().mean()
        taken = time.perf_counter() - start
        print(f"{count:,} simulated bodies of {length:,.0f} characters, from markup: {taken:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--rows", type=int, default=10**7, help="of the panel, for the CSV")
    parser.add_argument("--bodies", type=int, default=5000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        prices(options.data / "krx" / "daily", Path(scratch), options.rows)
        folder_of_stocks(options.data / "krx" / "daily", Path(scratch) / "stocks")
        bodies(Path(scratch), (options.bodies // 10, options.bodies))
