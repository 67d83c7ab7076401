# @package _global_
# The filing's text beside the price features known at the time. model.text_C=0 is the same model without text.
model:
  _target_: dartboard.models.text.market.TextMarket
  C: 0.001
  text_C: [0, 0.03, 1]  # chosen within each training fold
  vectoriser:
    _target_: sklearn.feature_extraction.text.TfidfVectorizer
    analyzer: char
    ngram_range: {_target_: builtins.tuple, _args_: [[1, 3]]}
    sublinear_tf: true

# What prices say of risk, added to whichever features are chosen.
features:
  extra:
    volatility20: std(change, 20)
    volatility60: std(change, 60)
    volatility250: std(change, 250)
    range5: mean((high - low) / close, 5)
    range20: mean((high - low) / close, 20)
    range60: mean((high - low) / close, 60)
    range250: mean((high - low) / close, 250)
    fade60: mean(high / close - 1, 60)
    overnight60: mean(open / previous_close - 1, 60)
