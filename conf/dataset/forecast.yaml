# @package _global_
# The next closes, beside repeating the last one. Without data.prices, on the real S&P 500 bars that ship with arch.
defaults:
  - override /model: lstm
  - override /features: close

dataset:
  _target_: dartboard.datasets.forecast.build
  horizon: 5       # bars ahead, up to 2,000
  series: returns  # what the model reads and predicts: returns, or levels, which are min-max scaled in each fold and take one symbol
  lags: 30         # past values given to a model that has no window of its own
  smoothing: 0.0   # a in s[t] = a * s[t-1] + (1 - a) * x[t], the path that is scored
  coverage: 0.8    # of the prediction intervals; null saves the fit that calibrates them

data:
  embedded: sp500
