"""What Covey needs of a chain and an account, asked before anything is paid for."""

from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError, Reverted, RpcRefused

_USES_PUSH0 = "0x5f5ff3"  # creation code that returns nothing
_DELEGATION = "0xef0100"  # how the code of an account starts under EIP-7702


def require_fit(chain: Chain, account: str) -> None:
    try:
        chain.rpc.ask("eth_call", {"data": _USES_PUSH0}, "latest")
    except (Reverted, RpcRefused) as refusal:
        raise ChainError(
            f"the chain at {chain.rpc.host} does not run PUSH0, which Covey's contracts use: it "
            f"needs the Shanghai fork or a later one ({refusal})"
        ) from None
    if chain.rpc.ask("eth_getCode", account, "latest").startswith(_DELEGATION):
        raise ChainError(
            f"the account {account} is delegated to a contract (EIP-7702), so an audit could not "
            "read its proofs from its transactions. Undo the delegation in the wallet that made "
            "it, or use a key from `covey key new`"
        )
