"""Verdicts and caveats as sentences, the same in the terminal, the page and the Markdown file."""

from math import ceil, isnan, nan
from statistics import fmean

from dartboard.metrics import METRICS, Metric
from dartboard.metrics.returns import TOTAL_RETURN
from dartboard.tasks.artefacts import RULE
from dartboard.verdicts import Answer, Board, Row
from dartboard.verdicts.answers import BEATS, NO_BETTER, NOT_CHRONOLOGICAL, OUTDATED, TOO_LITTLE
from dartboard.verdicts.blocks import MIN_BLOCKS
from dartboard.verdicts.boards import groups
from dartboard.verdicts.bootstrap import LEVEL
from dartboard.verdicts.pairs import PairedView, paired_view

VERDICTS = {
    BEATS: "beats",
    NO_BETTER: "no better",
    TOO_LITTLE: "too few",
    NOT_CHRONOLOGICAL: "not ranked",
    OUTDATED: "run again",
}
_KINDS = {
    (False, False): "On real data",
    (False, True): "On lexicon labels, which say nothing about prices",
    (True, False): "On simulated data",
    (True, True): "On simulated data with lexicon labels",
}


def spoken(name: str) -> str:
    return name.replace("_", " ")


def interval(row: Row) -> str:
    return " to ".join(map(row.headline.text, row.evidence.interval)) if row.testable else "-"


def seeds(row: Row) -> str:
    return f"{len(row.runs)}, sd {row.headline.text(row.spread)}" if len(row.runs) > 1 else "1"


def earned(row: Row, by: str = "strategy") -> str:
    """The total return after costs of the `strategy`, the `market` or the `darts`."""
    return TOTAL_RETURN.text(row.evidence.returns.get(by, nan), "+")


