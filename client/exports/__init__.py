"""The way out: a model with its preprocessing, its card, and its answers for raw data."""
