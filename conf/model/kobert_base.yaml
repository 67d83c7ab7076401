# KoBERT: 12 layers.
defaults: [encoder, _self_]
checkpoint: monologg/kobert
