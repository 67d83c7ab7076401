"""A run whose evidence is lost can be neither shown nor judged, but it was still tried."""

from math import nan
from zlib import crc32

import numpy as np

from dartboard.metrics import METRICS
from dartboard.tracking.records import Record
from dartboard.verdicts import Evidence
from dartboard.verdicts.blocks import MAX_BLOCKS
from dartboard.verdicts.boards import DAMAGE
from dartboard.verdicts.evidence import ARTIFACT, Lead

DAMAGED = "damaged"
"""Its `verdict` tag."""
ALWAYS = ["0001", "9999"]


def stand_in(record: Record, sibling: Evidence | None) -> Evidence:
    """A try with no lead that is independent of every other, which costs them as much as a try can.

    It has the test period of a `sibling` on the same test set. Without one, it overlaps every period.
    """
    noise = np.random.default_rng(crc32(record.run_id.encode())).normal(size=(1, MAX_BLOCKS))
    lead, dated = Lead(noise - noise.mean(), record.run_id), record.tags.get("chronological")
    return Evidence(
        metric=METRICS["accuracy"],
        score=nan,
        baselines={"unknown": nan},
        test_set=f"{DAMAGED} {record.run_id}",
        rows=0,
        chronological=dated != "false",
        simulated=record.tags.get("simulated") == "true",
        edges=sibling.edges if sibling else [] if dated == "undated" else ALWAYS,
        shares=np.full(MAX_BLOCKS, 1 / MAX_BLOCKS),
        parts=np.zeros(MAX_BLOCKS),
        alone=np.zeros((2, MAX_BLOCKS)),
        beats=lead,
        adds=lead if "added_correlation" in record.metrics else None,
        pays=lead if "total_return" in record.metrics else None,
    )


def notice(record: Record) -> dict[str, str]:
    """The tag by which a report names it. One that its user has deleted needs no mention."""
    name = record.name or record.params.get("model", "")
    text = (
        f"Run {record.run_id} ({name}) is not shown, as its {ARTIFACT} is lost or damaged. It still counts "
        "as a try. Restore the file, or run its command again."
    )
    return {} if record.deleted else {DAMAGE: text}
