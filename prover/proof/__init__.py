"""The prover and the verifier of a circuit. They know nothing of layers."""
