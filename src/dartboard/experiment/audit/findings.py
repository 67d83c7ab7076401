"""What an audit found, and how it is told."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, time

LIMITS = """\
An audit cannot catch:
- wrong dates in your files: a report stamped before it was public, figures restated
  later, price levels adjusted for later splits, or a list of surviving stocks;
- whatever does not come through `data`: files that your code reads itself, stored
  labels, and what a pretrained model or a word list already knows;
- a leak that shows only on dates other than the cuts (--cuts tries more);
- choices that you made after seeing test scores."""


@dataclass(frozen=True)
class Finding:
    check: str
    column: str
    detail: str
    leak: bool = True
    """False if the column moves even when nothing is altered, so that it cannot be judged."""


@dataclass
class Audit:
    name: str
    cuts: list[datetime] = field(default_factory=list)
    checks: dict[str, str] = field(default_factory=dict)
    """What each check that ran looked at."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each of the others did not run."""
    findings: list[Finding] = field(default_factory=list)
    """The first for each check and column."""

    @property
    def passed(self) -> bool:
        return not self.findings

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if all((known.check, known.column) != (finding.check, finding.column) for known in self.findings):
                self.findings.append(finding)

    def __str__(self) -> str:
        lines = [f"Audit of {self.name}"]
        if self.cuts:
            lines.append(f"Cuts: {', '.join(map(moment, self.cuts))}")
        for check, scope in self.checks.items():
            found = [finding for finding in self.findings if finding.check == check]
            lines.append(f"  {'FAIL' if found else 'ok':<9}{check:<13}{scope}")
            lines += [f"    {finding.column}: {finding.detail}" for finding in found]
        lines += [f"  {'skipped':<9}{check:<13}{reason}" for check, reason in self.skipped.items()]
        for leak, verdict in ((True, "Leak found in"), (False, "Could not judge")):
            if columns := dict.fromkeys(f.column for f in self.findings if f.leak == leak):
                lines.append(f"{verdict}: {', '.join(columns)}.")
        return "\n".join([*lines, "No leak found."] if self.passed else lines)


def moment(value: datetime) -> str:
    return str(value.date() if value.time() == time() else value)
