# Random forests: how fine the trees are.
space:
  min_samples_leaf: {low: 2, high: 200, log: true}
  max_depth: [null, 3, 5, 8, 12]
  max_features: [sqrt, 0.1, 0.3, 0.5]
