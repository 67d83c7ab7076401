# Naive Bayes: how much of the widest feature's variance is added to every other's.
space:
  var_smoothing: {low: 1.0e-9, high: 10.0, log: true}
