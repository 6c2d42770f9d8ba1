import pytest

from covey.client.chain.connection import Chain
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.prover.errors import CoveyError
from scripts import deploy


@pytest.mark.require_network("ganache")
def test_deploys_a_federation_that_a_party_would_join(module_isolation, web3):
    address = deploy.main()
    contract = ExchangeContract(Chain(web3.provider.endpoint_uri), address)
    contract.check_code()
    assert Plan.read(contract).architecture.classes == 10


def test_keeps_a_real_project_off_a_chain_that_is_about_to_end(tmp_path):
    with pytest.raises(CoveyError, match="start `ganache` first"):
        deploy.main(str(tmp_path))
