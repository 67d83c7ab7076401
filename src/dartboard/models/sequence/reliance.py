"""How much a trained policy leans on volume, against price."""

from __future__ import annotations

from typing import Any

import numpy as np

from dartboard.models.scaling import Scaled
from dartboard.outputs import Outputs

PROBES = 128


class Probed(Scaled):
    """Also logs `volume_reliance`: 1 for a policy that heeds volume alone, and 0 for one that ignores it.

    Training windows are given another window's volume features, and then another's other features. The
    measure is volume's share of the two mean shifts in the policy's log odds. Names tell which is volume.
    The parameters are those of `Scaled`, around a `PolicyTrader`.
    """

    def fit(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> Probed:
        super().fit(X, y, known_at, label_end)
        own, other = (
            self.transform(X[rows]) for rows in np.random.default_rng(0).integers(len(X), size=(2, PROBES))
        )
        volume = np.array(["volume" in name.lower() for name in self.feature_names])
        odds = self.estimator_.log_odds
        usual = odds(own)
        by_volume, by_price = (
            np.abs(odds(np.where(swap, other, own)) - usual).mean() for swap in (volume, ~volume)
        )
        self.reliance_ = float(by_volume / (by_volume + by_price)) if by_volume + by_price else np.nan
        return self

    @property
    def outputs_(self) -> Outputs:
        return super().outputs_ | Outputs({"volume_reliance": self.reliance_})
