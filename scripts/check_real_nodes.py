"""Follow the organizer's and the party's walk-throughs on Ethereum clients with timed blocks.

    npm install --prefix FOLDER @ethereumjs/client@0.10.5 hardhat@3
    python -m scripts.check_real_nodes FOLDER [ethereumjs] [hardhat]

Hardhat needs Node 22 on PATH. The projects and logs stay in a new folder inside FOLDER.
"""

import argparse
import os
import tempfile
from pathlib import Path

from eth_account import Account

from covey.client.chain.connection import Chain
from covey.client.chain.transactions import Sender
from scripts.real_nodes import NODES
from scripts.walkthrough import OutsideChain, follow_walkthroughs


def check(name: str, installed: Path) -> None:
    folder, treasury = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=installed)), Account.create()
    (folder / "node").mkdir()
    with NODES[name](installed / "node_modules", folder / "node", treasury) as url:
        sender = Sender(Chain(url), treasury)
        chain = OutsideChain(url, lambda address: sender.pay("gas", address, 10**20))
        follow_walkthroughs(folder, os.environ, chain)
        print(f"{sender.chain.rpc.ask('web3_clientVersion')}: passed, in {folder}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("nodes", nargs="*", default=[*NODES])
    options = parser.parse_args()
    for name in options.nodes:
        check(name, options.folder.absolute())


if __name__ == "__main__":
    main()
