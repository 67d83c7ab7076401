import itertools
import random
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from stand_in_server import KEY, Answer

from dartboard.data import read_prices
from dartboard.data.services.download import BARS, Download
from dartboard.data.services.journal import Journal
from dartboard.data.stored import write_table
from dartboard.errors import DartboardError

COMMANDS = {
    "upbit": "upbit KRW-BTC KRW-ETH --interval 4h --start 2023-06-01",
    "naver": "krx " + ",".join(f"{n:06}" for n in range(100, 120)),
    "krx": "krx --start 2024-05-01 --end 2024-05-24",
    "dart": "dart --start 2024-06-01 --categories B,I --bodies",
}
# The command in a process of its own, set up as conftest.py sets up this one.
CHILD = """
import datetime, sys
from dartboard.cli.fetch import main
from dartboard.data.services import client, spans
client.ADDRESSES.clear()
client.sleep = lambda seconds: None
spans.now = lambda: datetime.datetime.fromisoformat(sys.argv[1])
sys.exit(main(sys.argv[2:]))
"""


def files(folder):
    return {str(f.relative_to(folder)): f.is_file() and f.read_bytes() for f in Path(folder).rglob("*")}


@pytest.mark.parametrize("service", COMMANDS)
def test_a_download_killed_at_random_ends_as_an_unbroken_one(service, request, fetch, clock):
    stand_in, chance = request.getfixturevalue(service), random.Random(service)
    fetch(f"{COMMANDS[service]} --out unbroken")
    needed, kills = len(stand_in.requests), 3
    for _ in range(kills):
        clock.sleep(1)
        stand_in.intercept = lambda _: clock.sleep(0.2)
        fatal = len(stand_in.requests) + chance.randint(2, needed // 4)
        command = [sys.executable, "-c", CHILD, clock.now().isoformat(), *COMMANDS[service].split()]
        child = subprocess.Popen(
            [*command, "--out", "killed"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        while len(stand_in.requests) < fatal and child.poll() is None:
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.005))
        child.kill()
        output = child.communicate()[0]
        assert child.returncode in (-9, 0), output
        assert KEY.encode() not in output + b"".join(filter(None, files("killed").values()))
    before = len(stand_in.requests)
    fetch(f"{COMMANDS[service]} --out killed")
    assert files("killed") == files("unbroken")
    assert len(stand_in.requests) - before < needed


@pytest.mark.parametrize("service", COMMANDS)
def test_a_stop_at_any_step_of_publishing_leaves_whole_files(service, request, fetch, monkeypatch):
    """Random kills seldom land in the last milliseconds, so each step there is interrupted in turn."""
    request.getfixturevalue(service)
    command = COMMANDS[service].replace("2024-06-01", "2024-06-12").replace("2023-06-01", "2024-06-01")
    fetch(f"{command} --out unbroken")

    def interrupt(*_):
        raise KeyboardInterrupt

    for owner, step in [(Path, "replace"), (Journal, "clear"), (Journal, "close")]:
        with monkeypatch.context() as patched:
            real = getattr(owner, step)
            patched.setattr(owner, step, interrupt if step != "close" else lambda j, f=real: interrupt(f(j)))
            assert fetch(f"{command} --out {step}") == 130
        visible = {name: content for name, content in files(step).items() if not name.startswith(".")}
        assert visible.items() <= files("unbroken").items()
        fetch(f"{command} --out {step}")
        assert files(step) == files("unbroken")


def test_readers_see_the_old_table_while_a_download_is_unfinished(upbit, fetch):
    fetch("upbit KRW-BTC --start 2024-06-01 --out coins")
    before = read_prices("coins")
    upbit.faults[3] = Answer(status=418)
    with pytest.raises(DartboardError):
        fetch("upbit KRW-BTC --out coins")
    assert read_prices("coins").equals(before)


def test_a_narrower_command_drops_nothing(upbit, fetch):
    fetch("upbit KRW-BTC --start 2024-01-01 --out coins")
    fetch("upbit KRW-ETH --start 2024-06-01 --out coins")
    assert dict(read_prices("coins")["symbol"].value_counts().rows()) == {"KRW-BTC": 163, "KRW-ETH": 11}


@pytest.mark.parametrize(
    ("service", "wide", "narrow"),
    [
        ("upbit", "upbit KRW-BTC KRW-ETH", "upbit KRW-ETH"),
        ("naver", "krx 000100 000101", "krx 000101"),
        ("krx", "krx", "krx 005930"),
        ("dart", "dart --categories B,I", "dart 005930 --categories B"),
    ],
)
def test_pruned_output_depends_on_the_arguments_alone(service, wide, narrow, request, fetch):
    stand_in = request.getfixturevalue(service)
    fetch(f"{wide} --start 2024-05-01 --out changed")
    stand_in.requests.clear()
    fetch(f"{narrow} --start 2024-05-14 --end 2024-05-31 --prune --out changed")
    assert not stand_in.requests
    fetch(f"{narrow} --start 2024-05-14 --end 2024-05-31 --out fresh")
    assert files("changed") == files("fresh")


def test_a_second_fetch_to_the_same_place_is_refused(upbit, fetch):
    with Download(Path("coins/prices.parquet"), "Upbit (1d bars)", BARS):
        with pytest.raises(DartboardError, match="another fetch is running"):
            fetch("upbit KRW-BTC --out coins")
        assert files("coins")


def test_files_from_elsewhere_are_never_overwritten(upbit, fetch):
    write_table(pl.DataFrame({"time": [datetime(2024, 1, 1)]}), Path("mine.parquet"))
    Path("broken.parquet").write_text("text")
    fetch("upbit KRW-ETH --out daily.parquet")
    before = files(".")
    causes = {"mine": "did not write it", "broken": "not readable", "daily": r"came from Upbit \(1d bars\)"}
    for (name, cause), flag in itertools.product(causes.items(), ["", "--prune"]):
        with pytest.raises(DartboardError, match=cause):
            fetch(f"upbit KRW-ETH --interval 1h --out {name}.parquet {flag}")
    assert files(".") == before


def test_an_unfinished_download_is_not_mixed_with_another(upbit, fetch):
    upbit.faults[1] = Answer(status=418)
    with pytest.raises(DartboardError, match="blocked"):
        fetch("upbit KRW-BTC --out coins")
    with pytest.raises(DartboardError, match=r"unfinished download from Upbit \(1d bars\)"):
        fetch("upbit KRW-BTC --interval 4h --out coins")
