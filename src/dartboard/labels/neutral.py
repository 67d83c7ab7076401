"""Taking out of returns and scores whatever a stock's sector, size or other exposures explain."""

import numpy as np
import polars as pl

NEUTRAL = "^neutral_.*$"
"""The columns of samples and predictions that hold exposures: text for a category, or else a number."""
FURTHEST = 6.0
"""A number counts as no more than this many standard deviations from its date's mean."""


def neutralised(table: pl.DataFrame, values: pl.DataFrame, fit_on: np.ndarray | None = None) -> pl.DataFrame:
    """What is left of each column of `values` once each date's exposures are regressed out.

    Each group of stocks that share their categories has its own mean. A number enters as itself and as a
    cubic in its rank, so that a bet on it is taken out even if it is not a straight line.

    Parameters
    ----------
    table
        `known_at` and the exposures, in columns named `neutral_*`.
    values
        A row for each of `table`'s. A missing value stays missing.
    fit_on
        The rows that the regression may see; by default all. The rest are measured against its fit.

    Returns
    -------
    polars.DataFrame
        Shaped as `values`. What the exposures explain in full becomes exactly 0.

    Examples
    --------
    >>> table = pl.DataFrame({"known_at": 1, "neutral_sector": ["bank", "bank", "chip", "chip"]})
    >>> neutralised(table, pl.DataFrame({"score": [1.0, 2.0, 10.0, 14.0]}))["score"].to_list()
    [-0.5, 0.5, -2.0, 2.0]
    """
    left = np.array(values.cast(pl.Float64).to_numpy())
    known = np.isfinite(left) if fit_on is None else np.isfinite(left) & fit_on[:, None]
    for date in table.select("known_at", NEUTRAL).with_row_index().partition_by("known_at"):
        rows, exposures = date["index"].to_numpy(), date.select(NEUTRAL)
        group, basis = groups_of(exposures, len(rows)), _basis(exposures, len(rows))
        for column in range(left.shape[1]):
            left[rows, column] = _residual(left[rows, column], group, basis, known[rows, column])
    return pl.from_numpy(left, values.columns, orient="row").fill_nan(None)


def neutral_scores(table: pl.DataFrame, scores: pl.DataFrame) -> pl.DataFrame:
    """Each column of `scores` as ranks within its date, from -0.5 to 0.5, and then `neutralised`.

    On a date on which the exposures explain a score's own values, it is 0: its ranks would only bend them.
    """
    if not table.select(NEUTRAL).width:
        return scores
    dates, values = pl.lit(table["known_at"]), pl.all().cast(pl.Float64).fill_nan(None)
    ranks = scores.select(((values.rank() - 0.5) / values.count() - 0.5).over(dates))
    scaled = scores.select(((values - values.mean()) / values.std()).over(dates).name.prefix("plain_"))
    left = neutralised(table, ranks.hstack(scaled))
    explained = {name: (pl.col(f"plain_{name}").abs().max() < 1e-4).over(dates) for name in scores.columns}
    return left.select(
        pl.when(whole).then(0.0).otherwise(name).alias(name) for name, whole in explained.items()
    )


def is_category(column: pl.Series) -> bool:
    """Text is. So are whole numbers, such as industry codes, that two stocks share on average."""
    if not column.dtype.is_numeric():
        return True
    known = column.drop_nulls()
    return bool((known == known.round()).all()) and 2 * known.n_unique() <= len(known)


def groups_of(exposures: pl.DataFrame, count: int) -> np.ndarray:
    """A number for each combination of categories. A missing category is one of its own."""
    if not (names := [column.name for column in exposures if is_category(column)]):
        return np.zeros(count, int)
    codes = exposures.select(pl.col(names).rank("dense").fill_null(0)).to_numpy()
    group = np.zeros(count, int)
    for code in codes.T.astype(int):
        group = np.unique(group * (count + 1) + code, return_inverse=True)[1]
    return group


def standardised(numbers: np.ndarray) -> np.ndarray:
    """In standard deviations from the mean. A missing number counts as the mean."""
    known, scores = np.isfinite(numbers), np.zeros(len(numbers))
    if known.any() and np.ptp(own := numbers[known].astype(float)):
        own = np.clip((own - own.mean()) / own.std(), -FURTHEST, FURTHEST)
        scores[known] = own - own.mean()
    return scores


def _basis(exposures: pl.DataFrame, count: int) -> np.ndarray:
    columns = [np.zeros(count)]
    for column in exposures:
        if not is_category(column):
            rank = standardised(column.rank().to_numpy())
            columns += [standardised(column.to_numpy()), rank, rank**2, rank**3, column.is_null().to_numpy()]
    return np.column_stack(columns)


def _residual(values: np.ndarray, group: np.ndarray, basis: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Group means come out of both sides first. A group with no row `seen` has the mean of all."""
    if not seen.any():
        return values
    both, counts = np.column_stack([values, basis]), np.bincount(group[seen], minlength=group.max() + 1)
    sums = np.column_stack([np.bincount(group[seen], column, len(counts)) for column in both[seen].T])
    both -= np.where(counts[:, None], sums / np.maximum(counts, 1)[:, None], both[seen].mean(axis=0))[group]
    both[:, 1:][np.abs(both[:, 1:]) < 1e-12] = 0
    slopes = np.linalg.lstsq(both[seen, 1:], both[seen, 0], rcond=1e-9)[0]
    return (both[:, 0] - both[:, 1:] @ slopes).round(10) + 0.0  # Or rounding errors would be ranked.
