# Logistic regression: how hard to shrink.
models: [logreg_l1, logreg_l2]
space:
  C: {low: 1.0e-4, high: 100.0, log: true}
