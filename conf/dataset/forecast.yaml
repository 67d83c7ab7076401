# @package _global_
# The next closes, beside repeating the last one. Without data.prices, on the real S&P 500 bars that ship with arch.
defaults:
  - override /model: lstm
  - override /features: close

dataset:
  _target_: dartboard.datasets.forecast.build
  horizon: 5       # bars ahead
  series: returns  # what the model reads and predicts: returns, or min-max scaled levels
  lags: 30         # past values given to a model that has no window of its own
  smoothing: 0.0   # the previous step's weight in the path that is scored
  coverage: 0.8    # of the prediction intervals; null saves the fit that calibrates them

data:
  embedded: sp500
