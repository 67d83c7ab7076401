"""Text classifiers. Import each from its own module: only the neural ones load torch."""
