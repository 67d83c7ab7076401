"""Two classes or more, from text or numbers."""

import json
from typing import Any

import numpy as np
import polars as pl

from dartboard.evaluation.classification import (
    CURVE_METRICS,
    classification_metrics,
    confusion,
    count_metrics,
)
from dartboard.evaluation.memorisation import memorisation
from dartboard.evaluation.plots import confusion_plot
from dartboard.experiment.tasks.base import Task
from dartboard.models.protocol import class_scores, input_kind
from dartboard.models.threshold import TunedThreshold, best_threshold
from dartboard.outputs import Outputs


class Classification(Task):
    """`score` is class 1's score. With more classes it is the predicted class's, beside `score_<index>`."""

    reads_text = False

    def prepare(self, model: Any) -> Any:
        self.reads_text = input_kind(model).startswith("text")
        prepared = super().prepare(model)
        return TunedThreshold(prepared) if self.samples.tune_threshold else prepared

    def prepare_for_search(self, model: Any, metric: str) -> Any:
        return super().prepare(model) if metric in CURVE_METRICS else self.prepare(model)

    def predict(self, model: Any, rows: np.ndarray) -> pl.DataFrame:
        known = class_scores(model, self.inputs(model, rows))
        # A class that training never met gets the lowest score there could be.
        floor = 0 if hasattr(model, "predict_proba") else -np.inf
        scores = np.full((len(rows), len(self.samples.classes)), floor, dtype=float)
        scores[:, model.classes_] = known
        if scores.shape[1] > 2:
            columns = {f"score_{index}": column for index, column in enumerate(scores.T)}
            return self.frame(rows).with_columns(
                prediction=scores.argmax(axis=1), score=scores.max(axis=1), **columns
            )
        tuned = isinstance(model, TunedThreshold)
        prediction = scores[:, 1] > model.threshold_ if tuned else scores.argmax(axis=1)
        return self.frame(rows).with_columns(prediction=prediction.astype(np.int64), score=scores[:, 1])

    def add_baselines(self, predictions: pl.DataFrame, train: np.ndarray) -> pl.DataFrame:
        y = self.targets(None, train)
        columns = {}
        for name in self.samples.baselines:
            score, prediction = f"baseline_{name}_score", f"baseline_{name}_prediction"
            if name == "constant":
                columns[score] = pl.lit(float(np.mean(y == 1)))
                columns[prediction] = pl.lit(self._best_constant(y), pl.Int64)
            elif score not in self.samples.table.columns:
                columns[score], columns[prediction] = pl.lit(0.0), pl.lit(0)
            else:
                past = self.samples.table[score].gather(train).fill_nan(None)
                middle = past.median() or 0.0
                columns[score] = pl.col(score).fill_nan(None).fill_null(middle)
                cut = best_threshold(past.fill_null(middle).to_numpy(), y)
                columns[prediction] = (columns[score] > cut).cast(pl.Int64)
        return predictions.with_columns(**columns)

    def _best_constant(self, y: np.ndarray) -> int:
        """By the headline metric on the training targets. Ties go to the majority."""
        metric = self.config["metric"] or self.samples.headline
        if metric in CURVE_METRICS:  # No constant has a ranking, so judge it as the model's threshold is.
            metric = "f1" if self.samples.tune_threshold else "accuracy"
        sizes = np.bincount(y, minlength=len(self.samples.classes))
        scores = count_metrics(sizes[:, None] * np.eye(len(sizes))[:, None])[metric]
        return int(np.lexsort((-sizes, -scores))[0])

    def metrics(self, predictions: pl.DataFrame) -> dict[str, float]:
        return classification_metrics(predictions, len(self.samples.classes))

    def outputs(self, predictions: pl.DataFrame, trained_on: list[np.ndarray]) -> Outputs:
        classes = self.samples.classes
        counts = confusion(predictions, len(classes))
        table = {"classes": classes, "rows": "true", "columns": "predicted", "counts": counts.tolist()}
        outputs = Outputs(
            files={
                "confusion_matrix.png": confusion_plot(counts, classes),
                "confusion_matrix.json": json.dumps(table, ensure_ascii=False).encode(),
            }
        )
        if self.reads_text:
            outputs |= self._memorisation(predictions, trained_on)
        return outputs | self._backtest(predictions)

    def _memorisation(self, predictions: pl.DataFrame, trained_on: list[np.ndarray]) -> Outputs:
        table = self.samples.table
        texts = predictions.join(table.select("sample_id", "text"), on="sample_id", maintain_order="left")
        seen = [
            fold["text"].is_in(table["text"].gather(rows).implode())
            for fold, rows in zip(texts.partition_by("fold"), trained_on, strict=True)
        ]
        return memorisation(predictions, texts["text"], pl.concat(seen), self.metrics)

    def _backtest(self, predictions: pl.DataFrame) -> Outputs:
        samples = self.samples
        if samples.strategy is None or not self.config["chronological"]:
            return Outputs()
        from dartboard.backtest import Settings, trade

        strategy, settings = samples.strategy, self.config["backtest"]
        traded = trade(strategy, predictions, samples.bars, samples.market, Settings.of(settings))
        return Outputs(traded.metrics, tags=traded.tags, files=traded.files()) if traded else Outputs()
