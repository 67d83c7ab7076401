# @package _global_
# Will the next bar close above this one? Without data.prices, on the real S&P 500 bars that ship with arch.
defaults:
  - override /model: logreg_l2
  - override /features: chart

dataset:
  _target_: dartboard.datasets.direction.build

data:
  embedded: sp500
