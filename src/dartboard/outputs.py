"""What any step may contribute to a tracked run."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Outputs:
    """Plain values, so that they cross process boundaries and need no tracker to make."""

    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    """Metrics with a value per step, such as a loss per epoch."""
    tags: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    def __or__(self, other: Outputs) -> Outputs:
        return Outputs(
            self.metrics | other.metrics,
            self.curves | other.curves,
            self.tags | other.tags,
            self.files | other.files,
        )
