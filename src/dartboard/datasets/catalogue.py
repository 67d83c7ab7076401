"""The shipped datasets by name: each one's builder, and the defaults that its config also gives."""

from collections.abc import Callable
from typing import Any

from dartboard.datasets import (
    direction,
    disclosure,
    forecast,
    plunges,
    text,
    trading,
    volatility,
    winner_loser,
)
from dartboard.datasets.samples import Samples

DATASETS: dict[str, tuple[Callable[..., Samples], dict[str, Any]]] = {
    "direction": (direction.build, {"embedded": "sp500"}),
    "volatility": (volatility.build, {"embedded": "sp500", "features": "risk"}),
    "forecast": (forecast.build, {"embedded": "sp500", "features": "close"}),
    "winner_loser": (winner_loser.build, {"features": "factors"}),
    "plunges": (plunges.build, {"features": "factors"}),
    "trading": (trading.build, {"embedded": "sp500"}),
    "disclosure_down": (disclosure.build, {"kind": "down"}),
    "disclosure_up": (disclosure.build, {"kind": "up"}),
    "text": (text.build, {}),
}
