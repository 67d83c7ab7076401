# Ridge regression: how hard to shrink.
space:
  alpha: {low: 0.01, high: 1.0e+6, log: true}