def p_text(p_value: float) -> str:
    return (
        "-" if isnan(p_value) else "<0.001" if p_value < 0.001 else f"{p_value:.{3 if p_value < 0.1 else 2}f}"
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def outcome(board: Board) -> str:
    return BEATS if board.winners() else board.leader.verdict.status


def answer(board: Board) -> str:
    """The three answers and the return, in one sentence."""
    if not board.evidence.chronological:
        return "No verdict: these models were trained on data from after what they predicted."
    baselines = "the baseline" if len(board.leader.baselines) == 1 else "the baselines"
    winners = board.winners()
    if not board.leader.testable:
        beats = "There is too little test data for a verdict"
    elif not winners:
        beats = f"No model beats {baselines}"
    elif len(winners) == 1:
        beats = f"{winners[0].name} beats {baselines}"
    elif len(winners) == len(board.rows):
        beats = f"Each of the {len(board.rows):,} configurations beats {baselines}"
    else:
        beats = f"{len(winners):,} of {len(board.rows):,} configurations beat {baselines}"
    adds = _clause(board, "adds", "add", "to what they know") or "they have no scores to add to"
    pays = _clause(board, "pays", "pay", "after costs") or "nothing here can be traded"
    return f"{beats}; {adds}; {pays}{_best_return([board])}."


def _clause(board: Board, question: str, verb: str, rest: str) -> str:
    """Empty where the question does not apply."""
    if not any(getattr(row.evidence, question) for row in board.rows):
        return ""
    if not (winners := board.winners(question)):
        alone = len(board.rows) == 1 and board.winners()
        return f"it does not {verb} {rest}" if alone else f"none {verb}s {rest}"
    if len(winners) > 1:
        return f"{len(winners):,} {verb} {rest}"
    return f"{'it' if winners == board.winners() else winners[0].name} {verb}s {rest}"


def _best_return(boards: list[Board]) -> str:
    if not (traded := [row for board in boards for row in board.rows if row.evidence.returns]):
        return ""
    best = max(traded, key=lambda row: (bool(row.verdict.pays), row.evidence.returns["strategy"]))
    subject = "the best returns" if len(traded) > 1 else "it returns"
    lost = best.evidence.returns["market"] < best.evidence.returns["strategy"] < 0
    own = earned(best) + ", which is less than cash" * lost
    return f" ({subject} {own}, and the market {earned(best, 'market')})"


def reason(board: Board) -> str:
    """The figures behind `answer`."""
    row = (board.winners() or board.rows)[0]
    others = [
        f"{doing.format(rows[0].name)} {_test(getattr(rows[0].verdict, question))}."
        for question, doing in (("adds", "{} adds to the baselines"), ("pays", "{} pays"))
        if (rows := board.winners(question))
    ]
    return " ".join([_reason_for(row, board), *others])


def _reason_for(row: Row, board: Board) -> str:
    headline, verdict = row.headline, row.verdict
    subject = f"The best, {row.name}," if len(board.rows) > 1 and len(board.winners()) != 1 else row.name
    facts = (
        f"{subject} has {headline.title} {headline.text(row.score)} against "
        f"{headline.text(row.baselines[row.rival])} for {spoken(row.rival)}"
    )
    test = _test(verdict.beats)
    if verdict.status == NOT_CHRONOLOGICAL:
        return f"{facts}. Use validation=wfv for a score that could have been had at the time."
    if verdict.status == TOO_LITTLE:
        times = ceil(10 * verdict.beats.shortfall) / 10
        return (
            f"{facts}, but a test needs {MIN_BLOCKS} nearly independent blocks of samples, with enough of "
            f"the rarer class. That takes about {times:g} times this test data."
        )
    if verdict.status != NO_BETTER:
        lexicon = " That is skill at recovering a word list, not prices." if _from_lexicon(board) else ""
        return f"{facts} {test}.{lexicon}"
    if not row.lead > 0:
        why = f" {test}"
    elif row.evidence.beats.floor > LEVEL:
        why = f", but {row.evidence.beats.floor:.0%} of random agents did as well {test}"
    elif (
        row.rival == RULE and (spare := row.evidence.beats.gains[list(row.baselines).index(RULE)].sum()) <= 0
    ):
        needed = float(headline.natural(headline.additive(row.score) - headline.direction * spare))
        return (
            f"{facts}, but on closes that bounce or are averages a model must do better than "
            f"{headline.text(needed)} {test}."
        )
    else:
        why = f", a lead that luck could explain {test}"
    smallest = verdict.detectable_lead
    return f"{facts}{why}." + f" This test would find a lead of {headline.text(smallest)} or more." * (
        not isnan(smallest)
    )


def _test(found: Answer) -> str:
    corrected = f"corrected for {found.tried:,} tries" if found.tried > 1 else "the only try"
    return f"({_p_clause(found.p_value)}, {corrected})"


def opening(boards: list[Board]) -> list[str]:
    """The sentences that open a report. Real outcomes come first, and are never counted with the rest."""
    if len(boards) == 1:
        return [
            answer(boards[0]) + " The data is simulated." * boards[0].evidence.simulated,
            reason(boards[0]),
        ]
    sentences = []
    judged = [board for board in boards if board.evidence.chronological and board.leader.testable]
    for kind in groups(sorted(judged, key=_kind), _kind):
        setting, sets = _KINDS[_kind(kind[0])], counted(len(kind), "test set")
        won, adding, paying = (
            [b for b in kind if b.winners(question)] for question in ("beats", "adds", "pays")
        )
        names = ", ".join(dict.fromkeys(board.leader.param("dataset") for board in won))
        clauses = [
            f"a model beats its baselines in {len(won):,} of {sets} ({names})"
            if won
            else f"no model beats its baselines ({sets})",
            f"one adds to them in {len(adding):,}" if adding else "none adds to them",
            f"one pays after costs in {len(paying):,}" if paying else "none pays after costs",
        ]
        sentences.append(f"{setting}, {'; '.join(clauses)}{_best_return(kind)}.")
    if unjudged := len(boards) - len(judged):
        sentences.append(f"There is no verdict on {counted(unjudged, 'test set')}.")
    return sentences + _paired_overall(boards)


def _kind(board: Board) -> tuple[bool, bool]:
    return board.evidence.simulated, _from_lexicon(board)


def _paired_overall(boards: list[Board]) -> list[str]:
    """Test sets of one study, such as three coins, are not independent, so their mean is given untested."""
    sentences = []
    for study in groups(
        boards, lambda board: (board.leader.param("dataset"), board.leader.headline.name, _kind(board))
    ):
        views = list(filter(None, map(paired_view, study)))
        if len(views) > 1:
            headline, pairs = study[0].leader.headline, [pair for view in views for pair in view.pairs]
            dataset = "simulated " * study[0].evidence.simulated + study[0].leader.param("dataset")
            difference = headline.text(fmean(pair.difference for pair in pairs), "+")
            sentences.append(
                f"Over {len(views):,} test sets of {dataset}, RWFV minus WFV averages {difference} in "
                f"{headline.title}, and RWFV is ahead in {sum(view.wins for view in views):,} of "
                f"{len(pairs):,} pairs."
            )
    return sentences


def paper_figures(row: Row) -> str:
    """What a paper reports for this cell, if anything."""
    names = [key.removeprefix("paper_") for key in sorted(row.runs[0].metrics) if key.startswith("paper_")]
    figures = [
        f"{METRICS[name].title if name in METRICS else name.upper()} {row.metric(f'paper_{name}'):,g}"
        for name in names
    ]
    return f"The paper reports {', '.join(figures)}." if figures else ""


def paired(view: PairedView, headline: Metric) -> str:
    difference = headline.text(view.difference, "+")
    if not isnan(view.margin):
        difference += f" ± {headline.text(view.margin)}"
    facts = (
        f"RWFV minus WFV is {difference} in {headline.title}, and RWFV is ahead in "
        f"{view.wins:,} of {counted(len(view.pairs), 'pair')}"
    )
    if isnan(view.p_value):
        return f"{facts}. There is too little data to test that."
    judgement = "more than luck explains" if view.p_value <= LEVEL else "within luck"
    return f"{facts}. The difference is {judgement} ({_p_clause(view.p_value)})."


def caveats(board: Board) -> list[str]:
    found = []
    if board.evidence.simulated:
        found.append("The data is simulated. These scores say nothing about any real market.")
    if _from_lexicon(board):
        found.append(
            "Lexicon labels come from the filings' own words. These scores measure how well a model recovers "
            "a word list, and say nothing about prices."
        )
    if any(row.tag("survivors_only") == "true" for row in board.rows):
        found.append(
            "No stock in this data is ever delisted, so the worst losses are probably missing, and the "
            "stocks may have been chosen later, as an index's members of today are."
        )
    if seen := [share for row in board.rows if (share := row.metric("seen_share")) > 0.5]:
        found.append(f"Up to {max(seen):.0%} of the test texts also occur in training, and can be looked up.")
    if any(lead and lead.outdated for row in board.rows for lead in (row.evidence.beats, row.evidence.pays)):
        found.append(
            "Some runs were stored without all that a yes takes: a limit on the size of orders, or the same "
            "model without its text. Where theirs would be yes, it is left empty. Run them again."
        )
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
