"""The decay and the quantile returns of the score and the strongest factors."""

import numpy as np
import polars as pl

from dartboard.explanation import Explanation
from dartboard.figures import ACCENT, FAINT, MODEL, figure, png, styled
from dartboard.report.charts import Chart, Line, chart
from dartboard.report.plots import MAX_LINES

_COLOURS = {"s0": MODEL, "s1": "#14a38b", "s2": "#a371f7", "s3": "#e275ad", "base b2": ACCENT}


def charts_of(found: Explanation) -> list[Chart]:
    """For the page."""
    return [drawn for plot in _plots(found) if (drawn := chart(*plot))]


@styled()
def picture(found: Explanation) -> bytes | None:
    """The same, for MLflow and notebooks."""
    if not (plots := _plots(found)):
        return None
    drawing = figure(4.6 * len(plots), 3.4)
    for axes, (title, _, lines, x_label) in zip(
        drawing.subplots(1, len(plots), squeeze=False)[0], plots, strict=True
    ):
        axes.axhline(0, color=FAINT, linewidth=1)
        drawn = [
            axes.plot(line.x, line.y, ":" if "base" in line.style else ".-", color=_COLOURS[line.style])[0]
            for line in lines
        ]
        axes.set(title=title, xlabel=x_label)
        axes.locator_params(axis="x", integer=True)
        axes.legend(drawn, [line.name[:40] for line in lines], fontsize=8)
    return png(drawing)


def _plots(found: Explanation) -> list[tuple[str, str, list[Line], str]]:
    names = found.factors.drop_nulls("ic")["factor"].head(MAX_LINES).to_list() if found.factors.height else []
    if not names:
        return []
    plots, quantiles = [], found.quantiles
    of_target = _lines(quantiles.filter(pl.col("horizon").is_null()), names, "quantile", "excess")
    note = "The mean target of each fifth, less that of all."
    plots.append(("Target by quantile", note, of_target, "fifth, from the lowest values"))
    if found.decay.height:
        lines, first = _lines(found.decay, names, "horizon", "ic"), found.decay.filter(factor=names[0])
        if first["low"].count():
            # One line with a gap between the two ends, so that the legend names it once.
            ends = np.concatenate([_numbers(first["low"]), [np.nan], _numbers(first["high"])])
            horizons = first["horizon"].to_list()
            lines.append(
                Line(f"95% interval of {names[0]}", "base b2", [*horizons, horizons[0], *horizons], ends)
            )
        note = "Rank correlation with the return from the next open to the close that many bars on."
        plots.append(("IC by horizon", note, lines, "bars held"))
    return plots


def _lines(table: pl.DataFrame, names: list[str], x: str, y: str) -> list[Line]:
    parts = [table.filter(factor=name) for name in names]
    return [Line(names[n], f"s{n}", part[x].to_numpy(), _numbers(part[y])) for n, part in enumerate(parts)]


def _numbers(column: pl.Series) -> np.ndarray:
    return column.cast(pl.Float64).to_numpy()
