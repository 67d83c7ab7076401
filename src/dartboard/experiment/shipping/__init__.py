"""Fitted models as they are stored with a run, and their predictions on new data."""
