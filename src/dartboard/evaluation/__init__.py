"""Functions of the predictions table: metrics, significance, backtests and plots."""
