# Small, slowly grown boosted trees.
_target_: lightgbm.LGBMClassifier
n_estimators: 200
learning_rate: 0.03
num_leaves: 15
min_child_samples: 50
colsample_bytree: 0.8
reg_lambda: 1.0
n_jobs: 0  # as many threads as the cell is given
deterministic: true
force_col_wise: true
verbose: -1
