"""Deploying, running, auditing and exporting a federation of either protocol."""
