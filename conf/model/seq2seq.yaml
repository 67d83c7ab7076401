# An LSTM encoder that hands its state to an LSTM decoder. The settings are lstm's.
defaults: [lstm, _self_]

_target_: dartboard.models.sequence.estimators.Seq2Seq
strategy: recursive
