"""Samples, and one builder per study."""
