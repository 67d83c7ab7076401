# What `dvc repro` runs. A setting that is null, or not here, takes its default from conf/.
# To try another value: dvc exp run -S labels.outcome.horizon=10.
# A key that is not here needs a +, as in -S +labels.outcome.excess=true

# The simulated market, which the sources below start out pointing at.
simulation:
  seed: null
  strength: null  # 0 removes the planted effect
  n_stocks: null
  n_days: null

# Arguments of `dartboard fetch`, by name. Each lands in data/downloads/<name>.
downloads: {}  # for example {bitcoin: upbit KRW-BTC}

# A file or a folder for each of prices, filings, fundamentals, texts, index and symbols that you have.
# For filings with bodies, name the folder that holds the list and bodies/.
# `labels` is a file of your own labels. Any other name is a table of your own, such as flows: flows.csv.
sources:
  prices: data/simulated/prices.parquet
  filings: data/simulated/filings.parquet
  fundamentals: data/simulated/fundamentals.parquet

# Other data.* settings.
data:
  start: null        # for example 2020-01-01
  end: null
  date_format: null  # for example "%d/%m/%Y"

# The label rules to apply to the filings, each with any settings of its own.
labels:
  outcome:
    horizon: null  # for example 10
    threshold: null
  lexicon:
    threshold: null
    negative_weight: null

# Overrides of `dartboard pretrain`, by name. Each lands in data/checkpoints/<name>.
pretrain: {}  # for example {filings: {model: albert_mini}}

# Sweeps by name, each a set of overrides. Every combination of the listed values is a cell.
# The settings of a model, a validation and so on go under `settings`, as in settings: {model: {C: 0.1}}.
grid:
  outcome:
    dataset: disclosure_down
    label: outcome
    model: [albert_mini, doc2vec_lr, tfidf_lr, logreg_l2]
    validation: [wfv, rwfv]
  lexicon:
    dataset: disclosure_down
    label: lexicon
    model: [doc2vec_lr, tfidf_lr]
    validation: [wfv, rwfv]
  sp500:
    dataset: direction
    data.prices: null  # the real S&P 500 bars that ship with arch
    model: [logreg_l2, gaussian_nb]
    validation: [wfv, rwfv]
