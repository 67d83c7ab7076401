"""Does this filing foretell a fall, or a rise?"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from dartboard.datasets.feature_rows import features_at
from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features.volatility import Moves
from dartboard.labels.events import count_reasons, filing_text, new_events
from dartboard.labels.holding import count_sales
from dartboard.labels.outcome import require_daily
from dartboard.labels.timing import LAST_CLOSED, TIMED, end_of_day
from dartboard.outputs import Outputs

KINDS = {"down": ("Down", "Up"), "up": ("Up", "Down")}
VOLATILITY_DAYS = 60


def build(
    data: Data,
    label: Any,
    features: Callable[..., pl.DataFrame] | None = None,
    kind: str = "down",
    categories: Sequence[str] | None = ("B", "I"),
) -> Samples:
    """Make a sample of each filing that tells of a new event, with the last bar that had closed by then.

    A filing with a date alone counts as known at the end of that day. One that has no label, or none yet,
    stays in with a null target. Under a rule that reads the text alone, the opposite class is scored as
    negative but never trained on, as in the paper.

    Parameters
    ----------
    data
        The filings, and daily prices if the rule or the model needs them.
    label
        A rule such as `Outcome` or `Lexicon`: a callable of filings and bars.
    features
        A `FeatureSet`, for models that read prices.
    kind
        `down` asks whether the label is Down, and `up` whether it is Up.
    categories
        DART's letters, A to J, or None for every filing.

    Returns
    -------
    Samples
        For the `classification` task, with each filing's `text`.

    Examples
    --------
    >>> from dartboard.labels.outcome import Outcome
    >>> build(Data(simulation={"n_stocks": 5, "n_days": 200}), Outcome(), kind="up").classes
    ('Other', 'Up')
    """
    if kind not in KINDS:
        raise DartboardError(f"dataset.kind={kind} is not known. Choose down or up.")
    wanted, opposite = KINDS[kind]
    events, left_out = new_events(data.filings, categories)
    labels = data.labels(label, wanted).unique("filing_id", keep="first")
    table = events.join(labels, on="filing_id", how="left", maintain_order="left")
    unlabelled = pl.when(pl.col("label").is_null()).then(pl.col("left_out").fill_null("unlabelled"))
    left_out |= count_reasons(table.select(unlabelled).to_series())

    sales = count_sales(table["sold"]) if "sold" in table.columns else {}
    returns = ["forward_return"] if "forward_return" in table.columns else []
    by_outcome = bool(returns) or (data.has("prices") and (table["label_end"] > table["time"]).any())
    # Beside filings that have a time of day, a label must not seem known on the morning of its last day.
    timed = events.select(TIMED.any()).item()
    table = table.select(
        pl.col("filing_id").alias("sample_id"),
        "symbol",
        pl.col("time").alias("known_at"),
        end_of_day(pl.col("label_end")) if timed else "label_end",
        LAST_CLOSED.alias("closed"),
        (pl.col("label") == wanted).cast(pl.Int64).alias("target"),
        filing_text().alias("text"),
        *(returns if by_outcome else [pl.col("label").ne_missing(opposite).alias("trainable")]),
    ).sort("known_at", "sample_id")

    numbers, bars = None, None
    if data.has("prices") or by_outcome:
        bars = data.bars
        table, numbers = _with_prices(table, data, features, getattr(label, "horizon", 20))
    if not by_outcome:
        table = table.drop("^(baseline|clue)_.*$")
    return Samples(
        table.drop("closed"),
        task="classification",
        headline="roc_auc" if by_outcome else "f1",
        baselines=("volatility", "volatility_forecast", "constant") if by_outcome else ("constant",),
        classes=("Other", wanted),
        features=numbers,
        tune_threshold=True,
        bars=bars,
        market=data.market,
        strategy="avoid" if kind == "down" and bars is not None else None,
        bodies=_mostly_with_bodies(events),
        outputs=Outputs(
            metrics={f"left_out_{reason}": float(count) for reason, count in left_out.items()} | sales,
            tags=_caveats(events),
        ),
    )


def _with_prices(
    table: pl.DataFrame, data: Data, features: Callable[..., pl.DataFrame] | None, horizon: int
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Add each filing's volatilities and its row of features: an empty one if it has no bar yet."""
    require_daily(data.bars, "data.prices")
    last_filings = table.group_by("symbol").agg(last=pl.col("closed").max())
    needed = pl.col("symbol").replace_strict(last_filings["symbol"], last_filings["last"], default=None)
    keep = data.bars.select((pl.col("time") <= needed).fill_null(False)).to_series()
    bars = data.bars.select("symbol", "time", "close", "traded", "segment").filter(keep)
    if bars.is_empty():
        raise DartboardError(
            "No filing has a price on or before its date. Check that data.prices and data.filings share "
            f"symbols and dates: they begin with {data.bars['symbol'][0]} and {table['symbol'][0]}."
        )
    continues = pl.col("traded") & (pl.col("segment") == pl.col("segment").shift())
    returns = pl.when(continues).then(pl.col("close") / pl.col("close").shift() - 1)
    volatility = returns.rolling_std(VOLATILITY_DAYS, min_samples=VOLATILITY_DAYS // 3).over("symbol")
    latest = bars.select("symbol", closed="time", baseline_volatility_score=volatility).with_row_index("row")
    table = table.sort("closed").join_asof(latest, on="closed", by="symbol", check_sortedness=False)
    table = table.sort("known_at", "sample_id")
    rows = table["row"].drop_nulls().unique()
    forecast = Moves(data.bars).forecast(keep.arg_true().gather(rows).to_numpy().astype(int), horizon)
    forecast = forecast.rename({"forecast": "baseline_volatility_forecast_score"}).with_columns(rows)
    table = table.join(forecast, "row", "left", maintain_order="left").with_columns(
        pl.col("row").fill_null(bars.height)
    )
    if features is None:
        return table.drop("row"), None
    numbers = features_at(features, data, keep.arg_true().to_numpy())
    return table, pl.concat([numbers, numbers.clear(1).with_columns(symbol=pl.lit(""))])


def _mostly_with_bodies(events: pl.DataFrame) -> bool:
    return 2 * events["body"].count() >= events.height


def _caveats(events: pl.DataFrame) -> dict[str, str]:
    caveats = {}
    if not _mostly_with_bodies(events):
        bare = events["body"].null_count()
        caveats["caveat_titles"] = f"{bare:,} of the {events.height:,} filings have only a title, no body."
    if events["category"].is_null().all():
        caveats["caveat_categories"] = "The filings name no category, so all of them were used."
    return caveats
