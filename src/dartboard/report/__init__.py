"""Verdicts in words, in the terminal and as a page. It computes no statistic."""
