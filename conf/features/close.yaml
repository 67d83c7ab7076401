# The close alone. A forecast reads it as returns or levels, whichever dataset.series says.
_target_: dartboard.features.FeatureSet
sets: [close]
extra: {}
