# KoBERT: 12 layers.
defaults: [encoder, _self_]
family: bert
checkpoint: monologg/kobert
