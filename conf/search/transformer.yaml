# The transformer over bars. Early stopping chooses its epochs.
space:
  window: {low: 5, high: 60, log: true}
  module:
    hidden: [16, 32, 64]
    layers: {low: 1, high: 2}
    dropout: {low: 0.0, high: 0.5}
  learning_rate: {low: 3.0e-4, high: 0.02, log: true}
