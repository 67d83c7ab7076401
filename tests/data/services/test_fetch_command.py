import shlex
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

from dartboard.cli.fetch import main
from dartboard.errors import DartboardError


@pytest.mark.parametrize(
    "typed",
    [
        "krw-eth --start 20240105 --end 2024.1.9.",
        "ETH --start 2024/01/05 --end 2024-1-9 --interval 1D",
        "KRW-ETH,KRW-ETH --start 2024-01-05 --end 2024-01-09 --interval day",
    ],
)
def test_markets_and_days_as_people_type_them(upbit, fetch, typed):
    fetch(f"upbit {typed}")
    assert pl.read_parquet("data/KRW-ETH.parquet")["time"].to_list() == [
        datetime(2024, 1, d) for d in range(5, 10)
    ]


def test_codes_as_people_type_them_or_from_a_file(naver, fetch):
    Path("codes.txt").write_text("000103\n000104\n")
    fetch("krx 100,A000101 000102.KS 00104k codes.txt")
    symbols = pl.read_parquet("data/krx.parquet")["symbol"].unique().sort().to_list()
    assert symbols == ["000100", "000101", "000102", "000103", "000104", "00104K"]


def test_the_next_command_survives_a_shell_whatever_the_path(upbit, capsys):
    for _ in range(2):
        main(["upbit", "KRW-ETH", "--out", "내 자료 [1]?"])
    *_, summary, hint = capsys.readouterr().out.splitlines()
    assert summary == "내 자료 [1]?/prices.parquet: 163 rows (0 new), 2024-01-01 to 2024-06-11."
    assert shlex.split(hint)[-1] == "data.prices=내 자료 [1]?/prices.parquet"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("upbit BTC/KRW", "as in KRW-BTC"),
        ("upbit KRW-BTC --out bars.csv", "downloads are Parquet"),
        ("upbit KRW-BTC --out taken/bars", "Cannot write the download"),
        ("upbit KRW-BTC --start 2024-02-01 --end 2024-01-01", "is after --end"),
        ("upbit KRW-BTC --start 2030-01-01", "has nothing for these arguments"),
        ("upbit KRW-ETH --end 2020-01-01", "has nothing for these arguments"),
        ("krx", "Name the codes"),
        ("krx 삼성전자", "neither a stock code nor a file"),
        ("krx ,", "holds no stock codes"),
        ("krx --source krx", "KRX_API_KEY"),
        ("dart --categories BZ", "letters from A to J"),
    ],
)
def test_bad_arguments_name_the_cause(upbit, fetch, command, cause):
    Path("taken").touch()
    with pytest.raises(DartboardError, match=cause):
        fetch(command)


@pytest.mark.parametrize(
    "option", ["--start 03/04/2021", "--start 2024-02-30", "--end 2024111", "--interval 1M"]
)
def test_ambiguous_options_are_refused(fetch, capsys, option):
    with pytest.raises(SystemExit):
        fetch(f"upbit KRW-BTC {option}")
    assert option.split()[1] in capsys.readouterr().err
