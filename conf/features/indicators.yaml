# The chart ratios with RSI, MACD and Bollinger bands.
_target_: dartboard.features.FeatureSet
sets: [chart, indicators]
extra: {}
