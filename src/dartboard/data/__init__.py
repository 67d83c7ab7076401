"""Tables from users' files."""

from dartboard.data.readers import read_filings, read_fundamentals, read_prices, read_symbols, read_texts

__all__ = ["read_filings", "read_fundamentals", "read_prices", "read_symbols", "read_texts"]
