# A heavily shrunk linear model and, at twice its weight, randomised boosted trees, both fitted to each date's return ranks.
# Sized for some hundreds of thousands of samples.
_target_: sklearn.ensemble.VotingRegressor
weights: [1, 2]
estimators:
  - - linear
    - _target_: sklearn.linear_model.Ridge
      alpha: 100000.0
  - - trees
    - _target_: lightgbm.LGBMRegressor
      n_estimators: 400
      learning_rate: 0.025
      num_leaves: 63
      min_child_samples: 500
      extra_trees: true
      max_bin: 15
      colsample_bytree: 0.2
      subsample: 0.2
      subsample_freq: 5
      n_jobs: 0  # as many threads as the cell is given
      deterministic: true
      force_col_wise: true
      verbose: -1
