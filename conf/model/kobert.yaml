# DistilKoBERT, the disclosure paper's KoBERT: 3 layers.
defaults: [encoder, _self_]
family: distilbert
checkpoint: monologg/distilkobert
