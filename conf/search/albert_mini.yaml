# A small transformer trained from scratch, which takes far larger steps than fine-tuning does.
space:
  learning_rate: {low: 2.0e-4, high: 5.0e-3, log: true}
  epochs: {low: 3, high: 10}
  batch_size: [16, 32]
  weight_decay: {low: 0.001, high: 0.1, log: true}
  pooling: [cls, mean]
