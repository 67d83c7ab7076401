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

seed: 0            # for every random_state that the model leaves unset
scaling: standard  # none, standard, robust or rolling
metric: null       # what ranks runs; null is the dataset's headline metric
store_model: true  # keep the last fold's model with the run, for `dartboard predict`

mlflow:              # no part of a cell's fingerprint or name
  experiment: null   # null takes MLFLOW_EXPERIMENT_NAME, or else dartboard
  description: null  # the run's description, up to 5,000 characters
  tags: {}           # as in mlflow.tags.team=quant

data:
  # Each is a file or a folder. With none given, the embedded data is used.
  prices: null        # bars of one symbol or many
  filings: null       # a list of filings
  bodies: null        # their texts; null looks for bodies/ or bodies.zip beside the list
  fundamentals: null  # EPS, PER and the like, by date
  texts: null         # sentences and their labels, for dataset=text
  index: null         # a market index, as a benchmark and for excess returns
  tables: {}          # your own, by name, as in data.tables.flows=flows.csv
  labels: null        # receipt numbers and your own labels; null applies the label rule
  label_days: null    # how long after its filing or text such a label was known; null is 92, or 0 for texts whose classes are no price moves

  symbols: null      # a code, a list such as [005930,000660], a file of codes, or `each` for one run per symbol. In YAML, quote codes
  start: null        # the first date to read
  end: null          # the last date to read, included
  interval: null     # resample bars, as in 15m, 1h, 1d or 1w
  market: null       # whose tax and limits apply: krx, crypto or other; null takes it from the symbols and the bars
  instruments: null  # where the data does not tell: etf, etf_2x, etf_3x or konex, or as in {etf: ["069500"]}

  # For files that cannot be read unaided.
  date_format: null    # such as %d/%m/%Y, for dates like 03/04/2021 where no other row settles the order
  timezone: null       # the clock for times that carry a zone; null is Seoul's for Korean stocks, and otherwise the zone written
  decimal: null        # the decimal mark, . or ',', for a number like 1.234 in a file with semicolons
  stamps: null         # end if intraday bars bear their end and the exchange's hours do not show it; start turns the detection off
  text_column: null    # the header of the texts, where it is not a usual one
  label_column: null   # of their labels
  time_column: null    # of their times
  reporting_lag: null  # days from a fiscal period's end until its figures are public; null is 90

  embedded: simulated  # what stands in when no file is given: simulated or sp500
  simulation:          # null keeps the simulator's default
    seed: null         # null is 0
    strength: null     # of the planted effect, from 0 to 10; null is 1
    n_stocks: null     # from 1 to 3,000; null is 60
    n_days: null       # weekdays from 2019-01-02, from 60 to 5,000; null is 1,000
