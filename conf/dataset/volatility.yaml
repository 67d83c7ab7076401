# @package _global_
# The realised volatility to come, beside a HAR model. Without data.prices, on the real S&P 500 bars that ship with arch.
defaults:
  - override /model: ridge
  - override /features: risk

dataset:
  _target_: dartboard.datasets.volatility.build
  horizon: 5  # bars ahead

data:
  embedded: sp500
