"""Turns an architecture into a circuit: relations between byte tensors, as plain data."""
