"""Pictures of a study."""

import numpy as np

from dartboard.experiment.tuning.study import Study
from dartboard.figures import ACCENT, BASELINE, MODEL, figure, png, styled


@styled()
def history_plot(study: Study, metric: str, title: str) -> bytes:
    """Trials that stopped early have no score to compare, and are marked along the bottom."""
    drawing = figure(7, 3.8)
    axes = drawing.subplots()
    scores, best = np.array([trial.score for trial in study.trials]), study.best
    numbers = np.arange(len(scores))
    axes.plot(numbers, scores, "o", color=MODEL, markersize=4, label="Trial")
    so_far = study.sign * np.fmax.accumulate(study.sign * scores)
    axes.step(numbers, so_far, where="post", color=ACCENT, linewidth=1.2, label="Best so far")
    axes.plot(best.number, best.score, "o", color=ACCENT, markersize=9, fillstyle="none")
    axes.axhline(best.outcome.baseline, color=BASELINE, linestyle="--", linewidth=1, label="Baseline")
    for state, marker in (("pruned", "|"), ("failed", "x")):
        if stopped := [trial.number for trial in study.trials if trial.outcome.state == state]:
            heights, along = [0.03] * len(stopped), axes.get_xaxis_transform()
            axes.plot(stopped, heights, marker, color=BASELINE, label=state.title(), transform=along)
    axes.margins(y=0.12)
    axes.set(xlabel="Trial", ylabel=f"Validation {metric}")
    axes.set_title(title, loc="left")
    axes.locator_params(axis="x", integer=True)
    drawing.legend(loc="outside lower center", ncols=5)
    return png(drawing)


@styled()
def importance_plot(importances: dict[str, float], complete: int, title: str) -> bytes:
    drawing = figure(7, 1.3 + 0.3 * max(len(importances), 1))
    axes = drawing.subplots()
    bars = axes.barh(list(importances), list(importances.values()), color=MODEL, height=0.6)
    axes.bar_label(bars, fmt="{:.0%}", padding=3)
    if not importances:
        axes.text(0.5, 0.5, "No two complete trials differ in score.", ha="center", transform=axes.transAxes)
        axes.set_yticks([])
    axes.invert_yaxis()
    axes.set(
        xlim=(0, 1.1), xticks=[], xlabel=f"Share of the variation in score, over {complete} complete trials"
    )
    axes.spines["bottom"].set_visible(False)
    axes.set_title(title, loc="left")
    return png(drawing)
