import ssl

import pytest
from stand_in_dart import Dart
from stand_in_prices import Krx, Naver, Upbit
from stand_in_server import KEY, Clock

from dartboard.cli.fetch import main
from dartboard.data.services import client, spans


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Simulated time. The real addresses are removed, so a test with no stand-in fails before it connects."""
    clock = Clock()
    monkeypatch.setattr(client, "ADDRESSES", {})
    for name in ("DART", "KRX", "NAVER", "UPBIT"):
        monkeypatch.delenv(f"DARTBOARD_{name}_URL", raising=False)
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(client, "sleep", clock.sleep)
    monkeypatch.setattr(client, "monotonic", clock.monotonic)
    monkeypatch.setattr(spans, "now", clock.now)
    # The stand-ins speak plain HTTP, and loading certificates would take most of each test's time.
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)
    return clock


@pytest.fixture
def fetch():
    """`fetch("upbit KRW-BTC")` runs the command."""
    return lambda command: main(command.split())


def serve(kind, clock, monkeypatch, key=False):
    name = kind.__name__.upper()
    with kind(clock) as stand_in:
        monkeypatch.setenv(f"DARTBOARD_{name}_URL", stand_in.url)
        if key:
            monkeypatch.setenv(f"{name}_API_KEY", KEY)
        yield stand_in


@pytest.fixture
def upbit(clock, monkeypatch):
    yield from serve(Upbit, clock, monkeypatch)


@pytest.fixture
def naver(clock, monkeypatch):
    yield from serve(Naver, clock, monkeypatch)


@pytest.fixture
def krx(clock, monkeypatch):
    yield from serve(Krx, clock, monkeypatch, key=True)


@pytest.fixture
def dart(clock, monkeypatch):
    yield from serve(Dart, clock, monkeypatch, key=True)
