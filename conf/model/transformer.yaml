# Self-attention over each sample's latest bars. The other settings are mlp's. For text, see encoder.
defaults: [mlp, _self_]
module: {_target_: dartboard.models.architectures.BarTransformer, hidden: 32, layers: 1, heads: 4}
window: 30
