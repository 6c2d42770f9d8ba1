"""What the proofs of one relay are about: the relay's part of its manifest."""

from typing import Annotated, Self

from eth_utils.crypto import keccak
from pydantic import FailFast, Field

from covey.client.base.settings import InvalidConfig, StrictModel, parse_section
from covey.client.project.folder import Project
from covey.client.project.manifest import ORIGIN, PublicManifest
from covey.client.relay.closing import ClosingTerms
from covey.client.relay.contract import RelayContract
from covey.client.relay.moment import NO_HASH
from covey.prover.bn254.g2 import G2_BYTES
from covey.prover.circuit.blocks import UpdateBlock
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.kzg.srs import Srs
from covey.prover.kzg.srs_file import load_srs
from covey.prover.proof.update import update_circuit_bytes


class RelayPlan(StrictModel):
    """`setup` is [tau]G2. There are no `blocks` without sums, and no `closing` without proofs."""

    setup: str = Field(pattern=f"^[0-9a-f]{{{2 * G2_BYTES}}}$")
    setup_size: int = Field(ge=1)
    blocks: Annotated[tuple[UpdateBlock, ...], FailFast()]
    closing: ClosingTerms | None

    @classmethod
    def read(cls, contract: RelayContract) -> Self:
        """Read the plan, and refuse a contract that verifies against other circuits."""
        plan = parse_section(cls, PublicManifest.decode(contract.manifest()).terms, ORIGIN)
        if contract.sums.circuit_hash() != plan.sum_circuit_hash():
            raise InvalidConfig("the contract's circuit for updates is not its manifest's")
        for examples, digest in plan.seal_circuit_hashes().items():
            if contract.sites.circuit_hash(examples) != digest:
                raise InvalidConfig(
                    f"the contract's circuit for {examples} sealed examples is not its manifest's"
                )
        return plan

    @property
    def tau_g2(self) -> bytes:
        return bytes.fromhex(self.setup)

    def sum_circuit(self) -> bytes:
        return update_circuit_bytes(self.tau_g2, self.blocks)

    def sum_circuit_hash(self) -> bytes:
        return keccak(self.sum_circuit()) if self.blocks else NO_HASH

    def seal_circuit_hashes(self) -> dict[int, bytes]:
        if (closing := self.closing) is None:
            return {}
        circuits = {size: closing.circuit(size) for size in closing.sizes}
        return {size: keccak(encode_circuit(one, self.tau_g2)) for size, one in circuits.items()}

    def load_setup(self, project: Project) -> Srs:
        path = project.path(project.config.relay.setup)
        if not path.exists():
            raise InvalidConfig(
                f"relay.setup: there is no {path}; get the federation's set-up from the organizer"
            )
        srs = load_srs(path, self.setup_size)
        if srs.tau_g2 != self.tau_g2:
            raise InvalidConfig(f"{path} is not the set-up that the contract verifies against")
        return srs
