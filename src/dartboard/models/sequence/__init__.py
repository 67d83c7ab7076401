"""LSTM forecasters, the LSTM classifier and the policy trader."""
