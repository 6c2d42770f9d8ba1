"""Searching all that a local chain holds for what a federation must keep off it."""

import hashlib
import struct

import numpy as np
from eth_utils import keccak

from covey.client.chain.connection import Chain

_WRITES = {"tracer": "prestateTracer", "tracerConfig": {"diffMode": True}}


def everything_on(local_chain):
    """The bytes of every transaction, of every log, and of every write to storage or code."""
    engine, found = local_chain._miner._engine, {"transactions": [], "logs": [], "storage": []}
    for number in range(Chain(local_chain.url).head().number + 1):
        for sent in engine.ask("eth_getBlockByNumber", hex(number), True)["transactions"]:
            found["transactions"].append(sent["input"])
            for log in engine.ask("eth_getTransactionReceipt", sent["hash"])["logs"]:
                found["logs"] += [*log["topics"], log["data"]]
            written = engine.ask("debug_traceTransaction", sent["hash"], _WRITES)["post"]
            for account in written.values():
                slots = sorted(account.get("storage", {}).items())
                found["storage"] += [account.get("code", "0x"), *(value for _, value in slots)]
    return {
        place: b"".join(bytes.fromhex(text[2:]) for text in texts) for place, texts in found.items()
    }


def secrets_of(schema, batches=()):
    """By kind, the forms in which a schema, and batches of (inputs, labels), could be written."""
    numbers = [*schema.offset, *schema.scale, *schema.encoding().scales]
    numbers += schema.centred_encoding().scales
    rows = [row.tobytes() for inputs, _ in batches for row in inputs]
    labels = [np.asarray(labels) for _, labels in batches]
    label_forms = [each.astype(kind).tobytes() for each in labels for kind in ("u1", "<f8")]
    return {
        "columns": [name.encode() for name in schema.features],
        "classes": [name.encode() for name in schema.classes],
        "statistics": [form for x in numbers for form in (repr(x).encode(), struct.pack(">d", x))],
        "inputs": rows,
        "labels": label_forms,
        "hashes": [
            digest
            for content in rows + label_forms
            for digest in (keccak(content), hashlib.sha256(content).digest())
        ],
    }


def leaks(local_chain, secrets):
    """Each kind of secret that is on the chain, with the places that hold it."""
    places = everything_on(local_chain)
    found = {
        kind: {place for place, held in places.items() if any(form in held for form in forms)}
        for kind, forms in secrets.items()
    }
    return {kind: where for kind, where in found.items() if where}
