"""Verdicts and caveats as sentences, the same in the terminal, the page and the Markdown file."""

from math import isnan
from statistics import fmean

from dartboard.evaluation.significance.blocks import MIN_BLOCKS
from dartboard.evaluation.significance.bootstrap import LEVEL
from dartboard.report.leaderboard import Board, groups
from dartboard.report.pairs import PairedView, paired_view
from dartboard.report.rows import BEATS, NO_BETTER, NOT_CHRONOLOGICAL, TOO_LITTLE, Row

VERDICTS = {BEATS: "beats", NO_BETTER: "no better", TOO_LITTLE: "too few", NOT_CHRONOLOGICAL: "not ranked"}
_KINDS = {
    (False, False): "On real data",
    (False, True): "On lexicon labels, which say nothing about prices",
    (True, False): "On simulated data",
    (True, True): "On simulated data with lexicon labels",
}
_METRICS = {
    "roc_auc": "ROC AUC",
    "pr_auc": "PR AUC",
    "f1": "F1",
    "macro_f1": "macro F1",
    "mcc": "MCC",
    "rank_ic": "rank IC",
    "rmse": "RMSE",
    "mae": "MAE",
    "mase": "MASE",
    "sharpe": "Sharpe ratio",
}


def metric_name(metric: str) -> str:
    return _METRICS.get(metric, metric.replace("_", " "))


def number(value: float, metric: str = "", sign: str = "-") -> str:
    if isnan(value):
        return "–"
    if metric in ("total_return", "max_drawdown"):
        return f"{value:{sign}z,.1%}"
    if metric in ("rmse", "mae") and 0 < abs(value) < 0.1:
        return f"{value:{sign}.3g}"
    return f"{value:{sign}z,.{max(0, 4 - len(f'{abs(value):.0f}'))}f}"


def interval(row: Row) -> str:
    low, high = (number(end, row.evidence.headline) for end in row.interval)
    return f"{low} to {high}" if row.testable else "–"


def seeds(row: Row) -> str:
    return f"{len(row.runs)}, sd {number(row.spread, row.evidence.headline)}" if len(row.runs) > 1 else "1"


