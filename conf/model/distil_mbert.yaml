# Multilingual DistilBERT.
defaults: [encoder, _self_]
checkpoint: distilbert/distilbert-base-multilingual-cased
