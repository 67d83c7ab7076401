"""From a predictions table, and its backtest, to the evidence on each of the three questions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dartboard.market.survivors import SMALL
from dartboard.metrics import METRICS
from dartboard.metrics.base import BlockScores
from dartboard.metrics.returns import log_growth, performance, years_spanned
from dartboard.outputs import Outputs
from dartboard.tasks import Task
from dartboard.tasks.artefacts import CAVEAT, OF_THE_LAST_MOVES, RULE, polish
from dartboard.tasks.predictions import as_baseline, scored_rows_digest, values_digest
from dartboard.verdicts import strategies
from dartboard.verdicts.adding import added
from dartboard.verdicts.blocks import MAX_BLOCKS, MIN_BLOCKS, cut_blocks
from dartboard.verdicts.evidence import Evidence, Lead

MIN_EFFECTIVE_BLOCKS = 5
"""The information must be spread at least as widely as over this many equal blocks."""
FEW_TIES = 0.01
PORTFOLIOS = ("strategy", "market", "darts", SMALL)
"""The columns of a backtest's returns that `pays` weighs, where it has them."""


def weigh(
    task: Task, predictions: pl.DataFrame, baselines: Sequence[str], chronological: bool
) -> tuple[Evidence, Outputs]:
    """The evidence on `beats` and `adds`, and the metrics of the model and its baselines on the same rows."""
    metric, views = task.headline, [as_baseline(predictions, name) for name in baselines]
    weights, at_most = metric.information(predictions)
    blocks = cut_blocks(predictions, at_most)
    shares = np.bincount(blocks.of_row, weights / weights.sum())
    shortfall = max(blocks.shortfall, MIN_EFFECTIVE_BLOCKS * (shares**2).sum())

    own, *theirs = (metric.split(view, blocks.of_row, blocks.count) for view in (predictions, *views))
    further = metric.further_hurdles(predictions, views, blocks.of_row, blocks.count)

    def leads(pairs: Iterable[tuple[BlockScores, BlockScores]]) -> list[np.ndarray]:
        return [
            np.nan_to_num(metric.direction * (parts_of(a, shares) - parts_of(b, shares))) for a, b in pairs
        ]

    share, plain = polish(predictions), leads((own, rival) for rival in theirs)
    gains = _past_polish(plain, baselines, share, shares) + leads(further)
    tags = {} if np.array_equal(plain, gains[: len(plain)]) else {"caveat_recent_moves": CAVEAT.format(share)}
    decided = _decided(predictions)
    untied = predictions if decided is None else predictions[decided]
    if decided is not None:
        tables = [untied, *(view[decided] for view in views), *task.rivals(untied)]
        mine, *others = (metric.split(table, blocks.of_row[decided], blocks.count) for table in tables)
        gains += _past_polish(leads((mine, other) for other in others), baselines, share, shares)
    test_set = scored_rows_digest(predictions)
    said = f"{test_set}:{values_digest(predictions.select(task.decided))}"

    scores, rules = task.measure(predictions), [task.measure(view) for view in views]
    rivals = [*rules, *map(task.measure, task.rivals(predictions))]
    evidence = Evidence(
        metric=metric,
        score=scores[metric.name],
        baselines={name: rule[metric.name] for name, rule in zip(baselines, rules, strict=True)},
        test_set=test_set,
        rows=predictions["sample_id"].n_unique(),
        chronological=chronological,
        simulated=task.samples.simulated,
        edges=blocks.edges,
        shares=shares,
        parts=parts_of(own, shares),
        alone=metric.natural(np.array([split.alone for split in (own, *theirs)])),
        beats=Lead(np.array(gains), f"{said}:{metric.name}", blocks.inflation, shortfall),
        strongest={
            name: float(main.direction * np.fmax.reduce([main.direction * rival[name] for rival in rivals]))
            for name, main in METRICS.items()
            if name in scores
        },
        curves=task.curves(predictions),
    )
    for name, rule in reversed(list(zip(baselines, rules, strict=True))):  # The primary has the last word.
        scores |= {f"baseline_{of}{key}": value for of in ("", f"{name}_") for key, value in rule.items()}
    if evidence.beats.enough:
        scores[f"{metric.name}_low"], scores[f"{metric.name}_high"] = evidence.interval
    if chronological and (knowledge := task.knowledge(untied, baselines)):
        if decided is not None:
            knowledge = replace(knowledge, rows=decided[knowledge.rows])
        more, found = added(knowledge, blocks)
        evidence = replace(evidence, adds=Lead(more, said, blocks.inflation, shortfall))
        scores |= found
    return evidence, Outputs(scores, tags=tags)


def _past_polish(
    leads: list[np.ndarray], baselines: Sequence[str], share: float, shares: np.ndarray
) -> list[np.ndarray]:
    """The lead over `RULE` counts only past a `share` of what that rule surely has over the plainer ones."""
    if share and RULE in baselines:
        rule = baselines.index(RULE)
        plainer = (
            lead for name, lead in zip(baselines, leads, strict=False) if name not in OF_THE_LAST_MOVES
        )
        edge = min(plainer, key=np.sum, default=leads[rule]) - leads[rule]
        sure = edge.sum() - 2 * np.linalg.norm(edge - shares * edge.sum())
        return [lead - (n == rule) * share * max(0.0, sure) * shares for n, lead in enumerate(leads)]
    return leads


def _decided(predictions: pl.DataFrame) -> np.ndarray | None:
    """The rows that are not `tied`, if many are. A lead must hold on them too: a quiet day is foreseen."""
    if "tied" not in predictions.columns:
        return None
    rows = np.flatnonzero(~predictions["tied"].fill_null(False).to_numpy())
    return rows if 0 < len(rows) < (1 - FEW_TIES) * len(predictions) else None


def with_returns(
    evidence: Evidence, returns: pl.DataFrame, metrics: Mapping[str, float], task: Task
) -> Evidence:
    """Adds the evidence on `pays`, from a backtest's returns and metrics: growth over cash, market and darts.

    Among survivors it must also lead holding the smallest. A bar's return cannot be foretold by the last
    one's, so blocks are simply equal stretches of time.
    """
    growth = {name: log_growth(returns[name].to_numpy()) for name in PORTFOLIOS if name in returns}
    count, own = min(MAX_BLOCKS, len(returns)), growth["strategy"]
    block = np.arange(len(own)) * count // len(own)
    gains = np.array([np.bincount(block, own - (other is not own) * other) for other in growth.values()])
    floor = metrics.get("darts_p_value", 1.0)
    identity = f"{evidence.test_set}:{values_digest(returns.select('strategy'))}"
    market = performance(returns["market"].to_numpy(), years_spanned(returns["time"].to_numpy()))
    return replace(
        evidence,
        beats=replace(evidence.beats, floor=floor) if task.beats_by_trading else evidence.beats,
        pays=Lead(gains, identity, shortfall=max(1, MIN_BLOCKS / count), floor=floor),
        strongest={name: value for name, value in market.items() if name in METRICS} | evidence.strongest,
        returns={name: float(np.expm1(values.sum())) for name, values in growth.items()},
        slices=strategies.slice_sums(returns["strategy"].to_numpy()),
    )


def parts_of(scores: BlockScores, shares: np.ndarray) -> np.ndarray:
    """Split a score over blocks by the jackknife. For a mean, a part is the block's sum / all rows."""
    residuals = (1 - shares) * np.nan_to_num(scores.whole - scores.without)
    return residuals + shares * (scores.whole - residuals.sum())
