# The mean of a heavily shrunk linear model and randomised boosted trees, both fitted to each date's return ranks.
# Sized for some hundreds of thousands of daily samples.
_target_: sklearn.ensemble.VotingRegressor
estimators:
  - - linear
    - _target_: sklearn.linear_model.Ridge
      alpha: 200000.0
  - - trees
    - _target_: lightgbm.LGBMRegressor
      n_estimators: 600
      learning_rate: 0.015
      num_leaves: 31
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
