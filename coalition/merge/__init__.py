"""Folding peers' verified neurons into a party's model."""
