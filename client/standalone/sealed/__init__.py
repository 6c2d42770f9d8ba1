"""Sealed evaluation: a committed model's metrics on committed data that nobody else sees."""
