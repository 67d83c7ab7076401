"""The callable that a `features` config makes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from dartboard.errors import DartboardError, some
from dartboard.features import inputs
from dartboard.features.across import is_across
from dartboard.features.as_of import Table
from dartboard.features.evaluation import Sources, evaluate
from dartboard.features.filings import is_of_filings
from dartboard.features.formulas import Definition, define
from dartboard.features.library import SETS, SHORTHANDS
from dartboard.features.naming import IS, spelled, written
from dartboard.features.terms import Program, Term, source

MAX_CATEGORIES = 200
"""In a column that becomes features as it stands, one for each."""


@dataclass(frozen=True)
class Origins:
    """Where features came from, as far as that matters to those who use them."""

    brought: dict[str, list[str]] = field(default_factory=dict)
    """For each `table.column` of the user's own, the features that read it."""
    as_they_are: frozenset[str] = frozenset()
    """Features that comparing stocks would spoil: one category each, or made of series of the date alone."""
    maybe_shared: frozenset[str] = frozenset()
    """Others that may turn out to be the same for all stocks."""
    stale: pl.DataFrame | None = None
    """`symbol` and `time` of the rows with an overdue or expired input. None if no input could be."""


class FeatureSet:
    """Features of each bar, computed from that bar and earlier ones.

    Parameters
    ----------
    sets
        Built-in sets: `raw`, `chart`, `indicators`, `factors`, `alpha158` and others. A built-in feature
        whose inputs the data lacks is left out.
    extra
        Features of your own, by name. Each is a formula, such as `mean(close, 7) / close`, or a function
        whose parameters are named after inputs. It is given one stock's arrays and returns a value per bar.
    expiry_days
        How long the figures of `data.fundamentals` count after they were published.
    optional
        More features, like `extra`, but each is left out if the data lacks a table or an input that it reads.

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
        self,
        sets: Sequence[str] = (),
        extra: Mapping[str, Definition] | None = None,
        expiry_days: int = 456,
        optional: Mapping[str, Definition] | None = None,
    ) -> None:
        self.sets = [sets] if isinstance(sets, str) else list(sets)
        self.extra, self.optional = dict(extra or {}), dict(optional or {})
        self.expiry_days = expiry_days
        if unknown := [name for name in self.sets if name not in SETS]:
            raise DartboardError(f"features.sets: there is no {unknown[0]}. Choose from {', '.join(SETS)}.")
        if not isinstance(expiry_days, int) or expiry_days < 1:
            raise DartboardError(
                f"features.expiry_days={expiry_days}: give a whole number of days, 1 or more."
            )
        if taken := {"symbol", "time"} & {*self.extra, *self.optional}:
            raise DartboardError(f"features.extra: {min(taken)} names a key column. Choose another name.")
        self._terms()  # Refuses a bad formula at once.

    @property
    def sources(self) -> set[str]:
        """The names of the inputs that the formulas read."""
        return _read_by(self._terms().values())

    @property
    def own_sources(self) -> set[str]:
        """Of those, the ones that the user's own formulas read."""
        terms = [term for name, term in self._terms().items() if name in self.extra or name in self.optional]
        return _read_by(terms)

    @property
    def needs_fundamentals(self) -> bool:
        """Whether any feature reads a company's figures."""
        return not self.sources.isdisjoint(inputs.FUNDAMENTALS)

    def __call__(
        self,
        bars: pl.DataFrame,
        fundamentals: pl.DataFrame | None = None,
        keep: np.ndarray | None = None,
        tables: Mapping[str, Table] | None = None,
    ) -> pl.DataFrame:
        """`symbol`, `time` and a Float32 column per feature, as known at each bar's close.

        `bars` come from `clean_prices`. A value is null during its warm-up, on a halt, and wherever it would
        not be finite. `keep`, a mask of the bars, returns those rows alone, without ever holding the others.
        `tables` are the user's own. The columns of one that no formula reads are features as they stand.
        """
        return self.with_origins(Sources(bars, fundamentals, tables or {}, self.expiry_days), keep)[0]

    def with_origins(
        self, sources: Sources, keep: np.ndarray | None = None, unnamed: bool = True
    ) -> tuple[pl.DataFrame, Origins]:
        """The same features, and where they came from. `unnamed` are the columns that need no formula."""
        terms = self._possible(sources)
        terms |= _unnamed(terms, sources) if unnamed else {}
        if not terms:
            raise DartboardError(
                "features: none are chosen, or the data has the inputs of none. Set features.sets, "
                "features.extra or data.tables."
            )
        features, stale = evaluate(terms, sources, keep)
        return features, _origins(terms, sources, stale)

    def _terms(self) -> dict[str, Term]:
        built_in = {name: formula for chosen in self.sets for name, formula in SETS[chosen].items()}
        definitions = {**built_in, **self.optional, **self.extra}
        return {str(name): define(name, text) for name, text in definitions.items()}

    def _possible(self, sources: Sources) -> dict[str, Term]:
        terms = {}
        for name, term in self._terms().items():
            own = name in self.extra or name in self.optional
            try:
                missing = {read for read in term.sources if not sources.has(read, own)}
                if missing and name in self.extra:
                    raise DartboardError(_lacking(min(missing).partition(IS)[0], sources))
                if not missing:
                    sources.check_categories(term)
                    terms[name] = term
            except DartboardError as error:
                raise DartboardError(f"Feature {name}: {error}") from None
        return terms


