# @package _global_
# The best weekly ranking that a walk-forward over 2020 to 2024 found on the whole Korean market. Refitted yearly.
defaults:
  - override /dataset: winner_loser
  - override /features: winners
  - override /model: rank_blend
  - override /validation: wfv

dataset:
  rebalance: weekly

validation:
  start: "2020-01-01"
  test_size: 53

backtest:
  buffer: 3.0  # A holding stays while it is in the best three tenths, which saves most of the trading.
