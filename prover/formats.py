"""The version of every stored format. Each changes on its own, and version 1 is release 0.1.0's.

A writer stamps a format's `version`, and a reader takes every version up to it. What differs in
version 1 is read by `covey.client.version_1`.
"""

from dataclasses import dataclass

from covey.prover.errors import CoveyError


@dataclass
class Format:
    name: str
    version: int

    def check(self, found: object, error: type[CoveyError], origin: str = "") -> int:
        """Return the version that a file states, as a number or as text, if this Covey reads it."""
        for version in range(1, self.version + 1):
            if str(found) == str(version):
                return version
        raise error(
            f"{origin or 'the ' + self.name} has format version {found!r:.20}; "
            f"this Covey reads {'versions 1 to' if self.version > 1 else 'version'} {self.version}"
        )


SETUP = Format("set-up", 1)
ARCHITECTURE = Format("architecture", 2)
SCHEMA = Format("schema", 2)
SUMMARY = Format("summary of a table", 1)
PROOF = Format("proof", 2)
OPENING = Format("opening", 2)
SEAL = Format("seal", 1)
EVALUATION = Format("proof of an evaluation", 1)
WEIGHTS = Format("weights file", 1)
EXPORT = Format("exported model", 2)
PROJECT_FILE = Format("covey.toml", 1)
FEDERATION_FILE = Format("federation.json", 2)
MANIFEST = Format("manifest", 2)
CONTRACTS = Format("federation", 2)
STATE_FOLDER = Format("state folder", 2)
CHAIN_FOLDER = Format("chain folder", 1)
SIMULATION_RESULTS = Format("file of results", 1)
FEATURE_CACHE = Format("cache of features", 1)
