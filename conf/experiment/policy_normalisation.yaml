# @package _global_
# Volume ratios spread far wider than price ratios. What stops a policy from trading on volume alone?
# Compare the runs' volume_reliance. Pass data.prices, and data.interval=15m for minute bars.
defaults:
  - override /dataset: trading
  - override /validation: holdout

sweep:
  - ["scaling=none,standard,robust,rolling", "seed=0,1,2"]   # Does scaling the inputs?
  - ["scaling=none", "model.layer_norm=true", "seed=0,1,2"]  # Does layer normalisation, on its own?
  - ["features=raw,indicators", "seed=0,1,2"]                # Do ratios and indicators help, against raw bars?
