# Fully connected layers on each sample's features. gru and transformer build on this file.
_target_: dartboard.models.neural.NeuralNet
module:
  _target_: dartboard.models.architectures.MLP
  _partial_: true    # it is built for each fold, once the data's sizes are known
  hidden: 64
  layers: 2
  dropout: 0.1
window: null         # bars read; null gives each sample's own row
objective: auto      # or classification, or regression
epochs: 30
batch_size: 64
learning_rate: 0.002
weight_decay: 0.0
valid_size: 0.2      # the latest training samples, which choose the best epoch; null trains on all
patience: 4
runs: 1              # independently seeded networks, averaged
trainer: {}          # for Lightning's Trainer, as in +model.trainer.gradient_clip_val=1
