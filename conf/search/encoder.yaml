# Fine-tuning a pretrained transformer.
models: [kb_albert, kobert, kobert_base, kf_deberta, distil_mbert]
space:
  learning_rate: {low: 1.0e-5, high: 2.0e-4, log: true}
  epochs: {low: 2, high: 6}
  batch_size: [16, 32]
  weight_decay: {low: 0.001, high: 0.1, log: true}
  pooling: [cls, mean]
