# Price and volume anomalies: risk, fading rallies, overnight moves, reversal, momentum and volume.
_target_: dartboard.features.FeatureSet
sets: [anomalies]
extra: {}
