"""The hidden sum, without I/O. docs/hidden-sum.md has the protocol and its argument."""
