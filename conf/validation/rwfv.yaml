# Reverse walk-forward: wfv's test blocks, each trained on as much history as scored best just before it.
defaults: [wfv, _self_]

_target_: dartboard.validation.ReverseWalkForward
valid_size: 0.2
min_train: 0.2
step: 0.2
scoring: null  # the headline metric
