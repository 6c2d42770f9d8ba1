"""A version-1 relay, for `export`, `audit` and `report`."""

from functools import partial

from covey.client.relay import commands
from covey.client.relay.contract import RelayContract
from covey.client.version_1.federation import Version1Manifest, released


class Version1Relay(RelayContract):
    artifact = released("RelayAggregator")

    def manifest(self) -> bytes:
        return Version1Manifest.decode(super().manifest()).upgraded({})


audit = partial(commands.audit, kind=Version1Relay)
report_sections = partial(commands.report_sections, kind=Version1Relay)
final_model = partial(commands.final_model, kind=Version1Relay)
