"""Features compared with those of the other stocks on the same date."""

import polars as pl

from dartboard.features.feature_set import Origins

MOST = 0.8
"""A series that is repeated for every stock still differs for a few, such as those just back from a halt."""


def normalised(features: pl.DataFrame, method: str, clip: float, origins: Origins) -> pl.DataFrame:
    """Ranks run from -0.5 to 0.5. Otherwise, a share `clip` of each date is clipped at either end.

    What is the same for all stocks, such as an exchange rate, would be erased, and so stays as it is.
    """
    features = features.with_columns(pl.exclude("symbol", "time").cast(pl.Float32).fill_nan(None))
    values = pl.selectors.exclude("symbol", "time", *origins.as_they_are).as_expr()
    if method == "rank":
        values = (values.rank() - 0.5) / values.count() - 0.5
    else:
        values = values.clip(values.quantile(clip, "lower"), values.quantile(1 - clip, "higher"))
    if method == "zscore":
        values = ((values - values.mean()) / values.std()).fill_nan(0)
    compared = features.with_columns(values.over("time").cast(pl.Float32))
    return compared.with_columns(
        features[name].zip_with(_shared_so_far(features["time"], features[name]), compared[name])
        for name in sorted(origins.maybe_shared.intersection(features.columns))
    )


def _shared_so_far(times: pl.Series, values: pl.Series) -> pl.Series:
    """Whether stocks have agreed on every date up to each row's. Later dates have no say."""
    x = pl.col("x")
    agreeing = (x == x.median()).mean()
    # Counts of rare events are mostly 0, and are no series of the date for that.
    differ = agreeing < pl.when(x.median() == 0).then(1).otherwise(MOST)
    dates = pl.DataFrame({"time": times, "x": values}).group_by("time").agg(differ=differ, count=x.count())
    begun = dates.filter(pl.col("count") > 1)["time"].min()
    if begun is None:
        return pl.repeat(False, len(times), eager=True)
    broken = dates.filter("differ")["time"].min()
    return (times >= begun) if broken is None else (times >= begun) & (times < broken)
