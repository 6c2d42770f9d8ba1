"""The compiled contracts, written by scripts/build_artifacts.py."""
