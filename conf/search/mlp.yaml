# The MLP. Early stopping chooses its epochs.
space:
  module:
    hidden: [32, 64, 128]
    layers: {low: 1, high: 3}
    dropout: {low: 0.0, high: 0.5}
  learning_rate: {low: 3.0e-4, high: 0.02, log: true}
