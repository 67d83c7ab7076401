"""An explanation as plain tables, which a run stores and the report shows."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field

import polars as pl

from dartboard.errors import DartboardError

ARTIFACT, FORMAT_VERSION = "explanation.json", 1
TAG = "explained"
"""A run has this tag once it holds the artifact."""
SCORE = "score"
"""The name of the model's own score among the factors."""


@dataclass(frozen=True)
class MarkedText:
    """One test sample's text, or the stretch of it around the word that mattered most."""

    sample_id: str
    symbol: str | None
    predicted: str
    true: str
    toward: str
    """The class that the weights speak of."""
    pieces: list[tuple[str, float]]
    """The text in order, each piece with its weight: from -1, against that class, to 1, for it."""


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """What `Result.explain` and `dartboard.factor_table` return.

    Printing one gives the main findings, and a notebook shows its tables and plots. Each table is a Polars
    frame, which is empty where its part does not apply: `notes` says why. `low` and `high` bound a 95%
    interval. `clear` is true where `p_value`, which is corrected for the table's other rows, is 0.05 or less.

    Attributes
    ----------
    importance, groups
        How far the score's IC falls when a `feature` is shuffled, or a `group` of correlated ones together.
        The most important come first.
    factors
        The `ic`, or rank correlation with the target, of the `score` and then of each `factor`, the strongest
        of the clear ones first. `spread` is the mean target of its top fifth less that of its bottom fifth.
    decay, quantiles
        Each one's `ic` with the return over each `horizon` in bars, and the `mean` and `excess` return of
        each `quantile`, 1 being the lowest fifth. In `quantiles`, no horizon stands for the target itself.
    segments
        The headline `score` beside the `baseline`'s, and its `lead`, in each `segment` of what it is cut
        `by`. Those whose lead stands out most from the others of their kind come first.
    exposures
        The score's rank correlation with each `style`: size, volatility, momentum and value.
    words
        The mean `effect` of each `word` on the score of a `class`, the strongest first. `rate` is how often
        test samples with that word really were of that class, beside the `base_rate`, and `clear` says
        whether that is beyond noise.
    texts
        Single texts, with their words weighed.
    notes
        What was left out or sampled, and why.

    Examples
    --------
    >>> import dartboard
    >>> from sklearn.naive_bayes import GaussianNB
    >>> result = dartboard.evaluate(GaussianNB(), dartboard.make_samples("direction", start="2015"))
    >>> result.explain(parts=["segments"]).segments["by"].unique().sort().to_list()
    ['liquidity', 'market trend', 'market volatility', 'year']
    """

    title: str = ""
    metric: str = ""
    """The name of the headline, which `segments` are scored by."""
    baseline: str = ""
    """The strongest over the whole test."""
    importance: pl.DataFrame = field(default_factory=pl.DataFrame)
    groups: pl.DataFrame = field(default_factory=pl.DataFrame)
    factors: pl.DataFrame = field(default_factory=pl.DataFrame)
    decay: pl.DataFrame = field(default_factory=pl.DataFrame)
    quantiles: pl.DataFrame = field(default_factory=pl.DataFrame)
    segments: pl.DataFrame = field(default_factory=pl.DataFrame)
    exposures: pl.DataFrame = field(default_factory=pl.DataFrame)
    words: pl.DataFrame = field(default_factory=pl.DataFrame)
    texts: list[MarkedText] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """Those that have rows, by name."""
        return {name: t for name, t in vars(self).items() if isinstance(t, pl.DataFrame) and t.height}

    def log(self, run: str) -> None:
        """Add it to a tracked run, such as the one that `Result.log` returns. The report then shows it."""
        from dartboard.report.explanation.files import explanation_files
        from dartboard.tracking import Tracker, replace_files

        tracker = Tracker()
        run_id = tracker.run_id(run)
        replace_files(tracker, run_id, explanation_files(self), ("explanation_", "explanation."))
        tracker.set_tags({run_id: {TAG: "true"}})

    def to_bytes(self) -> bytes:
        plain = {name: value for name, value in vars(self).items() if not isinstance(value, pl.DataFrame)}
        tables = {name: table.to_dict(as_series=False) for name, table in self.tables.items()}
        values = plain | {"format": FORMAT_VERSION, "tables": tables, "texts": list(map(asdict, self.texts))}
        return json.dumps(values, ensure_ascii=False).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Explanation:
        values = json.loads(content)
        if (version := values.pop("format")) > FORMAT_VERSION:
            raise DartboardError(f"{ARTIFACT} is stored in format {version}. Upgrade dartboard.")
        tables = {name: pl.DataFrame(columns) for name, columns in values.pop("tables").items()}
        return cls(**values | tables | {"texts": [MarkedText(**text) for text in values["texts"]]})

    def __repr__(self) -> str:
        from dartboard.report.explanation.findings import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from dartboard.report.explanation.files import as_html

        return as_html(self)