def _read_by(terms: Iterable[Term]) -> set[str]:
    return {name.partition(IS)[0] for term in terms for name in term.sources}


def _lacking(name: str, sources: Sources) -> str:
    if name == "value":
        return f"the traded value is not known. {inputs.RESTATED}"
    if is_of_filings(name):
        return "it reads filings. Set data.filings to a file or a folder."
    way_out = "Use"
    if name in inputs.FUNDAMENTALS:
        way_out = "Set data.fundamentals to a file that has it, or use"
    elif "." in name:
        way_out = f"Set data.tables.{name.partition('.')[0]} to a file that has it, or use"
    own = [written(column) for table in sources.tables.values() for column in table.columns]
    known = [*own, *sorted(sources.built_in - {" day"} | SHORTHANDS.keys())]
    return f"the data has no input {name}. {way_out} one of {some(known, 60)}."


def _unnamed(terms: dict[str, Term], sources: Sources) -> dict[str, Term]:
    """The columns that are features with no formula. One of categories gives a feature for each."""
    read = {place[0] for name in _read_by(terms.values()) if (place := sources.place(name))}
    taken = [
        *terms,
        *sources.built_in,
        *(name for table in sources.tables.values() for name in table.columns),
    ]
    found = {}
    for owner, table in sources.tables.items():
        for column in (() if owner in read else table.columns) if table.features is None else table.features:
            full, categories = f"{owner}.{column}", table.categories(column)
            name = column if len(spelled(column.lower(), map(str.lower, taken))) == 1 else full
            if categories is None:
                found[name] = source(full)
            elif len(categories) <= MAX_CATEGORIES:
                found |= {f"{name}={category}": source(f"{full}{IS}{category}") for category in categories}
            else:
                raise DartboardError(
                    f"data.tables.{owner}: column {column} has {len(categories):,} categories, and at most "
                    f"{MAX_CATEGORIES} can each be a feature. Choose others of {some(table.columns, 20)}, "
                    f"as in data.tables.{owner}.features=[a,b]."
                )
    return found


def _origins(terms: dict[str, Term], sources: Sources, stale: pl.DataFrame | None) -> Origins:
    brought: dict[str, list[str]] = {}
    as_they_are, maybe_shared = set(), set()
    compared = any(map(is_across, Program(list(terms.values())).steps))
    for name, term in terms.items():
        places = [sources.place(read) for read in sorted(term.sources - {"age", " day", "market_change"})]
        own = [place for place in places if place and sources.tables[place[0]].kind != "totals"]
        for place in dict.fromkeys(own):
            brought.setdefault(".".join(place), []).append(name)
        by_date = [place for place in own if "symbol" not in sources.tables[place[0]].rows.columns]
        if own and (len(by_date) == len(places) or (term.function is None and IS in term.arguments[0])):
            as_they_are.add(name)
        elif own or (compared and any(map(is_across, Program([term]).steps))):
            maybe_shared.add(name)
    return Origins(brought, frozenset(as_they_are), frozenset(maybe_shared), stale)
