"""Handing over some of a committed model's neurons, verifiably and without seeing which."""
