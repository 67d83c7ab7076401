# Price and volume anomalies, chosen on Korean stocks from 2016 to 2021.
# All are ratios: in a back-adjusted file, the level of a price or a traded value tells of later splits.
_target_: dartboard.features.FeatureSet
sets: []
extra:
  # Risk, and lottery-like spikes.
  own_volatility20: std(excess, 20)
  own_volatility60: std(excess, 60)
  own_volatility240: std(excess, 240)
  volatility120: std(change, 120)
  recent_range: ema(bar_range, 20)
  range240: mean(bar_range, 240)
  top_spike20: max(high / previous_close - 1, 20)
  worst_day60: min(change, 60)
  skew20: skew(change, 20)
  skew60: skew(change, 60)
  range_to_change: mean(bar_range, 120) / mean(abs(change), 120)
  flat_days60: mean(change == 0, 60)

  # Rallies that fade within the day.
  fade20: mean(high / close - 1, 20)
  fade60: mean(high / close - 1, 60)
  upper_shadow20: mean(high / greater(open, close) - 1, 20)
  upper_shadow60: mean(high / greater(open, close) - 1, 60)
  upper_shadow240: mean(high / greater(open, close) - 1, 240)
  upper_shadow_share60: mean(high / greater(open, close) - 1, 60) / mean(bar_range, 60)
  lower_shadow_share60: mean(lesser(open, close) / low - 1, 60) / mean(bar_range, 60)
  close_in_range20: mean((close - low) / (high - low), 20)
  close_in_range240: mean((close - low) / (high - low), 240)

  # Overnight against intraday moves.
  overnight5: mean(overnight, 5)
  overnight20: mean(overnight, 20)
  overnight120: mean(overnight, 120)
  overnight240: mean(overnight, 240)
  overnight_size20: mean(abs(overnight), 20)
  overnight_sign60: mean(sign(overnight), 60)
  up_then_down60: mean((overnight > 0) * (intraday < 0), 60)
  down_then_up60: mean((overnight < 0) * (intraday > 0), 60)
  down_then_up240: mean((overnight < 0) * (intraday > 0), 240)
  intraday20: mean(intraday, 20)
  intraday240: mean(intraday, 240)

  # Reversal, momentum, and the same month of earlier years.
  return5: close / lag(last_close, 5) - 1
  return20: close / lag(last_close, 20) - 1
  return60: close / lag(last_close, 60) - 1
  return240: close / lag(last_close, 240) - 1
  previous_year: lag(last_close, 240) / lag(last_close, 480)
  momentum240: lag(last_close, 20) / lag(last_close, 240)
  early_momentum: lag(last_close, 120) / lag(last_close, 240)
  to_mean20: close / mean(close, 20)
  to_mean60: close / mean(close, 60)
  to_vwap20: close * mean(volume, 20) / mean(vwap * volume, 20)
  to_vwap60: close * mean(volume, 60) / mean(vwap * volume, 60)
  to_vwap240: close * mean(volume, 240) / mean(vwap * volume, 240)
  to_low20: close / min(low, 20)
  to_low60: close / min(low, 60)
  to_high60: close / max(high, 60)
  to_high240: close / max(high, 240)
  price_rank240: rank(close, 240)
  excess_sign240: mean(sign(excess), 240)
  one_year_ago: lag(last_close, 226) / lag(last_close, 246)
  two_years_ago: lag(last_close, 472) / lag(last_close, 492)

  # Moves on heavy and on light volume.
  heavy_return20: mean(change * (volume >= mean(volume, 20)), 20)
  heavy_return60: mean(change * (volume >= mean(volume, 20)), 60)
  heavy_return240: mean(change * (volume >= mean(volume, 20)), 240)
  light_return60: mean(change * (volume < mean(volume, 20)), 60)
  light_return240: mean(change * (volume < mean(volume, 20)), 240)
  change_volume20: corr(change, log_volume, 20)
  change_volume60: corr(change, log_volume, 60)
  change_volume240: corr(change, log_volume, 240)
  weighted_return20: mean(volume * change, 20) / mean(volume, 20)
  weighted_return60: mean(volume * change, 60) / mean(volume, 60)
  price_volume20: corr(close, log_volume, 20)
  volume_leads60: corr(change, lag(log_volume, 1), 60)
  volume_follows60: corr(lag(change, 1), log_volume, 60)
  volume5_60: mean(volume, 5) / mean(volume, 60)
  volume20_240: mean(volume, 20) / mean(volume, 240)
  range5_60: mean(bar_range, 5) / mean(bar_range, 60)
  volume_spread60: std(volume, 60) / mean(volume, 60)
  volume_jumps60: std(delta(log_volume, 1), 60)

  # The stock against the market.
  market_corr60: corr(change, market_change, 60)
  market_corr240: corr(change, market_change, 240)
  beta240: beta(change, market_change, 240)
  on_up_days60: mean(excess * (market_change > 0), 60)
  on_down_days240: mean(excess * (market_change < 0), 240)

  # Volatility and recent return, with their order reversed after the market has fallen.
  volatility_by_market20: std(change, 60) * sign(sum(market_change, 20))
  return_by_market20: sum(change, 60) * sign(sum(market_change, 20))
  volatility_by_market60: std(change, 60) * sign(sum(market_change, 60))
  return_by_market60: sum(change, 60) * sign(sum(market_change, 60))
  volatility_by_market240: std(change, 60) * sign(sum(market_change, 240))
  return_by_market240: sum(change, 60) * sign(sum(market_change, 240))
