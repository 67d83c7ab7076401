"""What anyone can read off a chart: how wild it has been, and its last moves. Baselines are made of these."""

import numpy as np
import polars as pl

from dartboard.features.past_fit import past_fit
from dartboard.market.layout import calendar_of, edges, spread

SPANS = (1, 5, 20, 60, 250)
MOVES, LIMIT = 3, 3.0
"""How many of the last moves are clues, and at how many deviations they are clipped."""
ECHO = 1000
"""Over how many bars a symbol's own bounce is measured."""


class Moves:
    """The moves of `bars`, which come from `clean_prices`. Each method answers for some `rows` of them."""

    def __init__(self, bars: pl.DataFrame) -> None:
        self.bars, starts = bars, edges(bars).astype(np.int32)
        self.first, self.last = (
            spread(rows, starts[:-1], bars.height) for rows in (starts[:-1], starts[1:] - 1)
        )
        close, segment = bars["close"].to_numpy(), bars["segment"].to_numpy()
        self.move = np.empty(bars.height)
        np.log(np.divide(close[1:], close[:-1], out=self.move[1:]), out=self.move[1:])
        # Whether a jump was a fault or pre-delisting trading shows only later, so every jump is left out.
        self.move[1:][segment[1:] != segment[:-1]] = np.nan
        halted = ~bars["traded"].to_numpy()
        self.move[halted] = self.move[starts[:-1]] = np.nan
        ranges = (bars["high"] / bars["low"]).to_numpy(writable=True)
        np.log(ranges, out=ranges)
        ranges /= np.sqrt(8 / np.pi)  # On a random walk, a bar's range averages this many deviations.
        ranges[halted] = np.nan
        self._squares, self._ranges = _running(self.move**2), _running(ranges)

    def volatilities(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The deviation per bar over each of `SPANS`, from closes and, where the bars have one, the range."""
        found = {}
        for span in SPANS:
            start = np.maximum(rows - span + 1, self.first[rows])
            found[f"close{span}"] = closes = np.nan_to_num(self._deviation(start, rows))
            ranges = _mean(self._ranges, start, rows)
            found[f"range{span}"] = np.where(ranges > 0, ranges, closes)
        return found

    def realised(self, rows: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The root mean square of the log returns after each row, up to its end; NaN if there is none."""
        return self._deviation(rows + 1, ends)

    def forecast(self, rows: np.ndarray, horizon: int) -> pl.DataFrame:
        """`forecast` of the deviation per bar over the next `horizon`, and the `clue_*` columns behind it.

        It is a HAR model (Corsi 2009) in logarithms, pooled over the symbols and fitted on the past alone.
        """
        lessons = np.flatnonzero((np.arange(len(self.first), dtype=np.int32) - self.first) % horizon == 0)
        both = np.concatenate([rows, lessons])
        levels = self.volatilities(both)
        floor = 0.1 * levels[f"close{SPANS[-1]}"] ** 2 + 1e-12  # A bar that stood still has no logarithm.
        clues = np.column_stack([np.log(level**2 + floor) / 2 for level in levels.values()])
        ends = np.minimum(both + horizon, self.last[both])
        later = np.log(self.realised(both, ends) ** 2 + floor) / 2
        later[: len(rows)] = np.nan
        later[(floor <= 1e-12) | (ends < both + horizon)] = np.nan
        known, settled = (calendar_of(self.bars).positions[at] for at in (both, ends))
        fitted, clues = past_fit(clues, later[:, None], known, settled)[: len(rows), 0], clues[: len(rows)]
        columns = pl.from_numpy(
            clues.astype(np.float32), [f"clue_volatility_{name}" for name in levels], orient="row"
        )
        return columns.with_columns(forecast=np.exp(np.where(np.isnan(fitted), clues.mean(axis=1), fitted)))

    def recent_moves(self, rows: np.ndarray, scaled: bool) -> pl.DataFrame:
        """The `clue_*` columns of the baseline `recent_moves`, in deviations if `scaled`, else as returns.

        A close bounces between bid and ask, which shows in the last moves and in its place within its bar.
        Each symbol bounces by an amount of its own. One whose close is stale, or earlier in the day than the
        others', is `behind` their move, and catches up. Spreads widen at the same `hour` each day.
        """
        moves = {
            f"move{back + 1}": np.where(
                rows - back > self.first[rows], self.move[np.maximum(rows - back, 0)], 0
            )
            for back in range(MOVES)
        }
        bars, close = self.bars.select("open", "high", "low", "close")[rows], pl.col("close")
        moves["from_open"] = bars.select((close / pl.col("open")).log()).to_series().to_numpy()
        moves["from_middle"] = (
            bars.select((2 * close / (pl.col("high") + pl.col("low"))).log()).to_series().to_numpy()
        )
        usual = np.nan_to_num(self._deviation(np.maximum(rows - 59, self.first[rows]), rows)) + 1e-12

        def clipped(move: np.ndarray) -> np.ndarray:
            return np.clip(np.nan_to_num(move) / usual, -LIMIT, LIMIT) * (1 if scaled else usual)

        clues = {name: clipped(move) for name, move in moves.items()}
        echo = self._echo(rows, self.move)
        clues |= {f"echo_of_{name}": echo * clues[name] for name in moves if name.startswith("move")}
        if self.first[-1]:
            table = self.bars.select("time", move=pl.Series(self.move, nan_to_null=True))
            market = table.select(pl.mean("move").over("time")).to_series().to_numpy()
            trails, today = self._echo(rows, market - self.move), clipped(market[rows])
            clues |= {"market": today, "behind": trails * today, "behind_less": trails * clues["move1"]}
            clues["missed"] = today * (clues["move1"] == 0)
        if len((calendar := calendar_of(self.bars)).days) < len(calendar.instants):
            clues["hour"] = self._at_this_hour()[rows] * (1 if scaled else usual)
        if scaled:
            clues |= {"rose": clues["move1"] > 0, "unchanged": clues["move1"] == 0}
        return pl.DataFrame(
            {f"clue_recent_moves_{name}": clue.astype(np.float32) for name, clue in clues.items()}
        )

    def _echo(self, rows: np.ndarray, lead: np.ndarray) -> np.ndarray:
        """How often a move has gone the way of the bar before's `lead`, less how often the other way."""
        agrees = np.sign(self.move) * np.roll(np.sign(lead), 1)
        start = np.maximum(rows - ECHO + 1, self.first[rows])
        total, count = (sums[rows + 1] - sums[start] for sums in _running(agrees))
        return total / (count + SPANS[-2])

    def _at_this_hour(self) -> np.ndarray:
        """How often the move after this time of day has been up, less how often down, on earlier days."""
        signs = np.append(np.sign(np.nan_to_num(self.move[1:])), 0)
        table = self.bars.select(hour=pl.col("time").dt.time(), first=self.first, sign=signs)
        earlier = (pl.col("sign").cum_sum() - pl.col("sign")) / (pl.int_range(pl.len()) + SPANS[2])
        return table.select(earlier.over("first", "hour")).to_series().to_numpy()

    def _deviation(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return np.sqrt(_mean(self._squares, start, end))


def _running(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the count of the finite values before each row, and of them all."""
    present, (sums, counts) = (
        np.isfinite(values),
        (np.zeros(len(values) + 1, kind) for kind in (float, np.int32)),
    )
    np.copyto(sums[1:], values, where=present)
    counts[1:] = present
    return sums.cumsum(out=sums), counts.cumsum(out=counts)


def _mean(running: tuple[np.ndarray, np.ndarray], start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Over the rows from `start` to `end`; NaN if none has a value."""
    total, count = (sums[end + 1] - sums[start] for sums in running)
    return np.divide(total, count, out=np.full(len(end), np.nan), where=count > 0)
