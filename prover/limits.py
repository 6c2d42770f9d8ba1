"""Limits that the client shares with the prover. Importing this loads neither Numba nor web3."""

MAX_TRANSACTION_GAS = 1 << 24  # EIP-7825
MAX_CLASSES = 256  # a prediction is one byte
