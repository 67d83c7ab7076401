# The blend's two halves, by their names in its list of estimators.
space:
  estimators:
    linear:
      alpha: {low: 100.0, high: 1.0e+7, log: true}
    trees:
      learning_rate: {low: 0.003, high: 0.05, log: true}
      num_leaves: {low: 7, high: 63, log: true}
      min_child_samples: {low: 20, high: 2000, log: true}
      colsample_bytree: {low: 0.1, high: 0.8}
