# @package _global_
# Does this filing foretell a rise? `label` says what counts as one.
defaults:
  - override /features: chart

dataset:
  _target_: dartboard.datasets.disclosure.build
  kind: up
  categories: [B, I]  # DART's letters, A to J; null takes every filing
