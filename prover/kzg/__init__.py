"""Hiding KZG commitments, and the set-up that they rest on."""
