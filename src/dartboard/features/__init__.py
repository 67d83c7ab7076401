"""Chart ratios, indicators and factors: one library of formulas that can only look back."""

from dartboard.features.feature_set import FeatureSet

__all__ = ["FeatureSet"]
