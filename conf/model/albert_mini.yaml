# A small character-level ALBERT, trained from scratch. It needs no download.
# Set checkpoint to the output of `dartboard pretrain model=albert_mini` to start from that instead.
defaults: [encoder, _self_]
family: albert
max_length: 128
learning_rate: 2.0e-3
architecture:  # where it differs from KB-ALBERT
  embedding_size: 64
  hidden_size: 64
  intermediate_size: 128
  num_hidden_layers: 2
  num_attention_heads: 2
