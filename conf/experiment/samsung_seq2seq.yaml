# @package _global_
# Ten seeded networks forecast the last 30 closes of a year of Samsung Electronics, once, from the day before.
# Pass data.prices; without it, one simulated stock stands in.
defaults:
  - override /dataset: forecast
  - override /model: seq2seq
  - override /validation: holdout

data:
  start: "2021-05-01"
  end: "2022-05-30"
  embedded: simulated
  simulation:
    n_stocks: 1

dataset:
  horizon: 30
  series: levels
  smoothing: 0.3

validation:
  test_size: 1

model:
  window: 5
  hidden: 128
  strategy: recursive
  dropout: 0.2
  epochs: 300
  learning_rate: 0.01
  stride: 30  # Each window has 30 targets, so an epoch shows each day about once.
  batch_size: 4
  valid_size: null
  runs: 10

sweep:
  - ["model=seq2seq,lstm", "model.window=5,30"]
