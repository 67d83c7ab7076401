"""Estimators. Import each from its own module, so that only neural models load torch."""
