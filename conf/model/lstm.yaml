# A plain LSTM: it forecasts closes, and classifies on direction and winner_loser.
_target_: dartboard.models.sequence.estimators.LSTM
window: 30        # bars read
hidden: 32
layers: 1
strategy: direct  # or recursive: each predicted bar feeds the next. Training feeds the true previous value
dropout: 0.0
epochs: 30
learning_rate: 0.005
batch_size: null  # 64; past 6,400 samples it grows, and an epoch is 50 batches of a fresh draw
stride: 1         # an epoch draws one in this many windows
valid_size: 0.2   # the latest training samples, which choose the best epoch; null trains on all
patience: 4       # training stops after this many worse epochs
runs: 1           # independently seeded networks, trained at once and averaged
