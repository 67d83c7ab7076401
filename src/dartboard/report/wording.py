"""Verdicts and caveats as sentences, the same in the terminal, the page and the Markdown file."""

from math import isnan

from dartboard.evaluation.significance.blocks import MIN_BLOCKS
from dartboard.evaluation.significance.bootstrap import LEVEL
from dartboard.report.leaderboard import Board
from dartboard.report.pairs import PairedView
from dartboard.report.rows import BEATS, NO_BETTER, NOT_CHRONOLOGICAL, TOO_LITTLE, Row

VERDICTS = {BEATS: "beats", NO_BETTER: "no better", TOO_LITTLE: "too few", NOT_CHRONOLOGICAL: "not ranked"}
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
    return f"{value:{sign}z,.{3 if abs(value) < 10 else 1 if abs(value) < 1000 else 0}f}"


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
    details = [f"{row.param('label')} labels" if row.param("label") else "", *symbols]
    details += ["simulated data" if board.simulated else "", "" if row.chronological else "not chronological"]
    return ", ".join(filter(None, [row.param("dataset"), *details]))


def scope(board: Board) -> str:
    edges = board.evidence.edges
    period = f"{edges[0][:10]} to {edges[-1][:10]}" if edges else "undated"
    return f"{counted(board.evidence.rows, 'test sample')}, {period}"


def outcome(board: Board) -> str:
    return BEATS if board.winners else board.leader.verdict


def answer(board: Board) -> str:
    """The verdict in a few words."""
    if not board.leader.chronological:
        return "No verdict: these models were trained on data from after what they predicted."
    if not board.leader.testable:
        return "There is too little test data for a verdict."
    baselines = "the baseline" if len(board.leader.baselines) == 1 else "every baseline"
    if not board.winners:
        return f"No model beats {baselines}."
    if len(board.winners) == 1:
        return f"{board.winners[0].name} beats {baselines}."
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


def overall(boards: list[Board]) -> str:
    """The sentence that opens a report."""
    judged = [board for board in boards if board.leader.chronological and board.leader.testable]
    won = [board for board in judged if board.winners]
    if len(boards) == 1:
        sentence = answer(boards[0])
    elif not judged:
        sentence = f"None of the {len(boards):,} test sets allows a verdict."
    elif not won:
        sentence = f"No model beats its baselines on the {counted(len(judged), 'test set')} judged."
    else:
        sentence = (
            f"A model beats its baselines on {len(won):,} of {counted(len(judged), 'test set')} judged."
        )
    if all(board.simulated for board in boards):
        sentence += " The data is simulated."
    elif won and (simulated := sum(board.simulated for board in won)):
        sentence += f" The data is simulated in {counted(simulated, 'such case')}."
    if words := sum(map(_from_lexicon, won)):
        sentence += f" In {counted(words, 'such case')} the labels come from a word list, not from prices."
    return sentence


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
    tags = (item for row in board.rows for run in row.runs for item in run.tags.items())
    found += [text for _, text in sorted({item for item in tags if item[0].startswith("caveat_")})]
    return list(dict.fromkeys(found))


def _from_lexicon(board: Board) -> bool:
    return board.leader.param("label") == "lexicon"


def _p_clause(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_text(p_value)}"
