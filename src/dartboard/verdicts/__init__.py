"""The three questions. Each run keeps its evidence, and runs are judged together with all that was tried."""

from dartboard.verdicts.answers import Answer, Verdict
from dartboard.verdicts.boards import Board, build_boards, verdict_tags
from dartboard.verdicts.evidence import Evidence
from dartboard.verdicts.rows import Row, Run

__all__ = ["Answer", "Board", "Evidence", "Row", "Run", "Verdict", "build_boards", "verdict_tags"]
