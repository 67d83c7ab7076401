# The policy trader.
space:
  window: {low: 10, high: 60, log: true}
  layers: [[32], [64, 32], [256, 128, 64, 32]]
  learning_rate: {low: 1.0e-4, high: 0.01, log: true}
  discount: {low: 0.5, high: 0.99}
  entropy: {low: 0.002, high: 0.1, log: true}
