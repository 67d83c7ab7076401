# A GRU over each sample's latest bars. The other settings are mlp's.
defaults: [mlp, _self_]
module: {_target_: dartboard.models.architectures.GRU, hidden: 32, layers: 1, dropout: 0.0}
window: 30
learning_rate: 0.005
