import pytest
from eth_account import Account

from covey.client.chain.errors import ChainUnreachable
from covey.client.chain.rpc import LOOPBACK, Rpc
from covey.client.devnet.chain import LocalChain
from covey.client.peers.meeting_authority import MeetingAuthority


def test_an_unknown_certificate_is_named_with_its_remedy(tmp_path, monkeypatch):
    authority = MeetingAuthority(Account.create(), "a contract")
    (bundle := tmp_path / "authority.pem").write_text(authority.certificate())
    with LocalChain(tls=authority.tls_for(LOOPBACK)) as local:
        with pytest.raises(ChainUnreachable, match=r"not trusted.*REQUESTS_CA_BUNDLE"):
            Rpc(local.url, patience=0).ask("eth_chainId")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(bundle))
        assert Rpc(local.url, patience=0).ask("eth_chainId")
