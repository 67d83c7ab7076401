import pytest
from stand_in_dart import Dart
from stand_in_prices import Krx, Naver, Upbit
from stand_in_services import serve, simulate_time

from dartboard.cli.fetch import main


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    return simulate_time(monkeypatch)


@pytest.fixture
def fetch():
    """`fetch("upbit KRW-BTC")` runs the command."""
    return lambda command: main(command.split())


@pytest.fixture
def upbit(clock, monkeypatch):
    with serve(Upbit, clock, monkeypatch) as stand_in:
        yield stand_in


@pytest.fixture
def naver(clock, monkeypatch):
    with serve(Naver, clock, monkeypatch) as stand_in:
        yield stand_in


@pytest.fixture
def krx(clock, monkeypatch):
    with serve(Krx, clock, monkeypatch, key=True) as stand_in:
        yield stand_in


@pytest.fixture
def dart(clock, monkeypatch):
    with serve(Dart, clock, monkeypatch, key=True) as stand_in:
        yield stand_in
