"""Descriptive studies of filings and prices: tables and plots, with no model trained."""
