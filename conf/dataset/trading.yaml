# @package _global_
# Trade one symbol bar by bar. Without data.prices, on the real S&P 500 bars that ship with arch.
defaults:
  - override /model: policy_lstm
  - override /features: chart

dataset:
  _target_: dartboard.datasets.trading.build

data:
  embedded: sp500
