"""Line charts as coordinates, which the page's template draws as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num, num2date
from matplotlib.ticker import MaxNLocator

WIDTH = 520
LEFT, RIGHT, TOP, BOTTOM = 56, 504, 10, 226

Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class Line:
    name: str
    style: str
    """A CSS class."""
    x: Sequence[float] | np.ndarray
    """Numbers, or `datetime64`."""
    y: Sequence[float] | np.ndarray


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    x_label: str
    x_ticks: Ticks
    y_ticks: Ticks
    paths: list[tuple[Line, str]]
    x_range: tuple[float, float] = (0, 1)

    def across(self, x: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.interp(_numbers(x), self.x_range, (LEFT, RIGHT))


def chart(
    title: str, note: str, lines: list[Line], x_label: str = "", hidden: Sequence[Line] = ()
) -> Chart | None:
    """An undefined value leaves a gap. With nothing to draw, there is no chart. `hidden` lines get room."""
    lines = [line for line in lines if np.isfinite(line.y).any()]
    if not lines:
        return None
    dated = np.asarray(lines[0].x).dtype.kind == "M"
    xs = [_numbers(line.x) for line in lines]
    ends = [_numbers(np.concatenate([line.x for line in hidden]))] if hidden else []
    x_range, x_ticks = (_date_axis if dated else _number_axis)(np.concatenate([*xs, *ends]))
    y_range, y_ticks = _number_axis(np.concatenate([line.y for line in lines]))

    def across(values: np.ndarray | float) -> np.ndarray:
        return np.round(np.interp(values, x_range, (LEFT, RIGHT)), 1)

    def up(values: Sequence[float] | np.ndarray | float) -> np.ndarray:
        return np.round(np.interp(values, y_range, (BOTTOM, TOP)), 1)

    return Chart(
        title,
        note,
        x_label,
        [(float(across(value)), label) for value, label in x_ticks],
        [(float(up(value)), label) for value, label in y_ticks],
        [(line, _path(across(x), up(line.y))) for line, x in zip(lines, xs, strict=True)],
        x_range,
    )


def _numbers(x: Sequence[float] | np.ndarray) -> np.ndarray:
    values = np.asarray(x)
    return date2num(values) if values.dtype.kind == "M" else values.astype(float)


def _path(x: np.ndarray, y: np.ndarray) -> str:
    """Each stretch starts with a line of no length, so that a lone point shows as a dot."""
    drawn = np.isfinite(y)
    starts = drawn & ~np.append(False, drawn[:-1])
    points = zip(x[drawn].tolist(), y[drawn].tolist(), starts[drawn], strict=True)
    return "".join(f"M{a},{b}h0" if start else f"L{a},{b}" for a, b, start in points)


def _number_axis(values: np.ndarray) -> tuple[tuple[float, float], Ticks]:
    values = values[np.isfinite(values)]
    pad = 0.0 if np.ptp(values) > 1e-9 else 0.1
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(values.min() - pad, values.max() + pad)
    decimals = max(0, -int(np.floor(np.log10(ticks[1] - ticks[0]) + 1e-6)))
    return (ticks[0], ticks[-1]), [(tick, f"{tick:z,.{decimals}f}") for tick in ticks]


def _date_axis(days: np.ndarray) -> tuple[tuple[float, float], Ticks]:
    first, last = (days.min(), days.max()) if np.ptp(days) else (days[0] - 2, days[0] + 2)
    locator = AutoDateLocator(minticks=3, maxticks=7)
    ticks = [tick for tick in locator.tick_values(num2date(first), num2date(last)) if first <= tick <= last]
    labels = ConciseDateFormatter(locator).format_ticks(ticks) if ticks else []
    return (first, last), list(zip(ticks, labels, strict=True))
