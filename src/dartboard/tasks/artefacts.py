"""Closes that can be foretold from the way they were recorded: at the bid or the ask, or as averages."""

import polars as pl

RULE = "recent_moves"
"""The baseline that reads such closes. It is a plain regression, so any model can polish it a little."""
OF_THE_LAST_MOVES = (RULE, "last_move", "last_outcome")
BOUNCING, SMOOTHED = 0.15, 0.5
"""The share of that rule's own edge that polishing can gain where moves turn back, and where they go on."""
CAVEAT = (
    "The last moves foretell the next close, as happens when closes bounce between bid and ask or are "
    "averages. Any flexible model reads that a little better than the rule recent moves does. So a lead over "
    "that rule counts only past {:.0%} of the rule's own lead over the plainer baselines."
)


def polish(predictions: pl.DataFrame) -> float:
    """The share of `RULE`'s edge by which a model must lead it. 0 without that rule.

    Examples
    --------
    >>> moves = pl.Series([1.0, -2.0, 0.5])
    >>> polish(pl.DataFrame({"clue_recent_moves_move1": moves, "baseline_recent_moves_score": -moves}))
    0.15
    """
    columns = f"clue_{RULE}_move1", f"baseline_{RULE}_score"
    if not set(columns) <= set(predictions.columns):
        return 0.0
    goes_on = predictions.select(pl.corr(*map(pl.col, columns)).fill_nan(0) > 0).item()
    return SMOOTHED if goes_on else BOUNCING
