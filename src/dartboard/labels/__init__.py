"""Rules that label filings Up, Down or Stay."""
