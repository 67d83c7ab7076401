# DistilKoBERT, the disclosure paper's KoBERT: 3 layers.
defaults: [encoder, _self_]
checkpoint: monologg/distilkobert
