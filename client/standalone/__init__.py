"""Committing to one model and proving batches through it, outside any federation."""
