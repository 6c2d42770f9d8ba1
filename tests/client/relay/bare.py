"""The manifest of a relay that proves nothing."""

from covey.client.project.manifest import PublicManifest
from covey.client.relay.plan import RelayPlan
from covey.prover.bn254.pairing import G2_GENERATOR

_PLAN = RelayPlan(setup=G2_GENERATOR.hex(), setup_size=1, blocks=(), closing=None)
_PUBLIC = PublicManifest(protocol="relay", private_hash="", terms=_PLAN.model_dump())
MANIFEST = _PUBLIC.model_dump_json().encode()
