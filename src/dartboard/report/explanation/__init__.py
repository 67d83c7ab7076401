"""An explanation in words, tables and plots."""
