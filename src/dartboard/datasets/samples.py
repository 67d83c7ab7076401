"""The one shape that every dataset takes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from dartboard.errors import DartboardError
from dartboard.outputs import Outputs

if TYPE_CHECKING:
    from dartboard.market.rules import Market

KEYS = ("sample_id", "symbol", "known_at", "label_end", "target")
INPUT_COLUMNS = ("text", "row")
MAX_WINDOW_NUMBERS = 500_000_000
MAX_COPIED_NUMBERS = 100_000_000
"""Features up to this size are kept a second time, row by row, since that is how models read them."""


@dataclass(frozen=True, repr=False, eq=False)
class Samples:
    """Inputs and targets that know their times. `dartboard.make_samples` and dataset builders return one.

    Parameters
    ----------
    table
        A row per sample, ordered by `known_at`:

        - `sample_id`, a unique string that does not depend on other rows, and `symbol`;
        - `known_at`, when the inputs were public, and `label_end`, when the target became known. Both are
          null throughout for undated samples;
        - `target`: an index into `classes`, or the task's own numbers. Rows where it is null, as it is not
          known yet, are never trained on or scored, but `dartboard predict` predicts them;
        - `text`, for text models, and `row`, the sample's row in `features`, for all others;
        - `trainable` (optional): false for rows that are scored but never trained on;
        - the columns of `baselines`, and anything else that the task needs, such as `forward_return`.
          These carry over into the predictions.
    task
        `classification`, `ranking`, `regression`, `forecast` or `trading`, or a subclass of
        `dartboard.tasks.Task`.
    headline
        The metric that ranks runs, by name.
    baselines
        Rules of thumb to beat, the primary first, beside those that the task adds. Each is a column
        `baseline_<name>_score`, or columns `clue_<name>_*`, on which the target is regressed using the past
        alone. `constant` needs no column.
    classes
        The name of each class, if the target is one.
    features
        `symbol`, `time` and numbers, ordered by symbol and time. A table model sees the sample's own row, and
        a sequence model the rows of that symbol that end there.
    tune_threshold
        Whether class 1 is so rare that a classifier's cut must be chosen for F1.
    bars, market, index
        Clean prices, their market's rules and an index to draw, where predictions can be traded.
    fundamentals
        For `explain` to measure a score's exposure to value, whatever the features are.
    strategy
        How a binary prediction is traded: `long_flat` holds while it is 1, and `avoid` steps aside after a 1.
    bodies
        Whether the texts are mostly whole filings, and not titles alone.
    simulated
        Whether the data is simulated.
    name
        The dataset's. Runs of one name whose test periods overlap count as tries of one question.
    outputs
        Logged with each run: `left_out_<reason>` counts as metrics, and `caveat_<topic>` sentences as tags.
    brought, stale, tables
        Set by `make_samples`: the features that read each `table.column` of the user's own; the `symbol`
        and `time` of the rows of `features` that have a stale input; and how each own table was read.
    made_with
        Also set by `make_samples`: its settings, as `dartboard run` names them, for the report to describe.

    Examples
    --------
    >>> import dartboard
    >>> samples = dartboard.make_samples("direction")
    >>> samples.classes, len(samples.feature_names)
    (('Not up', 'Up'), 15)
    """

    table: pl.DataFrame
    task: str | type
    headline: str
    baselines: tuple[str, ...] = ("constant",)
    classes: tuple[str, ...] = ()
    features: pl.DataFrame | None = None
    tune_threshold: bool = False
    bars: pl.DataFrame | None = None
    market: Market | None = None
    index: pl.DataFrame | None = None
    strategy: str | None = None
    bodies: bool = False
    simulated: bool = False
    name: str = ""
    outputs: Outputs = field(default_factory=Outputs)
    brought: dict[str, list[str]] = field(default_factory=dict)
    stale: pl.DataFrame | None = None
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    fundamentals: pl.DataFrame | None = None
    made_with: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        if missing := [name for name in KEYS if name not in self.table.columns]:
            raise DartboardError(f"The dataset's table lacks the columns {', '.join(missing)}.")
        if not self.table["known_at"].is_sorted():
            raise DartboardError("The dataset's table must be ordered by known_at.")
        if (self.table["label_end"] < self.table["known_at"]).any():
            raise DartboardError("The dataset has a label_end before its known_at. Check how both are set.")

    def __len__(self) -> int:
        return self.table.height

    def __repr__(self) -> str:
        times = self.table["known_at"]
        period = f"{times[0]:%Y-%m-%d} to {times[-1]:%Y-%m-%d}" if self.dated and len(self) else "undated"
        kind = "simulated samples" if self.simulated else "samples"
        return f"<{len(self):,} {kind}, {period}, with {len(self.feature_names):,} features>"

    def labelled(self) -> Self:
        """The samples whose target is known."""
        if not self.table["target"].has_nulls():
            return self
        return replace(self, table=self.table.filter(pl.col("target").is_not_null()))

    def trainable(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.table["trainable"].to_numpy()[rows]] if "trainable" in self.table.columns else rows

    @cached_property
    def labels(self) -> np.ndarray:
        """Each sample's class, for stratifying; all 0 where the task has no classes."""
        return self.table["target"].to_numpy() if self.classes else np.zeros(len(self), int)

    @cached_property
    def first_alike(self) -> np.ndarray:
        """For each sample, the first whose text it nearly repeats."""
        from dartboard.datasets.repeats import first_alike

        return first_alike(self.table["text"])

    @property
    def dated(self) -> bool:
        return self.table["known_at"].null_count() == 0

    @cached_property
    def times(self) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
        """`known_at` and `label_end`, as the splitters take them."""
        if not self.dated:
            return None, None
        return self.table["known_at"].to_numpy(), self.table["label_end"].to_numpy()

    @property
    def feature_names(self) -> list[str]:
        return [] if self.features is None else self.features.drop("symbol", "time").columns

    @property
    def input_kinds(self) -> set[str]:
        """The kinds of model input that these samples can give."""
        kinds = {"table", "sequence"} if self.features is not None else set()
        if "text" in self.table.columns:
            kinds |= {"text", "text_table"} if kinds else {"text"}
        return kinds

    def inputs(self, kind: str, rows: np.ndarray, window: int = 1) -> Any:
        """`X` for the given rows of `table`, in the form that `dartboard.models.protocol` describes."""
        if kind == "text":
            return self.table["text"].gather(rows).to_numpy()
        ends = self.table["row"].to_numpy()[rows].astype(np.int64)
        if kind == "table":
            return self._rows(ends)
        if kind == "text_table":
            numbers = pl.from_numpy(self._rows(ends), schema=self.feature_names, orient="row")
            return numbers.insert_column(0, self.table["text"].gather(rows)).to_pandas()
        if len(ends) * window * len(self.feature_names) > MAX_WINDOW_NUMBERS:
            raise DartboardError(
                f"{len(ends):,} windows of {window} steps would take over 2 GB. "
                "Lower model.window, or narrow data.symbols or data.start."
            )
        steps = ends[:, None] + np.arange(1 - window, 1)
        windows = self._rows(np.maximum(steps, 0), np.float32)
        windows[steps < self._first_rows[ends][:, None]] = np.nan
        return windows

    def _rows(self, rows: np.ndarray, kind: type | None = None) -> np.ndarray:
        """The features of `rows`, along a new last axis. NaN stands for whatever is not finite."""
        assert self.features is not None
        if self.features.height * self.features.width <= MAX_COPIED_NUMBERS:
            return self._numbers.astype(kind or self._numbers.dtype, copy=False)[rows]
        numbers, order = self.features.drop("symbol", "time"), np.argsort(rows, axis=None)
        found = np.empty((rows.size, numbers.width), kind or _finite(numbers.head(1)).dtype)
        for part in np.array_split(order, 1 + found.size // 2**19):
            found[part] = _finite(numbers[rows.ravel()[part]])
        return found.reshape(*rows.shape, numbers.width)

    @cached_property
    def _numbers(self) -> np.ndarray:
        assert self.features is not None
        return _finite(self.features.drop("symbol", "time"))

    @cached_property
    def _first_rows(self) -> np.ndarray:
        """For each row of `features`, the row at which its symbol starts."""
        assert self.features is not None
        first = self.features.with_row_index().select(pl.col("index").first().over("symbol"))
        return first.to_series().to_numpy().astype(np.int64)


def _finite(table: pl.DataFrame) -> np.ndarray:
    numbers = table.to_numpy(order="c", writable=True)
    numbers = numbers.astype(np.result_type(numbers, np.nan), copy=False)
    numbers[np.isinf(numbers)] = np.nan
    return numbers
