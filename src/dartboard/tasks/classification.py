"""Two classes or more, from text or numbers."""

import json
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import polars as pl
from scipy.special import softmax

from dartboard.backtest import Backtest, Settings, trade
from dartboard.metrics import Metric
from dartboard.metrics.areas import PR_AUC, ROC_AUC, Area
from dartboard.metrics.counts import ACCURACY, CELLS, F1, MACRO_F1, MCC, PRECISION, RECALL, Counted, confusion
from dartboard.models.protocol import scores_and_classes
from dartboard.models.threshold import TunedThreshold
from dartboard.tasks.base import Task, beside
from dartboard.tasks.curves import classifier_curves
from dartboard.tasks.history import History
from dartboard.tasks.knowledge import Knowledge, over_time
from dartboard.tasks.signals import Said, are_probabilities, many_way, standing, two_way

CUTS, STRETCHES = 64, 16
"""A rule's cut is one of this many quantiles of its scores, chosen for each stretch of time on the others."""
MAX_RATED_CLASSES = 20
"""With more classes, their base rates are not followed over time."""


class Classification(Task):
    """`score` is class 1's score. With more classes it is the predicted class's, beside `score_<index>`.

    Its own baselines are the best `constant` in hindsight and, for dated samples, each symbol's `base_rate`
    and its `last_outcome`, repeated or reversed.
    """

    name = "classification"
    columns: ClassVar = {"prediction": "string", "score": "double"}

    @property
    def metrics(self) -> Sequence[Metric]:
        binary = (F1, PRECISION, RECALL, ROC_AUC, PR_AUC, *CELLS) if self._binary else ()
        return (ACCURACY, MACRO_F1, MCC, *binary)

    @property
    def baselines(self) -> tuple[str, ...]:
        rated = ["base_rate"] * (len(self.samples.classes) <= MAX_RATED_CLASSES)
        own = [*rated, "last_outcome"] if self.samples.dated else []
        return tuple(dict.fromkeys([*super().baselines, "constant", *own]))

    def prepare(self, model: Any) -> Any:
        prepared = super().prepare(model)
        return TunedThreshold(prepared) if self.samples.tune_threshold else prepared

    def prepare_for_search(self, model: Any, metric: Metric) -> Any:
        return super().prepare(model) if isinstance(metric, Area) else self.prepare(model)

    def predict(self, model: Any, rows: np.ndarray) -> pl.DataFrame:
        known, prediction = scores_and_classes(model, self.inputs(model, rows))
        # A class that training never met gets the lowest score there could be.
        floor = 0 if hasattr(model, "predict_proba") else -np.inf
        scores = np.full((len(rows), len(self.samples.classes)), floor, dtype=float)
        scores[:, model.classes_] = known
        return self._table(rows, scores, prediction)

    def adopt(self, said: Said) -> pl.DataFrame:
        if not self._binary:
            return self._table(said.rows, *many_way(said, self.samples.classes))
        score, prediction = two_way(said, self.samples, self.samples.classes or ("0", "1"))
        return self._table(said.rows, score[:, None], prediction)

    def blend(self, tables: Sequence[pl.DataFrame], weights: np.ndarray) -> pl.DataFrame:
        """The mean probability. Where a score is none, two classes take each score's standing so far."""
        names = (
            ["score"] if self._binary else [f"score_{index}" for index in range(len(self.samples.classes))]
        )
        scores = [table.select(names).to_numpy() for table in tables]
        if not self._binary:
            scores = [own if are_probabilities(own) else softmax(own, axis=1) for own in scores]
        elif self.samples.tune_threshold or not all(map(are_probabilities, scores)):
            scores = [standing(own[:, 0], self.samples, self.rows_of(tables[0]))[:, None] for own in scores]
        return pl.DataFrame(np.tensordot(weights, scores, 1).clip(0, 1), schema=names, orient="row")

    def with_baselines(self, predictions: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
        constant = self._best(self.rivals(predictions))
        columns = []
        for name in self.baselines:
            if name == "constant":
                rule = constant
            elif name == "last_outcome":
                rule = self._last_outcome(constant, rows)
            else:
                rule = self._from_scores(predictions, self._rule_scores(name, rows))
            columns += rule.select(
                pl.col("score", "prediction").name.prefix(f"baseline_{name}_")
            ).get_columns()
        return predictions.with_columns(columns)

    def rivals(self, predictions: pl.DataFrame) -> list[pl.DataFrame]:
        """Every constant, the commonest class first."""
        target = predictions["target"].to_numpy()
        sizes = np.bincount(target, minlength=len(self.samples.classes))
        return [
            predictions.with_columns(score=float(np.mean(target == 1)), prediction=pl.lit(index, pl.Int64))
            for index in np.argsort(-sizes, kind="stable")[:MAX_RATED_CLASSES]
        ]

    def knowledge(self, predictions: pl.DataFrame, baselines: Sequence[str]) -> Knowledge | None:
        if self._binary:
            return super().knowledge(predictions, baselines)
        common = (
            predictions["target"].value_counts().sort("count", "target")["target"].tail(MAX_RATED_CLASSES)
        )
        outcomes = predictions.select((pl.col("target") == index).alias(str(index)) for index in common)
        # A baseline's score is that of the class that it names, so each class that it can name is a clue.
        named = predictions.with_columns(
            pl.when(pl.col(f"baseline_{name}_prediction") == index)
            .then(f"baseline_{name}_score")
            .otherwise(0)
            .alias(f"clue_{name}_{index}")
            for name in baselines
            for index in common
        )
        return over_time(named, baselines, predictions.select(f"score_{index}" for index in common), outcomes)

    def backtest(self, predictions: pl.DataFrame, settings: Settings) -> Backtest | None:
        samples = self.samples
        if samples.strategy == "long_flat":
            predictions = self.with_idle(predictions, "sample_id", "prediction")
        return (
            trade(samples.strategy, predictions, samples.bars, samples.market, settings)
            if samples.strategy
            else None
        )

    def curves(self, predictions: pl.DataFrame) -> dict[str, Any]:
        return classifier_curves(predictions, self.baselines[0])

    def files(self, predictions: pl.DataFrame) -> dict[str, bytes]:
        from dartboard.tasks.plots import confusion_plot

        classes = self.samples.classes
        counts = confusion(predictions, len(classes))
        table = {"classes": classes, "rows": "true", "columns": "predicted", "counts": counts.tolist()}
        return {
            "confusion_matrix.png": confusion_plot(counts, classes),
            "confusion_matrix.json": json.dumps(table, ensure_ascii=False).encode(),
        }

    def said_and_true(self, predictions: pl.DataFrame) -> pl.DataFrame:
        if self._binary:
            return super().said_and_true(predictions)
        return predictions.select(said="prediction", true="target").cast(pl.String)

    def _table(self, rows: np.ndarray, scores: np.ndarray, prediction: np.ndarray) -> pl.DataFrame:
        prediction = prediction.astype(np.int64)
        columns = {"prediction": prediction, "score": scores[:, -1]}
        if not self._binary:
            columns["score"] = scores[np.arange(len(rows)), prediction]
            columns |= {f"score_{index}": column for index, column in enumerate(scores.T)}
        return beside(self.frame(rows), columns)

    @property
    def _binary(self) -> bool:
        return len(self.samples.classes) <= 2

    @property
    def _by_counts(self) -> Metric:
        """The headline if it is one of predicted classes, and otherwise what the model's own cut aims at."""
        if isinstance(self.headline, Counted):
            return self.headline
        return F1 if self.samples.tune_threshold else ACCURACY

    @property
    def _history(self) -> History:
        classes = [1] if self._binary else range(len(self.samples.classes))
        return History.of(self.samples, lambda: (self.samples.labels[:, None] == classes).astype(float))

    def _best(self, rules: list[pl.DataFrame]) -> pl.DataFrame:
        """In hindsight. Ties go to the first."""
        metrics = dict.fromkeys([self.headline, self._by_counts])
        return max(
            rules, key=lambda rule: [np.nan_to_num(m.direction * m(rule), nan=-np.inf) for m in metrics]
        )

    def _last_outcome(self, constant: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
        last, usual = self._history.last()[rows], constant["prediction"][0]
        if not self._binary:
            known = ~np.isnan(last[:, 0])
            return constant.with_columns(
                score=known * 1.0, prediction=np.where(known, last.argmax(axis=1), usual)
            )
        return self._best(
            [
                constant.with_columns(
                    score=np.nan_to_num(said, nan=0.5),
                    prediction=np.nan_to_num(said, nan=usual).astype(np.int64),
                )
                for said in (last[:, 0], 1 - last[:, 0])
            ]
        )

    def _rule_scores(self, name: str, rows: np.ndarray) -> np.ndarray:
        if (column := f"baseline_{name}_score") not in self.samples.table.columns:
            return self._history.rule(name)[rows]
        scores = self.samples.table[column].gather(rows).cast(pl.Float64).fill_nan(None)
        return scores.fill_null(scores.median() or 0.0).to_numpy()[:, None]

    def _from_scores(self, predictions: pl.DataFrame, scores: np.ndarray) -> pl.DataFrame:
        if scores.shape[1] > 1:
            return predictions.with_columns(score=scores.max(axis=1), prediction=scores.argmax(axis=1))
        target, classes = predictions["target"].to_numpy(), max(2, len(self.samples.classes))
        cuts = [_above_best_cut(scores[:, 0], target, classes, self._by_counts)]
        if (likelier := scores[:, 0] > 0.5).any():
            cuts.append(likelier)
        rules = [
            predictions.with_columns(score=scores[:, 0], prediction=cut.astype(np.int64)) for cut in cuts
        ]
        return max(rules, key=self._by_counts)


def _above_best_cut(score: np.ndarray, target: np.ndarray, classes: int, metric: Metric) -> np.ndarray:
    """A cut that saw the rows that it is scored on would owe too much to luck, and could bury real skill."""
    level = np.searchsorted(np.quantile(score, np.arange(1, CUTS) / CUTS), score)
    stretch = np.arange(len(score)) * STRETCHES // len(score)
    own = np.bincount((stretch * CUTS + level) * classes + target, minlength=STRETCHES * CUTS * classes)
    own = own.reshape(STRETCHES, CUTS, classes)
    below = np.pad((own.sum(axis=0) - own).cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
    counts = np.zeros((*below.shape, classes))
    counts[..., 0], counts[..., 1] = below, below[:, -1:] - below
    return level >= metric.formula(counts).argmax(axis=1)[stretch]
