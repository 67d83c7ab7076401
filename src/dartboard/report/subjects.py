"""What a board is about, in plain words: its title, what it predicts, and on which data."""

import json
from collections.abc import Callable

from dartboard.tracking.names import file_word
from dartboard.verdicts import Board, Row
from dartboard.verdicts.boards import groups

SCHEMES = (
    "WFV is walk-forward validation: train on the past, test on the next block of time, and move on. RWFV is "
    "reverse walk-forward validation, which trains on as much history as scored best just before each block."
)
_TABLES = ("filings", "texts", "prices")
_OF_SAMPLES = ("dataset.", "label.", "data.")


def titles(boards: list[Board]) -> list[str]:
    """No two are the same: boards that would share one also get the first thing that tells them apart."""
    found = [_title(board) for board in boards]
    marks: list[Callable[[list[Board]], list[str]]] = [
        _differing_settings,
        lambda same: [_period(board) for board in same],
        lambda same: [f"by {board.leader.headline.title}" for board in same],
        lambda same: [f"test set {board.evidence.test_set[:6]}" for board in same],
        lambda same: [f"{len(board.evidence.shares)} blocks" for board in same],
    ]
    for mark in marks:
        for same in groups(range(len(boards)), found.__getitem__):
            if len(same) > 1 and len(set(words := mark([boards[index] for index in same]))) > 1:
                for index, word in zip(same, words, strict=True):
                    found[index] += f", {word}" * bool(word)
    return found


def _title(board: Board) -> str:
    row, files = board.leader, _files(board.leader)
    source = next((file_word(path, name) for name, path in files.items() if path != "a frame"), "")
    symbols = row.param("data.symbols").strip("[]").replace("'", "")
    details = [
        symbols if len(symbols) <= 40 else f"{symbols[:40]}...",
        "S&P 500" if _on_sp500(row) else source,
        f"{row.param('data.interval')} bars" if row.param("data.interval") else "",
        f"{row.param('label')} labels" if row.param("label") else "",
        f"{_horizon(row)} ahead" if _horizon(row) else "",
        "simulated data" if board.evidence.simulated else "",
        "" if row.evidence.chronological else "not chronological",
    ]
    return ", ".join(dict.fromkeys(filter(None, [row.param("dataset"), *details])))


def _differing_settings(boards: list[Board]) -> list[str]:
    """Of each board, up to two settings of its samples that some other board lacks."""
    own = [
        {
            f"{key}={value}"
            for key, value in board.leader.runs[0].params.items()
            if key.startswith(_OF_SAMPLES)
        }
        for board in boards
    ]
    common = set.intersection(*own)
    return [" ".join(sorted(settings - common, reverse=True)[:2]) for settings in own]


def scope(board: Board) -> str:
    rows = board.evidence.rows
    return f"{rows:,} test sample{'s' * (rows != 1)}, {_period(board)}"


def _period(board: Board) -> str:
    edges = board.evidence.edges
    return f"{edges[0][:10]} to {edges[-1][:10]}" if edges else "undated"


def about(board: Board) -> str:
    """A line each for what is predicted, from which data, and how much of it was scored."""
    data = _data(board)
    lines = f"Predicts {_target(board.leader)}.", data and f"Data: {data}.", f"{scope(board)}."
    return "\n".join(filter(None, lines))


def uses_schemes(boards: list[Board]) -> bool:
    return any(row.param("validation") in ("wfv", "rwfv") for board in boards for row in board.rows)


def _files(row: Row) -> dict[str, str]:
    """Where a run's tags list what it read, a file that it did not read is left out."""
    read = [name for name in _TABLES if row.tag(f"input_{name}")] or _TABLES
    return {name: path for name in read if (path := row.param(f"data.{name}"))}


def _on_sp500(row: Row) -> bool:
    return not _files(row) and row.param("data.embedded") == "sp500"


def _data(board: Board) -> str:
    row = board.leader
    if _on_sp500(row):
        return "real daily bars of the S&P 500 index, which come with dartboard"
    files = " and ".join(f"{name} from {path}" for name, path in _files(row).items())
    if board.evidence.simulated:
        files = f"simulated {files}" if files else "a simulated market"
    symbols = row.tag("test_symbols")
    return f"{files} ({symbols})" if files and symbols else files


def _horizon(row: Row) -> str:
    if bars := row.param("dataset.horizon"):
        return f"{bars} bar{'s' * (bars != '1')}"
    days = row.param("label.horizon") if row.param("label") != "own" else ""
    return days and f"{days} trading day{'s' * (days != '1')}"


def _percent(row: Row, name: str) -> str:
    try:
        return f"{100 * float(row.param(name)):g}% or more"
    except ValueError:
        return "much"


def _target(row: Row) -> str:
    """By the dataset's builder, which a user's own config may have given another name."""
    builder = row.param("dataset._target_").removeprefix("dartboard.datasets.").removesuffix(".build")
    builder = builder or row.param("dataset")
    ahead = f"the next {_horizon(row) or 'bars'}"
    if builder.startswith("disclosure"):
        return _filing_target(row, ahead)
    known = {
        "direction": "whether the next bar closes above this one",
        "volatility": f"the realised volatility of {ahead}",
        "forecast": f"the closes of {ahead}",
        "trading": "when to hold the asset and when to hold cash, bar by bar",
        "winner_loser": f"which stocks will beat the median stock's return over {ahead}",
        "plunges": f"which stocks will lose {_percent(row, 'dataset.fall')} over {ahead}",
    }
    subject = "text" if builder == "text" else "sample"
    if classes := class_names(row):
        listed = ", ".join(classes[:6]) + f" or {len(classes) - 6} more" * (len(classes) > 6)
        return known.get(builder, f"the class of each {subject} ({listed})")
    return known.get(builder, f"the target of the dataset {row.param('dataset')}")


def _filing_target(row: Row, ahead: str) -> str:
    down = row.param("dataset.kind") != "up"
    if row.param("label") == "outcome":
        against = " against the index" * (row.param("label.excess") == "True")
        move = f"{'falls' if down else 'rises'} by {_percent(row, 'label.threshold')}{against}"
        return f"whether a stock {move} over {ahead} after its filing"
    by = {"lexicon": "a word list", "own": "your own file"}.get(row.param("label"), "the label rule")
    return f"whether {by} marks a filing as {'Down' if down else 'Up'}"


def class_names(row: Row) -> list[str]:
    """None if the tag that has them was edited or cut short."""
    try:
        return list(map(str, json.loads(row.tag("classes"))))
    except (ValueError, TypeError):
        return []
