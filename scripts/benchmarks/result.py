"""What is measured of either prover on one workload."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    prove_seconds: float
    memory: int
    setup_seconds: float
    proof_bytes: int
    gas: int
