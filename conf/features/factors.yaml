# Sharpe ratio, momentum, reversal, volatility and liquidity; with fundamentals, also size, ROE, EPS, PER and PBR.
_target_: dartboard.features.FeatureSet
sets: [factors]
extra: {}
expiry_days: 456 # A report's figures lapse after 15 months.
