# @package _global_
# The best daily ranking found on data to 2021: trained once on it, and tested from 2022 on.
defaults:
  - override /dataset: winner_loser
  - override /features: anomalies
  - override /model: rank_blend
  - override /validation: holdout

dataset:
  rebalance: daily

validation:
  start: "2022-01-01"

backtest:
  buffer: 3.0  # Chasing each day's top tenth would cost a fifth of the portfolio a year.
