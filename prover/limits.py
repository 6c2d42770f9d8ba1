"""Limits that the client shares with the prover. Importing this loads neither Numba nor web3."""

MAX_TRANSACTION_GAS = 1 << 24  # EIP-7825
MAX_TRANSACTION_BYTES = 1 << 17  # what geth's pool takes
USUAL_TRANSACTION_BYTES = 95_000  # what Arbitrum's sequencer takes
MAX_CLASSES = 1 << 16  # a prediction is at most two bytes
MAX_LABELS = 256  # of a task with several labels, each true or false
MAX_COUNTED_VALUES = 256  # of one column, in a site's summary
