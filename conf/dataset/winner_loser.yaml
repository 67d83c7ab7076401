# @package _global_
# Which stocks will beat that date's median return?
defaults:
  - override /model: gaussian_nb
  - override /features: factors

dataset:
  _target_: dartboard.datasets.winner_loser.build
  rebalance: monthly  # daily, weekly or monthly: at that period's last close. Validation sizes count these dates
  horizon: 20         # bars from the rebalance to the close that settles the label
  normalise: rank     # within each date: rank, zscore or none
  clip: 0.01          # unless ranked, the share of each date's values clipped at either end

  # The universe: stocks that traded on the date, and pass these.
  min_history: 60    # the least number of bars since listing
  min_price: null    # the least close
  min_value: null    # the least mean traded value over 20 bars, in the prices' currency
  most_liquid: null  # keep this many stocks, by mean traded value

  neutral: null    # such as [sector,size]: labels, scores and portfolios make no bet on these
  shortable: null  # for backtest.long_short, a column that is 1 where a stock can be sold short
