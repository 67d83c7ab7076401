"""Experiments on Korean stocks and crypto, each scored beside a baseline."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dartboard.core import Result, blend, compare, evaluate, factor_table, make_samples, score
    from dartboard.data import read_filings, read_fundamentals, read_prices, read_texts

__all__ = [
    "Result",
    "blend",
    "compare",
    "evaluate",
    "factor_table",
    "make_samples",
    "read_filings",
    "read_fundamentals",
    "read_prices",
    "read_texts",
    "score",
]

# These libraries send usage data unless told not to before they are imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("DVC_NO_ANALYTICS", "1")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

GC_THRESHOLD = 50_000
"""For our own processes. At Python's 700, collecting takes a tenth of the time of imports and tracking."""


def __getattr__(name: str) -> Any:
    """Import on first use, so that `dartboard --help` and the models load without polars."""
    if name in __all__:
        return getattr(
            import_module("dartboard.data" if name.startswith("read_") else "dartboard.core"), name
        )
    raise AttributeError(f"module 'dartboard' has no attribute {name!r}")
