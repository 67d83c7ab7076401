"""What any step may contribute to a tracked run."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Outputs:
    """What a model's `outputs_` or a dataset's `outputs` adds to its run. `a | b` joins two.

    Parameters
    ----------
    metrics
        Numbers by name.
    curves
        Metrics with a value per step, such as a loss per epoch.
    tags
        Texts by name. The report shows those whose name begins with `caveat_`.
    files
        The contents of artifacts, by file name.

    Examples
    --------
    >>> (Outputs({"trees": 50}) | Outputs(curves={"loss": [0.7, 0.6]})).metrics
    {'trees': 50}
    """

    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    def __or__(self, other: Outputs) -> Outputs:
        return Outputs(
            self.metrics | other.metrics,
            self.curves | other.curves,
            self.tags | other.tags,
            self.files | other.files,
        )
