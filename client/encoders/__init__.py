"""Frozen, public encoders that turn images or text into the features that a network takes."""
