# A dataset may change the default model and features, and an experiment may change anything.
defaults:
  - _self_
  - label: outcome
  - features: chart
  - model: tfidf_lr
  - validation: wfv
  - backtest: default
  - pretrain: default
  - search: null
  - launcher: null
  - dataset: disclosure_down
  - experiment: null

seed: 0
scaling: standard  # none, standard, robust or rolling
metric: null       # what ranks runs; null is the dataset's headline metric
store_model: true  # keep the last fold's model with the run, for `dartboard predict`

mlflow:             # no part of a cell's fingerprint or name
  experiment: null  # null takes MLFLOW_EXPERIMENT_NAME, or else dartboard
  description: null
  tags: {}          # as in mlflow.tags.team=quant

data:
  # Each is a file or a folder. With none given, the embedded data is used.
  prices: null
  filings: null
  bodies: null
  fundamentals: null
  texts: null
  index: null
  tables: {}       # your own, by name, as in data.tables.flows=flows.csv
  labels: null     # receipt numbers and your own labels; null applies the label rule
  label_days: null # how long after its filing such a label was known; null is 92

  symbols: null    # a list, a file of codes, or `each` for one run per symbol
  start: null      # first and last date to read, both included
  end: null
  interval: null   # resample bars, as in 15m, 1h or 1d
  market: null     # krx, crypto or other; null takes it from the symbols and the bars
  instruments: null  # where the data does not tell: etf, etf_2x, etf_3x or konex, or as in {etf: ["069500"]}

  # For files that cannot be read unaided.
  date_format: null
  timezone: null
  decimal: null
  stamps: null
  text_column: null
  label_column: null
  time_column: null
  reporting_lag: null

  embedded: simulated  # or sp500
  simulation:          # null keeps the simulator's default
    seed: null
    strength: null
    n_stocks: null
    n_days: null
