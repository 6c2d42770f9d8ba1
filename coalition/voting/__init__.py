"""The relay's decision on a proposed model: tests, votes, trimming and verdict."""
