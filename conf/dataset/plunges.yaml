# @package _global_
# Which of all the stocks will plunge? The universe and the returns are those of winner_loser.
defaults:
  - override /model: logreg_l2
  - override /features: factors

dataset:
  _target_: dartboard.datasets.plunges.build
  fall: 0.2           # a Plunge loses this share or more
  rebalance: monthly  # daily, weekly or monthly: at that period's last close. Validation sizes count these dates
  horizon: 20         # bars from the rebalance to the close that settles the label
  normalise: rank     # within each date: rank, zscore or none
  clip: 0.01          # unless ranked, the share of each date's values clipped at either end

  # The universe: stocks that traded on the date, and pass these.
  min_history: 60    # the least number of bars since listing
  min_price: null    # the least close
  min_value: null    # the least mean traded value over 20 bars, in the prices' currency
  most_liquid: null  # keep this many stocks, by mean traded value
