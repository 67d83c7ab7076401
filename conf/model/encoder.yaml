# Fine-tune any encoder, with the disclosure paper's settings. The named transformers build on this file.
_target_: dartboard.models.text.transformer.TransformerClassifier
checkpoint: null        # a hub name or a folder
family: null            # refuse a checkpoint of any other architecture
max_length: 512         # tokens
truncation: head_tail   # a long text keeps half its tokens from each end; or head, or tail
pooling: cls            # or mean
epochs: 5               # the paper's
batch_size: 16          # our choice, as are warmup and weight_decay
learning_rate: 5.0e-5   # the paper's, with AdamW
warmup: 0.1             # a share of all steps
weight_decay: 0.01
class_weight: balanced  # or null
precision: auto         # bfloat16 on a CPU that has it, to train and to predict; or float32
gradient_noise: 0.1     # the variance that skipping well-learnt texts may add to a gradient; 0 skips none
trainer: {}             # for Lightning's Trainer, as in +model.trainer.devices=2
