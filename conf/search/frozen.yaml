# The classifier over a frozen encoder's vectors.
space:
  classifier:
    C: {low: 0.001, high: 1000.0, log: true}
