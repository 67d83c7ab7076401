# How predictions are traded. Costs are fractions of the traded amount; null takes the market's own.
capital: null         # money to invest, in the prices' currency: for Korean stocks, 100 million won
participation: 0.05   # an order fills up to this share of the bar's traded value
impact: 1.0           # an order loses this x volatility x the root of its share of the usual traded value
capitals: null        # such as [1e8,1e9,1e10]: also draw the return against capital
fee: null             # on each side
slippage: null        # on each side
sales_tax: null       # a number replaces the market's dated rates
top_quantile: 0.1     # winner_loser holds this share of the universe,
top_k: null           # or this many stocks
buffer: 1.0           # a holding stays while it ranks within this many times the portfolio's size
long_short: false     # also sell the worst stocks short, when the market's rules allow
borrow_cost: 0.05     # a year, on the value of borrowed shares
avoid_bars: 20        # how long a stock is left out after a filing is flagged Down
delisting_value: 1.0  # what a delisted holding brings, as a share of its last close
darts: 199            # how many random portfolios to compare with
