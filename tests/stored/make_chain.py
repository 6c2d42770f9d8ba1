"""Makes the kept chain that every later Covey must open.

python -m tests.stored.make_chain FOLDER
"""

import sys
from pathlib import Path

from covey.client.devnet.chain import LocalChain
from tests.stored.files import FUNDED

if __name__ == "__main__":
    folder = Path(sys.argv[1]) / "chain"
    with LocalChain("anvil", [FUNDED], folder=folder):
        pass
    (folder / ".lock").unlink(missing_ok=True)
