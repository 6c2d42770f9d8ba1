"""Deployment, the build of the contract artifacts, and benchmarks. Not part of the wheel."""
