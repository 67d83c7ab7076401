# Fifteen ratios: the bar's shape, and price and volume against their moving averages.
_target_: dartboard.features.FeatureSet
sets: [chart]
extra: {}
