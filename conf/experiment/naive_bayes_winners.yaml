# @package _global_
# Each month, hold the likeliest Winners by Gaussian naive Bayes with equal priors. Refitted yearly.
defaults:
  - override /dataset: winner_loser
  - override /features: factors
  - override /model: gaussian_nb
  - override /validation: wfv

validation:
  test_size: 12
