"""The BN254 curve: fields, points, multi-scalar multiplication and the pairing."""
