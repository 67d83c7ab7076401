# For `dartboard pretrain`. `model` says what to start from: its checkpoint, or else its architecture.
out: checkpoints/pretrained  # --force replaces another checkpoint there
end: null                    # the last date of text to read; of undated text, its last date as you know it
scratch: false               # true ignores the model's checkpoint, and starts a new ALBERT of KB-ALBERT's size
epochs: 5
batch_size: 32
learning_rate: null          # null is the model's own
mask_share: 0.15             # of the tokens
