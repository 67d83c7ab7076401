# @package _global_
# Each month, flag the stocks likeliest to fall 20%, from the features of winners_best. Refitted yearly.
defaults:
  - override /dataset: plunges
  - override /features: winners
  - override /model: logreg_l2
  - override /validation: wfv

model:
  C: 0.001  # Sized for some hundreds of thousands of samples.

validation:
  start: "2020-01-01"
  test_size: 12
