# Open, high, low, close and volume as they are.
_target_: dartboard.features.FeatureSet
sets: [raw]
extra: {}
