"""Which filings are news, and what they say."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from dartboard.errors import DartboardError

CATEGORIES = {
    "A": "periodic", "B": "material events", "C": "issuance", "D": "ownership", "E": "other",
    "F": "audit", "G": "funds", "H": "securitisation", "I": "exchange", "J": "Fair Trade Commission",
}  # fmt: skip
CORRECTION = r"^\s*[\[(［【]\s*[^\])］】]*(정정|첨부\s*추가|변경\s*등록|연장\s*결정|발행\s*조건\s*확정)"
REPEAT_DAYS = 7


def filing_text() -> pl.Expr:
    return pl.concat_str("title", "body", separator="\n", ignore_nulls=True)


def filing_type() -> pl.Expr:
    """The form's name: the title less spaces, prefixes, bracketed remarks and the 주요사항보고서 wrapper."""
    title = pl.col("title").str.replace_all(r"\s|\[[^\]]*\]", "").str.replace_all("[·ᆞ・]", "ㆍ")
    title = title.str.replace(r"^주요사항보고서\(([^()]*)\)", "$1")
    return title.str.replace(r"(.)(\([^()]*(\([^()]*\)[^()]*)*\)+)+$", "$1")


def new_events(
    filings: pl.DataFrame, categories: Sequence[str] | str | None = None
) -> tuple[pl.DataFrame, dict[str, int]]:
    """The filings of `categories` that tell of a new event, and how many others there were, by reason.

    A duplicate repeats a company's title and body on the same day or, if it has a body, within a week.
    Only earlier filings are consulted. A list that names no category at all is taken whole.
    """
    letters = _letters(categories)
    chosen = pl.lit(True)
    if letters is not None and filings["category"].is_not_null().any():
        chosen = pl.col("category").is_in(letters).fill_null(False)
    title = pl.col("title").str.normalize("NFC")
    wording = title.str.replace_all(r"주요사항보고서|[\W_ㆍᆞ]", "")
    has_body = pl.col("body").fill_null("") != ""
    filer = pl.coalesce("symbol", "company", "filing_id")
    since = (
        pl.col("time")
        .dt.date()
        .diff()
        .over(filer, wording, pl.col("body").fill_null("").hash(), chosen, order_by="time")
    )
    repeated = since.dt.total_days() <= pl.when(has_body).then(REPEAT_DAYS).otherwise(0)
    reasons = filings.select(
        pl.when(~chosen).then(pl.lit("category"))
        .when(title.str.contains(CORRECTION)).then(pl.lit("correction"))
        .when(repeated | ~pl.col("filing_id").is_first_distinct()).then(pl.lit("duplicate"))
    ).to_series()  # fmt: skip
    events, left_out = filings.filter(reasons.is_null()), count_reasons(reasons)
    if events.is_empty():
        counts = ", ".join(f"{reason}: {count:,}" for reason, count in left_out.items())
        raise DartboardError(
            f"Every filing was left out ({counts}). Check the file, or choose other categories."
        )
    return events, left_out


def count_reasons(reasons: pl.Series) -> dict[str, int]:
    return dict(sorted(reasons.drop_nulls().rename("reason").value_counts().rows()))


def _letters(categories: Sequence[str] | str | None) -> list[str] | None:
    if categories is None:
        return None
    names = categories if isinstance(categories, list | tuple) else str(categories).split(",")
    letters = [str(name).strip().upper() for name in names]
    if not letters or not set(letters) <= set(CATEGORIES):
        raise DartboardError(f"categories={categories}: give DART's letters from A to J, as in [B,I].")
    return letters
