# KB-ALBERT, char-v1 or char-v2. KB Kookmin Bank sends the weights on request.
# Give their folder as model.checkpoint or, in a sweep with other transformers, as the variable KB_ALBERT.
defaults: [encoder, _self_]
family: albert
checkpoint: ${oc.env:KB_ALBERT,kb-albert-char-base-v2}
