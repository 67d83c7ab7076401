# How predictions are traded. Costs are fractions of the traded amount; null takes the market's own.
capital: null         # money to invest, in the prices' currency; null is the market's, such as 100 million won for Korean stocks
participation: 0.05   # an order fills up to this share of the bar's traded value
impact: 1.0           # the coefficient of price impact; 0 turns it off
capitals: null        # up to 20 amounts, such as [1e8,1e9,1e10]: also draw the return against capital
fee: null             # on each side, at most 0.1
slippage: null        # on each side, at most 0.1
sales_tax: null       # at most 0.1; a number replaces the market's dated rates, for every instrument
top_quantile: 0.1     # the share of the universe that a ranking holds
top_k: null           # a number of stocks to hold, in place of top_quantile
buffer: 1.0           # a holding stays while it ranks within this many times the portfolio's size
long_short: false     # also sell the worst stocks short, when the market's rules allow
borrow_cost: 0.05     # a year, on the value of borrowed shares
avoid_bars: 20        # how long a stock is left out after it is flagged
delisting_value: 1.0  # what a delisted holding brings, as a share of its last close; 0 is the worst case
darts: 199            # how many random portfolios to compare with, at most 5,000
