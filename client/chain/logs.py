"""A contract's past, as its events tell it."""

from typing import Any

from eth_typing import ChecksumAddress
from eth_utils.abi import event_abi_to_log_topic, filter_abi_by_type
from eth_utils.crypto import keccak
from web3.contract.contract import Contract, ContractEvent
from web3.types import EventData, FilterParams, LogReceipt

from covey.client.chain.connection import Chain, Head
from covey.client.chain.errors import ChainError, HistoryDropped, RpcRefused

_TRIES = 5
_NEVER_PRUNED = 32  # of the newest blocks


def read_events(
    chain: Chain,
    source: ContractEvent | Contract,
    from_block: int = 0,
    to_block: int | None = None,
    **indexed: Any,
) -> list[EventData]:
    """One kind of event, or all of a contract's, in order, all from one version of the chain."""
    query: FilterParams = {"address": source.address}
    if isinstance(source, Contract):
        kinds = [source.events[abi["name"]] for abi in filter_abi_by_type("event", source.abi)]
    else:
        kinds = [source]
        query["topics"] = source._get_event_filter_params(source.abi, indexed, 0, 0)["topics"]
    decoders = {event_abi_to_log_topic(kind.abi): kind for kind in kinds}
    for _ in range(_TRIES):
        head = chain.head()
        last = head.number if to_block is None else min(to_block, head.number)
        logs = _read_logs(chain, query, from_block, last)
        if 0 < from_block <= last and not (logs and logs[0]["blockNumber"] == from_block):
            _require_kept(chain, source.address, from_block, head)
        if chain.holds(head):
            events = [decoders[bytes(log["topics"][0])].process_log(log) for log in logs]
            return [event for event in events if indexed.items() <= event["args"].items()]
    raise ChainError("the chain keeps reorganising; ask for more confirmations")


def _read_logs(chain: Chain, query: FilterParams, first: int, last: int) -> list[LogReceipt]:
    """Fetch logs in ranges. Nodes word their limits in many ways, so any refusal halves one."""
    logs: list[LogReceipt] = []
    span = last - first + 1
    while first <= last:
        stop = min(first + span - 1, last)
        try:
            logs += chain.web3.eth.get_logs({**query, "fromBlock": first, "toBlock": stop})
        except RpcRefused:
            if stop == first:
                raise
            span = (stop - first + 1) // 2
        else:
            # A refusal may have had a passing cause, so the range grows again.
            first, span = stop + 1, span + span // 4 + 1
    return logs


def _require_kept(chain: Chain, address: ChecksumAddress, number: int, head: Head) -> None:
    """Refuse a node that has pruned the block's logs, which it then leaves out without a word.

    The header still shows that the contract logged there. Pruning starts with the oldest blocks.
    """
    if number > head.number - _NEVER_PRUNED:
        return
    bloom, digest = int(chain.past_block(number)["logsBloom"], 16), keccak(hexstr=address)
    has_logged = all(bloom >> int.from_bytes(digest[at : at + 2]) % 2048 & 1 for at in (0, 2, 4))
    if has_logged and not _read_logs(chain, {"address": address}, number, number):
        raise HistoryDropped(chain.rpc.host, number)
