"""What a study hands back."""

from __future__ import annotations

from dataclasses import dataclass, field

import polars as pl
from matplotlib.figure import Figure

from dartboard.figures import png
from dartboard.outputs import Outputs
from dartboard.spreadsheets import csv_bytes

SIMULATED = "The data is simulated. These figures say nothing about any real market."


@dataclass
class Findings:
    title: str
    summary: pl.DataFrame
    """Short and formatted, for reading. `tables` hold the numbers."""
    notes: list[str]
    tables: dict[str, pl.DataFrame]
    plots: dict[str, Figure] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)
    simulated: bool = False

    @property
    def remarks(self) -> list[str]:
        counts = ", ".join(f"{reason.replace('_', ' ')} {count:,}" for reason, count in self.left_out.items())
        return self.notes + [f"Left out: {counts}."] * bool(counts) + [SIMULATED] * self.simulated

    def outputs(self) -> Outputs:
        for plot in self.plots.values():
            plot.suptitle(self.title + " (simulated data)" * self.simulated)
        files = {f"{name}.csv": csv_bytes(table) for name, table in self.tables.items()}
        files |= {f"{name}.png": png(plot) for name, plot in self.plots.items()}
        files["notes.txt"] = "\n".join([self.title, "", *self.remarks, ""]).encode()
        counts = {f"left_out_{reason}": float(count) for reason, count in self.left_out.items()}
        return Outputs(self.metrics | counts, tags={"simulated": str(self.simulated).lower()}, files=files)


def percent(value: float | None, signed: bool = False) -> str:
    return "–" if value is None else f"{value:{'+' * signed}.1%}"


def with_margin(value: float | None, margin: float | None) -> str:
    """A difference in percentage points, with the half-width of its interval."""
    return (
        "–" if value is None else f"{100 * value:+.1f}" + ("" if margin is None else f" ± {100 * margin:.1f}")
    )
