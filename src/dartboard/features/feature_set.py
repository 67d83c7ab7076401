"""The callable that a `features` config makes."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import polars as pl

from dartboard.errors import DartboardError
from dartboard.features import inputs
from dartboard.features.formulas import Definition, define
from dartboard.features.library import SETS, SHORTHANDS
from dartboard.features.terms import Program, Term

BLOCK_ROWS = 48_000
"""Segments are worked through in groups of about this many bars, which stay in the processor's cache."""


class FeatureSet:
    """Features of each bar, computed from that bar and earlier ones.

    Parameters
    ----------
    sets
        Built-in sets: `raw`, `chart`, `indicators`, `factors` or `alpha158`. A built-in feature whose inputs
        the data lacks is left out.
    extra
        Features of your own, by name. Each is a formula, such as `mean(close, 7) / close`, or a function
        whose parameters are named after inputs. It is given one stock's arrays and returns a value per bar.
    expiry_days
        How long a report's figures count after they were published.

    Returns
    -------
    polars.DataFrame
        When called with bars from `clean_prices`: `symbol`, `time` and a column per feature.

    Examples
    --------
    >>> from dartboard.datasets.source import Data
    >>> bars = Data(simulation={"n_stocks": 2, "n_days": 60}).bars
    >>> FeatureSet(extra={"weekly": "close / lag(close, 5) - 1"})(bars).columns
    ['symbol', 'time', 'weekly']
    """

    def __init__(
        self, sets: Sequence[str] = (), extra: Mapping[str, Definition] | None = None, expiry_days: int = 456
    ) -> None:
        self.sets = [sets] if isinstance(sets, str) else list(sets)
        self.extra = dict(extra or {})
        self.expiry_days = expiry_days
        if unknown := [name for name in self.sets if name not in SETS]:
            raise DartboardError(f"features.sets: there is no {unknown[0]}. Choose from {', '.join(SETS)}.")
        if not isinstance(expiry_days, int) or expiry_days < 1:
            raise DartboardError(
                f"features.expiry_days={expiry_days}: give a whole number of days, 1 or more."
            )
        if taken := {"symbol", "time"} & self.extra.keys():
            raise DartboardError(f"features.extra: {min(taken)} names a key column. Choose another name.")
        if not self._terms():
            raise DartboardError("features: none are chosen. Set features.sets or features.extra.")

    @property
    def needs_fundamentals(self) -> bool:
        """Whether any feature reads more than the bars."""
        return not Program(list(self._terms().values())).sources <= set(inputs.FROM_BARS)

    def __call__(
        self, bars: pl.DataFrame, fundamentals: pl.DataFrame | None = None, keep: np.ndarray | None = None
    ) -> pl.DataFrame:
        """`symbol`, `time` and a Float32 column per feature, as known at each bar's close.

        `bars` come from `clean_prices`. A value is null during its warm-up, on a halt, and wherever it would
        not be finite. `keep`, a mask of the bars, returns those rows alone, without ever holding the others.
        """
        terms = self._possible(inputs.available(bars, fundamentals))
        program = Program(list(terms.values()))
        table = inputs.input_table(bars, fundamentals, program.sources, self.expiry_days)
        rows = np.arange(bars.height) if keep is None else np.flatnonzero(keep)
        columns = [np.empty(len(rows), np.float32) for _ in terms]

        def work(edges: tuple[int, int]) -> None:
            block = table[edges[0] : edges[1]]
            place = slice(*np.searchsorted(rows, edges))
            wanted = slice(None) if keep is None else rows[place] - edges[0]
            halted = ~block["traded"].to_numpy()[wanted]
            with np.errstate(all="ignore"):
                for number, values in program.run(lambda name: block[name].cast(pl.Float64).to_numpy()):
                    part = columns[number][place]
                    part[:] = values[wanted]
                    part[halted | np.isinf(part)] = np.nan

        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            list(pool.map(work, pairwise(_block_edges(table["age"].to_numpy()))))
        keys = bars.select("symbol", "time")
        numbers = [pl.Series(name, columns.pop(0), nan_to_null=True) for name in terms]
        return (keys if keep is None else keys[rows]).hstack(numbers)

    def _terms(self) -> dict[str, Term]:
        built_in = {name: formula for chosen in self.sets for name, formula in SETS[chosen].items()}
        return {str(name): define(name, text) for name, text in {**built_in, **self.extra}.items()}

    def _possible(self, available: set[str]) -> dict[str, Term]:
        terms = {}
        for name, term in self._terms().items():
            if not (missing := Program([term]).sources - available):
                terms[name] = term
            elif name in self.extra and "value" in missing:
                raise DartboardError(f"Feature {name}: the traded value is not known. {inputs.RESTATED}")
            elif name in self.extra:
                way_out = (
                    "Set data.fundamentals to a file that has it, or use"
                    if missing & set(inputs.FUNDAMENTALS)
                    else "Use"
                )
                raise DartboardError(
                    f"Feature {name}: the data has no input {min(missing)}. "
                    f"{way_out} one of {', '.join(sorted(available | SHORTHANDS.keys()))}."
                )
        return terms


def _block_edges(age: np.ndarray) -> list[int]:
    starts = np.flatnonzero(age == 0)
    _, firsts = np.unique(starts // BLOCK_ROWS, return_index=True)
    return [*starts[firsts].tolist(), len(age)]
