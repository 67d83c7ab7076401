"""What was known of each sample's stock and of the market, and how far a score leans on it."""

import numpy as np
import polars as pl

from dartboard.datasets.samples import Samples
from dartboard.datasets.winner_loser import MIN_STOCKS
from dartboard.explanation.correlations import Ruler
from dartboard.explanation.estimates import with_intervals
from dartboard.explanation.record import Explanation
from dartboard.features import FeatureSet, inputs
from dartboard.labels.timing import LAST_CLOSED

FORMULAS = {
    "size": {"market_cap": "market_cap"},
    "volatility": {"close": "std(change, 60)"},
    "momentum": {"close": "lag(last_close, 20) / lag(last_close, 250)"},
    "value": {"pbr": "1 / pbr", "per": "1 / per"},
    "liquidity": {"value": "mean(value, 20)"},
}
"""Each style's formulas, by the input that they need. The first that the data allows is used."""
ALONE = {"size": {}, "liquidity": {"volume": "mean(volume, 20) / mean(volume, 250)"}}
"""In place of those, where there are too few stocks to compare."""
NEEDS = {
    "size": f"the market caps of {MIN_STOCKS} stocks or more",
    "volatility": "60 bars of history",
    "momentum": "250 bars of history",
    "value": "fundamentals that give PBR or PER",
    "liquidity": "volumes",
}
EXPOSURES = ("size", "volatility", "momentum", "value")
TREND_BARS, VOLATILITY_BARS, USUAL_BARS = 60, 20, 750


class Styles:
    """For each of `keys`, as of the last bar that had closed by its `known_at`.

    With several stocks, a style is the stock's place from 0 to 1: among that date's keys if they make a
    cross-section, and otherwise among all stocks that traded then.
    """

    def __init__(self, samples: Samples, keys: pl.DataFrame, cross_section: bool) -> None:
        assert samples.bars is not None
        self.bars = bars = samples.bars
        self.several = bars["symbol"].rle_id()[-1] + 1 >= MIN_STOCKS
        calendar = bars["time"].unique().sort()
        # Only a filing falls between two bars' times, and one from within the session knows no close yet.
        closed = pl.when(pl.col("time").is_in(calendar.implode())).then("time").otherwise(LAST_CLOSED)
        closed_at = keys.select("symbol", time="known_at").select(closed).to_series()
        position = (calendar.search_sorted(closed_at, "right").cast(pl.Int64) - 1).replace(-1, None)
        self.at = keys.select("symbol", time=calendar.gather(position))

        available, formulas = inputs.available(bars, samples.fundamentals), {}
        for style, choices in (FORMULAS if self.several else FORMULAS | ALONE).items():
            if possible := [formula for needed, formula in choices.items() if needed in available]:
                formulas[style] = possible[0]
        keep = bars["time"].is_in(self.at["time"].unique().implode()).to_numpy()
        table = FeatureSet(extra=formulas)(bars, samples.fundamentals, keep)
        values = pl.col(list(formulas))
        places = ((values.rank() - 0.5) / values.count()).over("time") if self.several else values
        if not cross_section:
            table = table.with_columns(places)
        table = self.at.join(table, on=["symbol", "time"], how="left", maintain_order="left")
        table = table.select(places if cross_section else values)
        self.known = {column.name: column for column in table if column.count()}

    def segments(self) -> dict[str, pl.Series]:
        """Each row's segment, as an Enum, by what the rows are cut by."""
        cuts = {}
        if "size" in self.known:
            cuts["size"] = _named(self.known["size"] * 3, "small", "middle", "large")
        if "liquidity" in self.known and self.several:
            cuts["liquidity"] = _named(self.known["liquidity"] * 3, "illiquid", "middle", "liquid")
        elif "liquidity" in self.known:
            cuts["liquidity"] = _named(self.known["liquidity"] > 1, "quiet", "busy")
        regimes = self.at.join(_regimes(self.bars), on="time", how="left", maintain_order="left")
        return cuts | {
            "market trend": _named(regimes["rising"], "falling", "rising"),
            "market volatility": _named(regimes["turbulent"], "calm", "turbulent"),
        }

    def exposures(self, ruler: Ruler, score: pl.Series) -> Explanation:
        """The score's rank correlation with each style."""
        notes = self.lacking("exposure to", *EXPOSURES)
        if not (names := [name for name in EXPOSURES if name in self.known]):
            return Explanation(notes=notes)
        values = np.array([self.known[name].cast(pl.Float64).to_numpy() for name in names])
        found = ruler.relate(values, [score.cast(pl.Float64).to_numpy()], [ruler.blocks()])
        table = with_intervals([own[0].ic for own in found], "exposure")
        table = table.select(pl.Series("style", names), pl.all().clip(-1, 1)).drop_nulls("exposure")
        return Explanation(exposures=table, notes=notes)

    def lacking(self, what: str, *styles: str) -> list[str]:
        return [f"No {what} {name}: that needs {NEEDS[name]}." for name in styles if name not in self.known]


def _regimes(bars: pl.DataFrame) -> pl.DataFrame:
    """At each close, from the mean change of all stocks up to then."""
    unbroken = pl.col("symbol", "segment") == pl.col("symbol", "segment").shift()
    change = pl.when(pl.all_horizontal(unbroken) & pl.col("traded")).then(pl.col("close").pct_change())
    market = bars.select("time", change=change).group_by("time").mean().sort("time").drop_nulls()
    volatility = pl.col("change").rolling_std(VOLATILITY_BARS)
    return market.select(
        "time",
        rising=pl.col("change").log1p().rolling_sum(TREND_BARS) > 0,
        turbulent=volatility > volatility.rolling_median(USUAL_BARS, min_samples=TREND_BARS),
    )


def _named(numbers: pl.Series, *names: str) -> pl.Series:
    return pl.Series(names, dtype=pl.Enum(names)).gather(numbers.cast(pl.Int64))
