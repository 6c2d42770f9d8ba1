"""Mutation tests: delete or weaken each check in turn, in a copy, and see a test fail."""
