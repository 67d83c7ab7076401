import gc
import weakref

from dartboard.backtest import Settings
from dartboard.backtest.exchange import Exchange
from dartboard.datasets.source import Data
from dartboard.market.rules import MARKETS


def test_cells_share_an_exchange_only_on_the_same_terms_and_while_its_bars_live():
    data = Data(simulation={"n_stocks": 4, "n_days": 100})
    bars, market = data.bars.clone(), data.market
    first = Exchange.of(bars, market, Settings())
    assert Exchange.of(bars, market, Settings()) is first
    assert Exchange.of(bars, market, Settings(capital=5)).capital == 5
    assert Exchange.of(bars, MARKETS["other"], Settings(capital=5)).market is MARKETS["other"]
    assert Exchange.of(bars.head(50), market, Settings()).bars.height == 50

    last = weakref.ref(Exchange.of(bars, market, Settings()))
    del bars
    gc.collect()
    assert last() is None
