# What `dvc repro` runs. Anything not set here takes its default from conf/.

# The simulated market, which the sources below start out pointing at.
simulation: {}  # for example {strength: 0}, which removes the planted effect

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
data: {}  # for example {date_format: "%d/%m/%Y", start: 2020-01-01}

# The label rules to apply to the filings, each with any settings of its own.
labels:
  outcome: {}  # for example {horizon: 10}
  lexicon: {}

# Overrides of `dartboard pretrain`, by name. Each lands in data/checkpoints/<name>.
pretrain: {}  # for example {filings: {model: albert_mini}}

# Sweeps, each a set of overrides. Every combination of the listed values is a cell.
grid:
  - dataset: disclosure_down
    label: outcome
    model: [albert_mini, doc2vec_lr, tfidf_lr, logreg_l2]
    validation: [wfv, rwfv]
  - dataset: disclosure_down
    label: lexicon
    model: [doc2vec_lr, tfidf_lr]
    validation: [wfv, rwfv]
  - dataset: direction
    data.prices: null  # the real S&P 500 bars that ship with arch
    model: [logreg_l2, gaussian_nb]
    validation: [wfv, rwfv]
