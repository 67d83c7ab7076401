# The anomalies, with size, turnover, share issuance and annual accounts.
_target_: dartboard.features.FeatureSet
sets: [anomalies]
extra: {}

# Each is left out where the data lacks what it reads.
optional:
  # Prices alone.
  youth: lesser(age, 750)
  calendar_days240: delta(days_since(age == 0), 240)  # Longer after a halt that has no rows.
  return1: change
  intraday5: mean(intraday, 5)
  range5: mean(bar_range, 5)
  range60: mean(bar_range, 60)
  volatility60: std(change, 60)
  to_low240: close / min(low, 240)
  to_high20: close / max(high, 20)
  to_high720: close / max(high, 720)
  return720: close / lag(last_close, 720)
  spikes240: mean(high / previous_close > 1.15, 240)
  volume_peak60: argmax(volume, 60)
  usual_volume10_120: mean(log_volume, 10) - mean(log_volume, 120)
  usual_excess20: mean(lesser(greater(excess, -0.02), 0.02), 20)
  usual_excess60: mean(lesser(greater(excess, -0.02), 0.02), 60)
  usual_excess240: mean(lesser(greater(excess, -0.02), 0.02), 240)
  autocorrelation120: corr(excess, lag(excess, 1), 120)
  a_quarter_ago: lag(last_close, 42) / lag(last_close, 62)
  three_years_ago: lag(last_close, 718) / lag(last_close, 738)

  # Size and turnover.
  size: log(market_cap)
  liquidity20: mean(value, 20)
  illiquidity60: mean(abs(change) / value, 60)
  turnover5: mean(value / market_cap, 5)
  turnover20: mean(value / market_cap, 20)
  turnover240: mean(value / market_cap, 240)
  usual_turnover60: mean(log(value / market_cap), 60)
  least_turnover20: min(value / market_cap, 20)
  top_turnover60: max(value / market_cap, 60)
  range_per_turnover60: mean(log(bar_range + 0.001) - log(value / market_cap) / 2, 60)

  # The close against the day's mean price paid. Over its own past, so that a vendor's rescaling cancels.
  to_paid1: close * volume / value / mean(close * volume / value, 60)
  to_paid20: mean(close * volume / value, 20) / mean(close * volume / value, 240)

  # Share issuance. A split is none.
  issuance20: shares / lag(last(shares), 20)
  issuance60: shares / lag(last(shares), 60)
  issuance240: shares / lag(last(shares), 240)
  issuance720: shares / lag(last(shares), 720)
  issues60: mean(shares / lag(last(shares), 1) > 1.0005, 60)
  issues240: mean(shares / lag(last(shares), 1) > 1.0005, 240)
  cancellations480: mean(shares / lag(last(shares), 1) < 0.9995, 480)

  # Annual accounts, from data.tables.reports. Only amounts in won are set against the price: 0 / 0 is missing.
  book_to_price: where(reports.currency == "KRW", reports.equity / market_cap, 0 / 0)
  earnings_to_price: where(reports.currency == "KRW", reports.netIncome / market_cap, 0 / 0)
  profit_to_price: where(reports.currency == "KRW", reports.opProfit / market_cap, 0 / 0)
  sales_to_price: where(reports.currency == "KRW", reports.revenue / market_cap, 0 / 0)
  net_current_to_price: where(reports.currency == "KRW", (reports.currentAssets - reports.liabilities) / market_cap, 0 / 0)
  profit_to_assets: reports.opProfit / (reports.equity + reports.liabilities)
  earnings_to_assets: reports.netIncome / (reports.equity + reports.liabilities)
  other_income_to_assets: (reports.netIncome - reports.opProfit) / (reports.equity + reports.liabilities)
  sales_to_assets: reports.revenue / (reports.equity + reports.liabilities)
  leverage: reports.liabilities / (reports.equity + reports.liabilities)
  current_ratio: reports.currentAssets / reports.currentLiab
  asset_growth: (reports.equity + reports.liabilities) / lag(reports.equity + reports.liabilities, 250)
  sales_growth: reports.revenue / lag(reports.revenue, 250)
  profit_change: delta(reports.opProfit, 250) / (reports.equity + reports.liabilities)