def p_text(p_value: float) -> str:
    return (
        "–" if isnan(p_value) else "<0.001" if p_value < 0.001 else f"{p_value:.{3 if p_value < 0.1 else 2}f}"
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def title(board: Board) -> str:
    """What was predicted: the dataset, the label rule, and the symbols if they were chosen."""
    row = board.leader
    symbols = [text.partition("=")[2] for text in board.shared if text.startswith("data.symbols=")]
    symbols = [text if len(text) <= 40 else f"{text[:40]}…" for text in symbols]
    details = [f"{row.param('label')} labels" if row.param("label") else "", *symbols]
    details += ["simulated data" if board.simulated else "", "" if row.chronological else "not chronological"]
    return ", ".join(filter(None, [row.param("dataset"), *details]))


def scope(board: Board) -> str:
    edges = board.evidence.edges
    period = f"{edges[0][:10]} to {edges[-1][:10]}" if edges else "undated"
    given = dict(text.partition("=")[::2] for text in board.shared)
    read = [name for name in ("filings", "texts", "prices") if board.leader.tag(f"input_{name}")]
    files = [given.get(f"data.{name}", "null") for name in read]
    source = next((f", from {file}" for file in files if file != "null"), "")
    return f"{counted(board.evidence.rows, 'test sample')}, {period}{source}"


def outcome(board: Board) -> str:
    return BEATS if board.winners else board.leader.verdict


def answer(board: Board) -> str:
    """The verdict in a few words."""
    if not board.leader.chronological:
        return "No verdict: these models were trained on data from after what they predicted."
    if not board.leader.testable:
        return "There is too little test data for a verdict."
    baselines = "the baseline" if len(board.leader.baselines) == 1 else "the baselines"
    if not board.winners:
        return f"No model beats {baselines}."
    if len(board.winners) == 1:
        return f"{board.winners[0].name} beats {baselines}."
    if len(board.winners) == len(board.rows):
        return f"Each of the {len(board.rows):,} configurations beats {baselines}."
    return f"{len(board.winners):,} of {len(board.rows):,} configurations beat {baselines}."


def reason(board: Board) -> str:
    """The figures behind `answer`."""
    row = (board.winners or board.rows)[0]
    headline = row.evidence.headline
    subject = (
        "It" if len(board.winners) == 1 else f"The best, {row.name}," if len(board.rows) > 1 else row.name
    )
    facts = (
        f"{subject} has {metric_name(headline)} {number(row.score, headline)} against "
        f"{number(row.baselines[row.rival], headline)} for {metric_name(row.rival)}"
    )
    corrected = f"corrected for {board.tried:,} configurations tried" if board.tried > 1 else "the only try"
    test = f"({_p_clause(row.p_value)}, {corrected})"
    if row.verdict == NOT_CHRONOLOGICAL:
        return f"{facts}. Use validation=wfv for a score that could have been had at the time."
    if row.verdict == TOO_LITTLE:
        return (
            f"{facts}, but a test needs {MIN_BLOCKS} nearly independent blocks of samples, with enough of "
            "the rarer class. Test on a longer period or more samples."
        )
    if row.beats_baseline:
        lexicon = " That is skill at recovering a word list, not prices." if _from_lexicon(board) else ""
        return f"{facts} {test}.{lexicon}"
    if not row.lead > 0:
        return f"{facts}."
    if row.tag("task") == "trading" and (darts := row.metric("darts_p_value")) > LEVEL:
        return f"{facts}, but {darts:.0%} of random agents did as well {test}."
    return f"{facts}, a lead that luck could explain {test}."


def opening(boards: list[Board]) -> list[str]:
    """The sentences that open a report. Real outcomes come first, and are never counted with the rest."""
    if len(boards) == 1:
        return [answer(boards[0]) + " The data is simulated." * boards[0].simulated, reason(boards[0])]
    sentences = []
    judged = [board for board in boards if board.leader.chronological and board.leader.testable]
    for kind in groups(sorted(judged, key=_kind), _kind):
        setting, sets = _KINDS[_kind(kind[0])], counted(len(kind), "test set")
        won = [board.leader.param("dataset") for board in kind if board.winners]
        if not won:
            sentences.append(f"{setting}, no model beats its baselines ({sets}).")
        else:
            luck = f", where luck alone could give {LEVEL * len(kind):.0f}" * (LEVEL * len(kind) >= 1)
            where = f"{len(won):,} of {sets} ({', '.join(dict.fromkeys(won))})"
            sentences.append(f"{setting}, a model beats its baselines in {where}{luck}.")
    if unjudged := len(boards) - len(judged):
        sentences.append(f"There is no verdict on {counted(unjudged, 'test set')}.")
    return sentences + _paired_overall(boards)


def _kind(board: Board) -> tuple[bool, bool]:
    return board.simulated, _from_lexicon(board)


def _paired_overall(boards: list[Board]) -> list[str]:
    """Test sets of one study, such as three coins, are not independent, so their mean is given untested."""
    sentences = []
    for study in groups(
        boards, lambda board: (board.leader.param("dataset"), board.evidence.headline, _kind(board))
    ):
        views = list(filter(None, map(paired_view, study)))
        if len(views) > 1:
            headline, pairs = study[0].evidence.headline, [pair for view in views for pair in view.pairs]
            dataset = "simulated " * study[0].simulated + study[0].leader.param("dataset")
            difference = number(fmean(pair.difference for pair in pairs), headline, "+")
            sentences.append(
                f"Over {len(views):,} test sets of {dataset}, RWFV minus WFV averages {difference} in "
                f"{metric_name(headline)}, and RWFV is ahead in {sum(view.wins for view in views):,} of "
                f"{len(pairs):,} pairs."
            )
    return sentences


def paper_figures(row: Row) -> str:
    """What a paper reports for this cell, if anything."""
    names = [key.removeprefix("paper_") for key in sorted(row.runs[0].metrics) if key.startswith("paper_")]
    figures = [f"{_METRICS.get(name, name.upper())} {row.metric(f'paper_{name}'):,g}" for name in names]
    return f"The paper reports {', '.join(figures)}." if figures else ""


def paired(view: PairedView, headline: str) -> str:
    difference = number(view.difference, headline, "+")
    if not isnan(view.margin):
        difference += f" ± {number(view.margin, headline)}"
    facts = (
        f"RWFV minus WFV is {difference} in {metric_name(headline)}, and RWFV is ahead in "
        f"{view.wins:,} of {counted(len(view.pairs), 'pair')}"
    )
    if isnan(view.p_value):
        return f"{facts}. There is too little data to test that."
    judgement = "more than luck explains" if view.p_value <= LEVEL else "within luck"
    return f"{facts}. The difference is {judgement} ({_p_clause(view.p_value)})."


def caveats(board: Board) -> list[str]:
    found = []
    if board.simulated:
        found.append("The data is simulated. These scores say nothing about any real market.")
    if _from_lexicon(board):
        found.append(
            "Lexicon labels come from the filings' own words. These scores measure how well a model recovers "
            "a word list, and say nothing about prices."
        )
    if any(row.tag("survivors_only") == "true" for row in board.rows):
        found.append("No stock in this data is ever delisted, so the worst losses are probably missing.")
    if seen := [share for row in board.rows if (share := row.metric("seen_share")) > 0.5]:
        found.append(f"Up to {max(seen):.0%} of the test texts also occur in training, and can be looked up.")
    if any(map(paper_figures, board.rows)):
        found.append(
            "A paper's figures come from its own data and test period. They are shown, not competed with."
        )
    tags = (item for row in board.rows for run in row.runs for item in run.tags.items())
    found += [text for _, text in sorted({item for item in tags if item[0].startswith("caveat_")})]
    return list(dict.fromkeys(found))


def _from_lexicon(board: Board) -> bool:
    return board.leader.param("label") == "lexicon"


def _p_clause(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_text(p_value)}"
