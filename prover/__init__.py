"""Zero-knowledge proofs of a network's answers on a batch, over KZG on BN254."""
