# Volatility, range, return and volume over 5, 20 and 60 bars, and the last bar's range and fall.
_target_: dartboard.features.FeatureSet
sets: [risk]
extra: {}
