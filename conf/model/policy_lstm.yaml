# An LSTM policy that buys, sells or holds one asset, trained by a policy gradient.
_target_: dartboard.models.sequence.trader.PolicyTrader
window: 60
layers: [256, 128, 64, 32]
layer_norm: false     # normalise the hidden and cell states inside the LSTM cell
algorithm: reinforce  # REINFORCE with a baseline; or actor_critic
epochs: 10
updates: 10           # per epoch
batch_size: 8         # episodes per update, from random starts
episode_length: 60
rollouts: 16          # action sequences drawn through each episode; the others are each one's baseline
learning_rate: 0.003  # at first; half after 40 updates, a third after 80
discount: 0.9
entropy: 0.03         # the weight of the bonus for exploring
