"""Pointing dartboard's clients at the stand-ins."""

import ssl
from contextlib import contextmanager

from stand_in_server import KEY, Clock

from dartboard.data.services import client, spans


def simulate_time(monkeypatch):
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


@contextmanager
def serve(kind, clock, monkeypatch, key=False):
    name = kind.__name__.upper()
    with kind(clock) as stand_in:
        monkeypatch.setenv(f"DARTBOARD_{name}_URL", stand_in.url)
        if key:
            monkeypatch.setenv(f"{name}_API_KEY", KEY)
        yield stand_in
