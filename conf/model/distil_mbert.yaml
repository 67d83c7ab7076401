# Multilingual DistilBERT.
defaults: [encoder, _self_]
family: distilbert
checkpoint: distilbert/distilbert-base-multilingual-cased
