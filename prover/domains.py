"""Every domain separator of the project, so that no two hashes can be confused. Add, never reuse."""

BLINDING_BASE = b"COVEY-V1-BLINDING-BASE-BN254G1_XMD:SHA-256_SVDW_RO_"
CEREMONY_RECEIPT = b"covey/1/ceremony/receipt"
CEREMONY_CHALLENGE = b"covey/1/ceremony/challenge"
CHECKED_SETUP = b"covey/1/setup/checked"
BATCH_SEAL = b"covey/1/seal/batch"
LABELS_SEAL = b"covey/1/seal/labels"
