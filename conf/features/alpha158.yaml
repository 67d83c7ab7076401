# The 158 price and volume factors that qlib defines.
_target_: dartboard.features.FeatureSet
sets: [alpha158]
extra: {}
