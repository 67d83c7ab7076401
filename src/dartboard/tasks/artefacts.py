"""Closes that can be foretold from the way they were recorded: at the bid or the ask, or as averages."""

import polars as pl

RULE = "recent_moves"
"""The baseline that reads such closes. It is a plain regression, so any model can polish it a little."""
OF_THE_LAST_MOVES = (RULE, "last_move", "last_outcome")
BOUNCING, SMOOTHED = 0.15, 0.5
"""The share of that rule's own edge that polishing can gain: as a rule, and where closes look averaged."""
CAVEAT = (
    "The last moves foretell the next close, as happens when closes bounce between bid and ask or are "
    "averages. Any flexible model reads that a little better than the rule recent moves does. So a lead over "
    "that rule counts only past {:.0%} of the rule's own lead over the plainer baselines."
)


def polish(predictions: pl.DataFrame) -> float:
    """The share of `RULE`'s edge by which a model must lead it. 0 without that rule.

    Averages have one price a bar, and their moves go on.

    Examples
    --------
    >>> moves = pl.DataFrame({"clue_recent_moves_move1": [2, -4, 1], "clue_recent_moves_from_middle": 0})
    >>> polish(moves.with_columns(baseline_recent_moves_score="clue_recent_moves_move1"))
    0.5
    """
    columns = f"clue_{RULE}_move1", f"baseline_{RULE}_score", f"clue_{RULE}_from_middle"
    if not set(columns) <= set(predictions.columns):
        return 0.0
    move, score, place = map(pl.col, columns)
    averaged = (pl.corr(move, score).fill_nan(0) > 0) & ((place == 0).mean() > 0.9)
    return SMOOTHED if predictions.select(averaged).item() else BOUNCING
