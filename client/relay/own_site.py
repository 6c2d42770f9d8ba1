"""One member's declaration and closing proof: what it seals at joining, and proves at the end."""

import logging
from functools import lru_cache

from eth_utils.crypto import keccak
from torch import nn

from covey.client.base.settings import InvalidConfig
from covey.client.base.state import StateFolder
from covey.client.chain.transactions import Sender
from covey.client.data.examples import Examples
from covey.client.federation.architecture import without_scales
from covey.client.importers.torch_module import trace_module
from covey.client.relay.closing import Closing
from covey.client.relay.moment import NO_HASH, Moment
from covey.client.relay.sites import Declaration, SitesContract
from covey.client.training.weights import InvalidWeights, load_weights, weights_hash
from covey.prover.layers.base import InvalidNetwork
from covey.prover.proof.commitments import ModelOpening
from covey.prover.proof.prover import prove_tallies
from covey.prover.tallies.task import InvalidTask

logger = logging.getLogger(__name__)


class FinalCommitter:
    """Derives the commitment that the closing proofs are about, from the accepted weights."""

    def __init__(self, closing: Closing, module: nn.Module) -> None:
        self.closing, self._module = closing, module
        self._traced = trace_module(module, closing.encoding, closing.schema.shape)
        if without_scales(self._traced.architecture) != closing.terms.architecture:
            raise InvalidConfig("model.py builds another architecture than the federation's")
        self.commit = lru_cache(maxsize=1)(self._commit)

    def _commit(self, weights: bytes) -> tuple[ModelOpening, bytes] | None:
        """The opening, and the hash by which the contract knows it."""
        try:
            load_weights(self._module, weights)
            opening = self.closing.commit(self._traced.read(self._module), weights_hash(weights))
            return opening, keccak(opening.commitment.stated(self.closing.terms.card))
        except (InvalidWeights, InvalidNetwork, InvalidTask) as error:
            logger.warning("No result can be proved of the final model: %s.", error)
            return None


class OwnSite:
    """Without a `committer`, the federation's model cannot be proved, and nothing is sealed.

    A site that `is_private` proves no result, even of a seal from before it had a budget.
    """

    def __init__(
        self,
        sites: SitesContract,
        sender: Sender,
        state: StateFolder,
        committer: FinalCommitter | None,
        declaration: Declaration,
        to_seal: Examples,
        *,
        is_private: bool = False,
    ) -> None:
        self._declaration, self._to_seal, self._is_private = declaration, to_seal, is_private
        self._sites, self._sender, self._state, self._committer = sites, sender, state, committer

    def enrol(self, sum_key: bytes) -> None:
        """Seal the examples and declare, unless this account has done so before."""
        if self._sites.declaration(self._sender.address) is not None:
            return
        declaration, to_seal = self._declaration, self._to_seal
        if self._committer and len(to_seal):
            seal = self._committer.closing.seal(self._state, to_seal)
            declaration = declaration._replace(
                sealed_examples=len(seal.labels), seal=keccak(seal.commitment)
            )
        self._sites.enrol(self._sender, declaration, sum_key)

    def report_collected(self, moment: Moment, weights: bytes | None) -> None:
        """Name the final model's commitment. `weights` is None if no proposal was accepted."""
        committed = self._commit(weights)
        self._sites.report_collected(self._sender, moment, committed[1] if committed else NO_HASH)

    def prove_result(self, moment: Moment, weights: bytes | None) -> None:
        if self._is_private:
            logger.info("Proving no result, since it would be outside the privacy budget.")
            self._sites.withhold_result(self._sender, moment)
            return
        committed, address = self._commit(weights), self._sender.address
        closing, declared = self._committer and self._committer.closing, self._declared_seal()
        seal = closing.kept_seal(self._state) if closing else None
        if not (closing and committed and seal and keccak(seal.commitment) == declared):
            logger.warning("This state folder lacks the seal on chain, so no result is proved.")
            self._sites.withhold_result(self._sender, moment)
            return
        circuit, context = closing.terms.circuit(len(seal.labels)), self._sites.context(address)
        statement, proof = prove_tallies(closing.srs, circuit, committed[0], seal, context)
        self._sites.prove_result(self._sender, moment, statement, proof)
        logger.info("Proved the final model's result on %d sealed examples.", len(seal.labels))

    def _commit(self, weights: bytes | None) -> tuple[ModelOpening, bytes] | None:
        return self._committer.commit(weights) if self._committer and weights else None

    def _declared_seal(self) -> bytes | None:
        declaration = self._sites.declaration(self._sender.address)
        return declaration.seal if declaration else None
