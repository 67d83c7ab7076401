# Boosted trees: their number, size and shrinkage.
space:
  n_estimators: {low: 30, high: 500, log: true}
  learning_rate: {low: 0.005, high: 0.2, log: true}
  num_leaves: {low: 3, high: 63, log: true}
  min_child_samples: {low: 10, high: 300, log: true}
  colsample_bytree: {low: 0.3, high: 1.0}
  reg_lambda: {low: 0.01, high: 100.0, log: true}
