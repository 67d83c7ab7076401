"""The leaderboard and its HTML page."""
