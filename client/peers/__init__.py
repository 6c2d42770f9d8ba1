"""Requests between members, over mutual TLS with certificates pinned on chain."""
