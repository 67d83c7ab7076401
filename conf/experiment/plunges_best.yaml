# @package _global_
# Each month, flag the stocks likeliest to fall 20%, with the features and trees of winners_best. Refitted yearly.
defaults:
  - override /dataset: plunges
  - override /features: winners
  - override /model: lightgbm
  - override /validation: wfv

model:
  n_estimators: 300
  num_leaves: 31
  min_child_samples: 200
  extra_trees: true
  max_bin: 15
  colsample_bytree: 0.2
  subsample: 0.5
  subsample_freq: 5

validation:
  start: "2020-01-01"
  test_size: 12
