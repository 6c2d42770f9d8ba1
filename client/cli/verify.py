"""`covey verify`: check a proof or a seal, with a set-up of your own."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from covey.client.cli import standalone as shared
from covey.client.cli.options import ENGINE, EXISTING_FILE, json_option
from covey.client.standalone.description import describe_layers
from covey.client.standalone.proof import Proof
from covey.client.standalone.tags import EVALUATION_TAG, PROOF_TAG, SEAL_TAG, tag_of
from covey.client.standalone.verifying import verify
from covey.prover.errors import CoveyError
from covey.prover.kzg.ceremony import Ceremony
from covey.prover.kzg.srs_file import load_ceremony
from covey.prover.kzg.trust import describe_makers, describe_trust, holds_own_contribution

if TYPE_CHECKING:
    from covey.client.standalone.on_chain import Accepted, Sent

MEANING = (
    "The proof shows that this model gives this result on the data behind this commitment. It does "
    "not show that the data is real, that it came first, or that the model was not trained on it. "
    "It is evidence when the commitment was published beforehand by someone other than the "
    "model's maker."
)


@dataclass(frozen=True)
class _Request:
    file: Path
    data: Path | None
    srs_file: Path
    commitment: str | None
    data_commitment: str | None
    label: str | None
    scaled: bool | None
    as_json: bool
    send: "Callable[[Accepted], Sent] | None"


@click.command("verify")
@click.argument("file", metavar="PROOF", type=EXISTING_FILE)
@click.argument("data", required=False, type=click.Path(exists=True, path_type=Path))
@shared.srs_option
@click.option("--commitment", help="Accept only a proof of the model with this commitment.")
@click.option("--data-commitment", help="Accept only the sealed data with this commitment.")
@click.option("--on-chain", is_flag=True, help="Also send the proof to the verifier contract.")
@click.option("--chain", "engine", type=ENGINE, default="anvil", help="The throw-away chain.")
@click.option("--url", help="A JSON-RPC URL, in place of a throw-away chain; or COVEY_URL.")
@click.option("--key", type=EXISTING_FILE, help="The keystore that pays, with --url.")
@click.option("--verifier", help="The address of a deployed verifier, with --url.")
@click.option("--circuit-store", help="The address that keeps a long circuit, from an earlier run.")
@shared.label_option
@shared.scaled_option
@json_option
def command(
    on_chain: bool,
    engine: str,
    url: str | None,
    key: Path | None,
    verifier: str | None,
    circuit_store: str | None,
    **options: Any,
) -> None:
    """Exit with 0 only if PROOF is valid.

    A proof from `covey prove` needs its DATA, and one from `covey evaluate` needs none.
    Given a seal in place of PROOF, check as an auditor that it seals exactly DATA.
    """
    if key and url is None:  # a hosted node's URL is a secret, which a command line would show
        url = os.environ.get("COVEY_URL")
    if (url is None) != (key is None) or ((verifier or circuit_store) and not url):
        raise click.UsageError("--url and --key go together, and a contract's address needs both")

    def send(verified: "Accepted") -> "Sent":
        return _send(verified, engine, url, key, verifier, circuit_store)

    request = _Request(**options, send=send if on_chain or url else None)
    tag = tag_of(request.file)
    if tag == SEAL_TAG:
        check, keys = _seal, ["examples", "data_commitment"]
    elif tag == EVALUATION_TAG or (tag != PROOF_TAG and request.data is None):
        check, keys = _evaluation, ["metrics", "examples", "commitment", "data_commitment"]
    else:
        check, keys = _predictions, ["predictions", "commitment"]
    try:
        check(request)
    except CoveyError as error:
        if request.as_json:
            click.echo(json.dumps({"valid": False, **dict.fromkeys(keys), "error": str(error)}))
        raise


def _predictions(request: _Request) -> None:
    if request.data is None or request.data_commitment is not None:
        raise CoveyError("this is a proof of predictions: it needs DATA, and has no sealed data")
    proof = Proof.load(request.file)
    x = proof.model.input_format.read(request.data, request.label, request.scaled)
    ceremony = load_ceremony(request.srs_file)
    if proof.version > 1:
        shared.note_scaling(x)
    verified = verify(proof, x, ceremony.srs, request.commitment)
    sent = request.send and request.send(verified)
    if request.commitment is None:
        shared.warn("without --commitment, this shows only that some model gives these predictions")
    if verified.clipped_inputs:
        shared.warn(
            f"{verified.clipped_inputs} of {len(x)} inputs lie outside the range that the model "
            "was committed for, and were clipped to it"
        )
    if request.as_json:
        result = {
            "predictions": verified.predictions,
            "commitment": verified.commitment,
            "clipped_inputs": verified.clipped_inputs,
            "format_version": proof.version,
            "unbound": verified.unbound,
            "architecture": shared.proof_architecture(proof),
        }
        _echo_json(result, ceremony, sent)
        return
    schema = proof.model.input_format.schema
    shared.echo_layers(proof.model.input_format.shape, describe_layers(proof.model.architecture))
    shared.echo_predictions(verified.predictions, schema.classes if schema else None)
    click.echo(f"Commitment: {verified.commitment}")
    rules = " by the weaker rules of format version 1" if verified.unbound else ""
    _echo_verdict(ceremony, sent, rules)


def _evaluation(request: _Request) -> None:
    from covey.client.standalone.sealed.evaluation import Evaluation, verify_evaluation

    if request.data or request.label or request.scaled is not None:
        raise CoveyError(
            "this is a proof on sealed data, which takes no DATA; name it by --data-commitment"
        )
    proof, ceremony = Evaluation.load(request.file), load_ceremony(request.srs_file)
    verified = verify_evaluation(proof, ceremony.srs, request.commitment, request.data_commitment)
    sent, form = request.send and request.send(verified), proof.data.form
    if request.commitment is None:
        shared.warn("without --commitment, this shows only that some model has these metrics")
    if request.data_commitment is None:
        shared.warn("without --data-commitment, the data may be any that the prover chose")
    if request.as_json:
        result = {
            "metrics": verified.metrics,
            "commitment": verified.commitment,
            "data_commitment": verified.data_commitment,
            **shared.data_facts(form),
            "meaning": MEANING,
            "architecture": shared.proof_architecture(proof),
        }
        _echo_json(result, ceremony, sent)
        return
    shared.echo_layers(proof.model.input_format.shape, describe_layers(proof.model.architecture))
    shared.echo_data(form)
    for name, value in verified.metrics.items():
        click.echo(f"{name}: {shared.metric_text(value, form.examples)}")
    click.echo(f"Commitment: {verified.commitment}\nData commitment: {verified.data_commitment}")
    click.echo(MEANING)
    _echo_verdict(ceremony, sent)


def _seal(request: _Request) -> None:
    from covey.client.standalone.sealed.seal import Seal, check_seal

    if request.data is None or request.commitment or request.send or request.scaled is not None:
        raise CoveyError("this is a seal: give the DATA to check it against, and no model or chain")
    seal, srs = Seal.load(request.file), load_ceremony(request.srs_file).srs
    check_seal(seal, request.data, srs, request.data_commitment, label=request.label)
    if request.data_commitment is None:
        shared.warn("without --data-commitment, this may not be the seal that was published")
    if request.as_json:
        result = {
            "valid": True,
            "data_commitment": seal.commitment,
            "evaluations": seal.evaluations,
        }
        click.echo(json.dumps(result | shared.data_facts(seal.public.form)))
        return
    shared.echo_data(seal.public.form)
    click.echo(f"Data commitment: {seal.commitment}")
    click.echo(f"The seal is of {request.data}. Its file counts {seal.evaluations:,} evaluations.")


def _trust(ceremony: Ceremony) -> str:
    return f"{describe_makers(ceremony)} {describe_trust(ceremony, 'this proof')}"


def _echo_json(result: dict[str, Any], ceremony: Ceremony, sent: "Sent | None") -> None:
    setup = {
        "imported": ceremony.is_adopted,
        "receipts": [receipt.hex() for receipt in ceremony.receipts],
        "own_contribution": holds_own_contribution(ceremony),
        "trust": _trust(ceremony),
    }
    click.echo(
        json.dumps({"valid": True, **result, "setup": setup} | (sent._asdict() if sent else {}))
    )


def _echo_verdict(ceremony: Ceremony, sent: "Sent | None", rules: str = "") -> None:
    click.echo(_trust(ceremony))
    gas = f": {sent.gas:,} gas" if sent else ""
    parts = f", in {sent.transactions:,} transactions" if sent and sent.transactions > 1 else ""
    click.echo(f"The proof is valid{rules}{gas}{parts}.")
    if sent and sent.circuit_store:
        click.echo(f"To store its circuit only once, give --circuit-store {sent.circuit_store}.")


def _send(
    verified: "Accepted", engine: str, url: str | None, key: Path | None, *contracts: str | None
) -> "Sent":
    # web3 takes longer to import than a proof to verify.
    from covey.client.base.keys import parse_address
    from covey.client.chain.connection import Chain
    from covey.client.chain.transactions import Sender
    from covey.client.cli.passphrase import load_key
    from covey.client.standalone.on_chain import verify_on_chain, verify_on_local_chain

    if url is None or key is None:
        return verify_on_local_chain(verified, engine)
    addresses = (parse_address(given) if given else None for given in contracts)
    return verify_on_chain(verified, Sender(Chain(url), load_key(key)), *addresses)
