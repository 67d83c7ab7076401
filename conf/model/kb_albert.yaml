# KB-ALBERT, char-v1 or char-v2. KB Kookmin Bank sends the weights on request: point this at their folder.
defaults: [encoder, _self_]
checkpoint: kb-albert-char-base-v2
