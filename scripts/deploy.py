"""Deploy a federation to a local Ganache, with the same code and artifacts as `covey deploy`.

brownie run deploy            a sample project, on a Ganache that ends with the script
brownie run deploy main DIR   the project in DIR, on the Ganache that listens on port 8545
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from brownie import accounts, network, web3
from eth_account import Account
from eth_account.signers.local import LocalAccount

from covey.client.cli.passphrase import load_key
from covey.client.project.folder import Project
from covey.client.project.scaffold import sample_data, template, write_project
from covey.client.run.deployment import deploy
from covey.prover.errors import CoveyError
from covey.prover.kzg.srs import Srs
from covey.prover.kzg.srs_file import save_srs
from scripts.toolchain.environment import define_networks

SAMPLE_SETUP_POWER = 16
ALLOWANCE = "100 ether"


def main(folder: str | None = None) -> str:
    if folder is None:
        return deploy_sample()
    if network.rpc.is_child():
        raise CoveyError("start `ganache` first: a chain that Brownie starts ends with this script")
    project = Project.load(Path(folder))
    return deploy_project(project, load_key(project.key_file))


def deploy_sample() -> str:
    if not web3.client_version.lower().startswith("ganache"):
        # Brownie's default network is anvil, and a project cannot change that.
        network.disconnect()
        define_networks()
        network.connect("ganache")
    with TemporaryDirectory() as folder:
        project = write_project(Path(folder), {}, template("model.py"), *sample_data("digits"))
        save_srs(Srs.generate(SAMPLE_SETUP_POWER), project.path(project.config.exchange.setup))
        return deploy_project(project, Account.create())


def deploy_project(project: Project, organizer: LocalAccount) -> str:
    url = web3.provider.endpoint_uri
    accounts[0].transfer(organizer.address, ALLOWANCE, silent=True)
    address = deploy(project.overridden({"chain.url": url}), organizer).contract
    print(f"Deployed the federation {address} at {url}. Its organizer is {organizer.address}.")
    return address
