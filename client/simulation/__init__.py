"""Federations without chain, network or proofs: the members' real learning, many times faster."""
